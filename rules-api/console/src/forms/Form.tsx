import type { ComponentChildren } from "preact";

interface Props {
  id?: string;
  onSubmit(): void;
  children: ComponentChildren;
}

/** The browser submits it only once every field is valid. */
export function Form({ id, onSubmit, children }: Props) {
  function submit(event: Event) {
    event.preventDefault();
    onSubmit();
  }
  return (
    <form id={id} class="stack" autocomplete="off" onSubmit={submit}>
      {children}
    </form>
  );
}
