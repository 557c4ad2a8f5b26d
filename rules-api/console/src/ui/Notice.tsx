import type { ComponentChildren } from "preact";
import type { Tone } from "./Badge";

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      {typeof children === "string" ? <Explanation text={children} /> : children}
    </div>
  );
}

/** Shows nothing without an error. */
export function Failure({ error, onRetry }: { error?: Error; onRetry?(): void }) {
  if (!error) return null;
  return (
    <Notice tone="bad">
      <Explanation text={error.message} />
      {onRetry && (
        <button type="button" class="button" onClick={onRetry}>
          Try again
        </button>
      )}
    </Notice>
  );
}

/** The server's words. Lines after the first point at a mistake, and so keep their columns. */
export function Explanation({ text }: { text: string }) {
  const [first, ...rest] = text.split("\n");
  return (
    <div class="explanation">
      <p>{first}</p>
      {rest.length > 0 && <pre>{rest.join("\n")}</pre>}
    </div>
  );
}
