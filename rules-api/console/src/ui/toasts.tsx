// Says how a change went, once its dialog has closed.

import type { Api } from "../api/types";
import { cell, useCell } from "../cell";
import type { Tone } from "./Badge";
import { IconButton } from "./Icon";

interface Toast {
  text: string;
  tone: Tone;
}

const LIFETIME = 5000;
const toasts = cell<Toast[]>([]);

function dismiss(toast: Toast) {
  toasts.set(toasts.get().filter((other) => other !== toast));
}

/** Only good news goes away by itself. */
export function tell(text: string, tone: Tone = "good") {
  const toast = { text, tone };
  toasts.set([...toasts.get().filter((other) => other.text !== text), toast]);
  if (tone === "good") setTimeout(() => dismiss(toast), LIFETIME);
}

export function tellOutcome(done: string, { pending, warnings = [] }: Api["Receipt"]) {
  if (pending) tell(`${done}, but not running yet: ${pending}`, "warn");
  else tell(done);
  for (const warning of warnings) tell(warning, "warn");
}

export function Toasts() {
  return (
    <div class="toasts" aria-live="polite">
      {useCell(toasts).map((toast) => (
        <div key={toast.text} class={`toast ${toast.tone}`}>
          <p>{toast.text}</p>
          <IconButton icon="close" label="Dismiss" onClick={() => dismiss(toast)} />
        </div>
      ))}
    </div>
  );
}
