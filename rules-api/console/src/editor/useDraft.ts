// A draft outlasts a reload, a visit to another page and a new sign-in.

import { useState } from "preact/hooks";
import type { Rule } from "../api/types";
import { isSame, parseJson } from "../text/json";

interface Draft {
  /** What the editing began from, to tell whether someone else has changed the rule since. */
  start: Rule;
  rule: Rule;
}

export function useDraft(stored: Rule) {
  const key = `databus.draft.${stored.team}/${stored.name}`;
  const [draft, setDraft] = useState(() => {
    const kept = parseJson(sessionStorage.getItem(key) ?? "null") as Draft | null;
    return kept && !isSame(kept.rule, kept.start) ? kept : { start: stored, rule: stored };
  });
  return {
    ...draft,
    change(rule: Rule) {
      const changed = { ...draft, rule };
      setDraft(changed);
      sessionStorage.setItem(key, JSON.stringify(changed));
    },
    forget: () => sessionStorage.removeItem(key),
  };
}
