// What the parts of the rule's form share.

import type { Api, Rule } from "../api/types";
import type { Catalog } from "./catalog";

export interface PartProps {
  rule: Rule;
  catalog: Catalog;
  /** What the server last found wrong with it. */
  mistake?: Api["Mistake"];
  onChange(rule: Rule): void;
}

/** The mistake's words, if it is in this field or within it. */
export function mistakeIn(field: string, mistake?: Api["Mistake"]): string | undefined {
  return mistake?.field.startsWith(field) ? mistake.message : undefined;
}
