// A text in which `$` starts a path, which is completed from the fields of the sampled events.

import { createContext } from "preact";
import { useContext, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Api } from "../api/types";
import { percent } from "../text/format";
import { type Editing, Field } from "./fields";

/** Undefined outside the form of a rule. */
export const EventFields = createContext<Api["Field"][] | undefined>(undefined);

const MOST_OFFERS = 8;
const PATH_AT_END = /\$[\p{L}\p{N}_.]*$/u;

function offersFor(typed: string, fields: Api["Field"][]): Api["Field"][] {
  const part = typed.replace(/^\$\.?/, "").toLowerCase();
  // Neither a comparison nor a template takes a path with several values.
  const single = fields.filter(({ path }) => path !== "$" && !path.includes("[*]"));
  const fitting = single.filter(({ path }) => path !== typed && path.toLowerCase().includes(part));
  const rank = ({ path }: Api["Field"]) => Number(!path.startsWith(typed));
  return fitting.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_OFFERS);
}

export function PathField({ value, onChange, placeholder, ...field }: Editing<string>) {
  const fields = useContext(EventFields) ?? [];
  const input = useRef<HTMLTextAreaElement>(null);
  const list = useId();
  /** Where the typing is, while offers are wanted. */
  const [caret, setCaret] = useState<number>();
  const [active, setActive] = useState(0);
  const [resumeAt, setResumeAt] = useState<{ place: number }>();
  useLayoutEffect(() => {
    if (resumeAt) input.current?.setSelectionRange(resumeAt.place, resumeAt.place);
  }, [resumeAt]);

  const typed = caret === undefined ? undefined : PATH_AT_END.exec(value.slice(0, caret))?.[0];
  const offers = typed ? offersFor(typed, fields) : [];

  function accept(offer?: Api["Field"]) {
    if (!offer || !typed || caret === undefined) return;
    const start = value.slice(0, caret - typed.length) + offer.path;
    onChange(start + value.slice(caret));
    setResumeAt({ place: start.length });
    setCaret(undefined);
  }

  function press(event: KeyboardEvent) {
    const keys: Record<string, () => void> = {
      ArrowDown: () => setActive((active + 1) % offers.length),
      ArrowUp: () => setActive((active + offers.length - 1) % offers.length),
      Enter: () => accept(offers[active]),
      Escape: () => setCaret(undefined),
    };
    const respond = offers.length > 0 ? keys[event.key] : undefined;
    // No condition or template needs a line break.
    if (respond || event.key === "Enter") event.preventDefault();
    respond?.();
  }

  return (
    <Field {...field}>
      {(control) => (
        <div class="completing">
          <textarea
            {...control}
            {...{ value, placeholder }}
            ref={input}
            rows={1}
            spellcheck={false}
            aria-autocomplete="list"
            aria-controls={offers.length > 0 ? list : undefined}
            aria-activedescendant={offers.length > 0 ? `${list}-${active}` : undefined}
            onKeyDown={press}
            onBlur={() => setCaret(undefined)}
            onInput={({ currentTarget }) => {
              onChange(currentTarget.value);
              setCaret(currentTarget.selectionStart);
              setActive(0);
            }}
          />
          {offers.length > 0 && (
            <div id={list} class="offers" role="listbox" aria-label="Fields">
              {offers.map((offer, place) => (
                <div
                  key={offer.path}
                  id={`${list}-${place}`}
                  role="option"
                  tabIndex={-1}
                  aria-selected={place === active}
                  onMouseDown={(event) => {
                    event.preventDefault();
                    accept(offer);
                  }}
                >
                  <code class="clip">{offer.path}</code>
                  <span class="muted">
                    {offer.types.join(", ")} · {percent(offer.presence)}
                  </span>
                </div>
              ))}
            </div>
          )}
        </div>
      )}
    </Field>
  );
}
