import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../text/format";

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  /** A `wide` column takes the room that is left, and `actions` has no visible title. */
  kind?: "number" | "wide" | "actions";
  /** Left out on a narrow screen. */
  minor?: boolean;
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  keyOf(row: Row): string | number;
  empty?: ComponentChildren;
  /** How many rows are drawn at first, and how many more at a time. */
  step?: number;
}

export function Table<Row>({ label, columns, rows, keyOf, empty, step = 100 }: Props<Row>) {
  const [shown, setShown] = useState(step);
  if (rows.length === 0) return <>{empty}</>;
  return (
    <>
      <Scroller label={label}>
        <table>
          <thead>
            <tr>
              {columns.map(({ title, kind, minor }) => (
                <th key={title} scope="col" class={kind} data-minor={minor}>
                  <span class={kind === "actions" ? "unseen" : undefined}>{title}</span>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, shown).map((row) => (
              <tr key={keyOf(row)}>
                {columns.map(({ title, cell, kind, minor }) => (
                  <td key={title} class={kind} data-minor={minor}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      {rows.length > shown && (
        <More
          note={`${count(shown)} of ${count(rows.length)}`}
          onClick={() => setShown(shown + step)}
        />
      )}
    </>
  );
}

export function More({ note, onClick }: { note: string; onClick(): void }) {
  return (
    <div class="more row spread">
      <span class="muted">{note}</span>
      <button type="button" class="button" onClick={onClick}>
        Show more
      </button>
    </div>
  );
}

/** Scrolls what does not fit, also by keyboard. */
export function Scroller({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y: without the focus, arrow keys could not scroll it.
    <div class="scroller" role="group" aria-label={label} tabIndex={0}>
      {children}
    </div>
  );
}
