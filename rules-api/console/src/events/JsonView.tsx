// A JSON value, laid out and coloured. With `onPick`, each of its fields is a button.

import { useState } from "preact/hooks";
import { count } from "../text/format";
import { isObject } from "../text/json";
import { clauseFor, type Trail } from "./clause";

type Pick = (clause: string) => void;

interface Props {
  value: unknown;
  trail: Trail;
  onPick?: Pick;
}

/** What lies deeper, or further down a long list, is shown when asked for. */
const OPEN_DEPTH = 6;
const OPEN_ENTRIES = 50;

export function JsonView({ value, onPick }: { value: unknown; onPick?: Pick }) {
  return (
    <div class="code json">
      <Entry value={value} trail={[]} onPick={onPick} />
    </div>
  );
}

function Entry({ value, trail, onPick }: Props) {
  const [isWhole, setWhole] = useState(false);
  const name = trail.at(-1);
  const label = typeof name === "string" && <span class="json-name">{name}: </span>;
  const entries = entriesOf(value);
  if (!entries?.length) {
    const type = typeof value === "string" ? "json-text" : "json-literal";
    const line = (
      <>
        {label}
        <span class={type}>{JSON.stringify(value)}</span>
      </>
    );
    if (!onPick) return <div>{line}</div>;
    const clause = clauseFor(trail, value);
    return (
      <button type="button" title={`Add ${clause}`} onClick={() => onPick(clause)}>
        {line}
      </button>
    );
  }
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const shown = isWhole ? entries : entries.slice(0, trail.length < OPEN_DEPTH ? OPEN_ENTRIES : 0);
  return (
    <div>
      {label}
      {open}
      <div class="json-inner">
        {shown.map(([step, inner]) => (
          <Entry key={step} value={inner} trail={[...trail, step]} onPick={onPick} />
        ))}
        {shown.length < entries.length && (
          <button type="button" class="muted" onClick={() => setWhole(true)}>
            Show {count(entries.length - shown.length)} more
          </button>
        )}
      </div>
      {close}
    </div>
  );
}

function entriesOf(value: unknown): [string | number, unknown][] | undefined {
  if (Array.isArray(value)) return [...value.entries()];
  return isObject(value) ? Object.entries(value) : undefined;
}
