import type { Api } from "../api/types";
import { JsonView } from "./JsonView";

type Message = Api["Message"];

export const placeOf = ({ topic, partition, offset }: Api["Origin"]) =>
  `${topic}[${partition}]@${offset}`;

/** Where a delivery goes, or where an event is. */
export function addressOf({ origin, destination, topic, path, table, index }: Message): string {
  return destination
    ? [destination, topic ?? path ?? table ?? index].filter(Boolean).join(" → ")
    : placeOf(origin);
}

/** The start of its value. */
export function glimpseOf({ value, json }: Message): string {
  return (json ? JSON.stringify(value) : String(value)).slice(0, 300);
}

export function MessageView({
  message,
  onPick,
}: {
  message: Message;
  onPick?(clause: string): void;
}) {
  const { key, headers, json, value, truncated } = message;
  const facts = Object.entries(headers).map(([name, text]) => `${name}: ${text}`);
  return (
    <div class="stack tight">
      <p class="facts muted">
        {[addressOf(message), ...(key == null ? [] : [`key: ${key}`]), ...facts].join(" · ")}
      </p>
      {json ? <JsonView value={value} onPick={onPick} /> : <pre class="code">{String(value)}</pre>}
      {truncated && <p class="muted">Only the start is shown.</p>}
    </div>
  );
}
