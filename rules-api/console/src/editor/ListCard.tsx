// A list whose entries can be added, changed, reordered and removed.

import type { ComponentChildren } from "preact";
import { Icon, IconButton } from "../ui/Icon";
import { Notice } from "../ui/Notice";
import { Card } from "../ui/Page";

interface Props<T> {
  noun: "Step" | "Target";
  /** Shown in place of an empty list. */
  about: string;
  entries: T[];
  /** What adding gives. Without it, nothing can be added. */
  fresh?: T;
  mistakeAt(place: number): string | undefined;
  onChange(entries: T[]): void;
  children(entry: T, change: (entry: T) => void): ComponentChildren;
}

export function ListCard<T>({
  noun,
  about,
  entries,
  fresh,
  mistakeAt,
  onChange,
  children,
}: Props<T>) {
  const add = fresh && (
    <button type="button" class="button" onClick={() => onChange([...entries, fresh])}>
      <Icon name="plus" />
      Add a {noun.toLowerCase()}
    </button>
  );
  return (
    <Card title={`${noun}s`} actions={add} flush>
      {entries.length === 0 && <p class="entry muted">{about}</p>}
      {entries.map((entry, place) => {
        const [label, others, mistake] = [
          `${noun} ${place + 1}`,
          entries.toSpliced(place, 1),
          mistakeAt(place),
        ];
        const moveTo = (to: number) => () => onChange(others.toSpliced(to, 0, entry));
        return (
          <fieldset key={label} class="entry stack tight" aria-label={label}>
            <div class="row spread">
              <span class="eyebrow">{label}</span>
              <div>
                {place > 0 && <IconButton icon="up" label="Move up" onClick={moveTo(place - 1)} />}
                {place < others.length && (
                  <IconButton icon="down" label="Move down" onClick={moveTo(place + 1)} />
                )}
                <IconButton icon="close" label="Remove" onClick={() => onChange(others)} />
              </div>
            </div>
            {children(entry, (changed) => onChange(entries.with(place, changed)))}
            {mistake && <Notice tone="bad">{mistake}</Notice>}
          </fieldset>
        );
      })}
    </Card>
  );
}
