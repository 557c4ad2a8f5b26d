import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Action } from "../api/useAction";
import { Form } from "../forms/Form";
import { IconButton } from "./Icon";
import { Failure } from "./Notice";

export interface Closable {
  onClose(): void;
}

interface Props extends Closable {
  title: string;
  wide?: boolean;
  children: ComponentChildren;
}

/** Open for as long as it is rendered. The browser keeps the focus inside, and then gives it back. */
export function Dialog({ title, wide, onClose, children }: Props) {
  const [dialog, heading] = [useRef<HTMLDialogElement>(null), useId()];
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    element?.querySelector<HTMLElement>("input, select, textarea")?.focus();
    return () => element?.close();
  }, [dialog]);
  return (
    <dialog
      ref={dialog}
      class={wide ? "wide" : undefined}
      aria-labelledby={heading}
      // It also closes when it is no longer rendered, which is no news.
      onClose={({ currentTarget }) => currentTarget.isConnected && onClose()}
    >
      <div class="card-head row spread">
        <h2 id={heading}>{title}</h2>
        <IconButton icon="close" label="Close" onClick={onClose} />
      </div>
      <div class="card-body stack">{children}</div>
    </dialog>
  );
}

interface FormProps extends Props {
  action: Action;
  /** On the button that runs the action. Without it, there is none. */
  verb?: string;
  danger?: boolean;
}

export function FormDialog({ action, verb, danger, children, ...dialog }: FormProps) {
  const end = useRef<HTMLDivElement>(null);
  // The error is below what may be a long form.
  useLayoutEffect(() => {
    const dialog = end.current?.closest("dialog");
    if (action.error) dialog?.scrollTo(0, dialog.scrollHeight);
  }, [action.error]);
  return (
    <Dialog {...dialog}>
      <Form onSubmit={action.run}>
        {children}
        <Failure error={action.error} />
        <div ref={end} class="row end dialog-foot">
          <button type="button" class="button" onClick={dialog.onClose}>
            Cancel
          </button>
          {verb && (
            <button
              type="submit"
              class={`button ${danger ? "danger" : "primary"}`}
              aria-busy={action.isRunning}
            >
              {verb}
            </button>
          )}
        </div>
      </Form>
    </Dialog>
  );
}

interface OpenerProps {
  label: string;
  look?: "primary" | "quiet";
  children(close: () => void): ComponentChildren;
}

/** A button, and the dialog that it opens. */
export function Opener({ label, look, children }: OpenerProps) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" class={`button ${look ?? ""}`} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && children(() => setOpen(false))}
    </>
  );
}
