// The frames that pages are made of.

import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";

interface Framed {
  title: string;
  /** Beside the title. */
  note?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

interface PageProps extends Framed {
  parent?: { label: string; href: string };
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Databus`;
  }, [title]);
}

export function Page({ title, parent, note, actions, children }: PageProps) {
  useTitle(title);
  return (
    <div class="page stack">
      <div class="row spread wrap page-head">
        <div class="row wrap">
          {parent && (
            <a class="parent" href={parent.href}>
              {parent.label}
            </a>
          )}
          <h1>{title}</h1>
          {note}
        </div>
        <div class="row wrap">{actions}</div>
      </div>
      {children}
    </div>
  );
}

/** `flush` is for a table or a list that reaches the card's edges. */
export function Card({ title, note, actions, flush, children }: Framed & { flush?: boolean }) {
  return (
    <section class="card" aria-label={title}>
      <div class="card-head row spread wrap">
        <div class="row wrap">
          <h2>{title}</h2>
          {note && <span class="muted">{note}</span>}
        </div>
        {actions && <div class="row wrap">{actions}</div>}
      </div>
      <div class={flush ? "card-flush" : "card-body stack"}>{children}</div>
    </section>
  );
}

export function Brand() {
  return (
    <span class="brand">
      <img src="icon.svg" alt="" width={24} height={24} />
      Databus
    </span>
  );
}
