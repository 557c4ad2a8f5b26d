/**
 * A cause without the text and the numbers that it quotes, so that like causes are equal.
 * Steps, versions, paths and names such as `utf8` keep their digits.
 */
export function patternOf(cause: string): string {
  return cause.replace(/"(?:[^"\\]|\\.)*"/g, '"…"').replace(/(?<!step |[\w@.[])\d[\d.]*/g, "…");
}
