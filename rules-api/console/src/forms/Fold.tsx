import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

interface Props {
  title: string;
  /** At first. */
  open?: boolean;
  children: ComponentChildren;
}

/** Fields that are folded away. It unfolds when one of them keeps the form from being submitted. */
export function Fold({ title, open, children }: Props) {
  const [startsOpen] = useState(open);
  return (
    <details
      class="fold"
      open={startsOpen}
      onInvalidCapture={({ currentTarget }) => currentTarget.toggleAttribute("open", true)}
    >
      <summary>{title}</summary>
      <div class="stack">{children}</div>
    </details>
  );
}
