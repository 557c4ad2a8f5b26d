// Groups dead letters whose causes differ only in the values that they quote.

import type { Api } from "../api/types";
import { patternOf } from "../text/pattern";

export type Letter = Api["DeadLetter"];

export interface Cause {
  pattern: string;
  /** Newest first. */
  letters: Letter[];
}

/** The most that one request brings. */
export const NEWEST = 1000;

/** The commonest first. */
export function causesOf(letters: Letter[]): Cause[] {
  const groups = Map.groupBy(letters, ({ cause }) => patternOf(cause));
  const causes = [...groups].map(([pattern, letters]) => ({ pattern, letters }));
  return causes.sort((a, b) => b.letters.length - a.letters.length);
}

export function payloadText(payload?: Api["Payload"] | null): string {
  if (payload == null) return "null";
  return typeof payload === "string" ? payload : `(base64) ${payload.base64}`;
}
