// JSON without the loss of digits: a number that a double cannot hold stays as it was written.

/** What `JSON.rawJSON` makes. `JSON.stringify` writes it back unchanged. */
export interface ExactNumber {
  readonly rawJSON: string;
}

export type Fields = Record<string, unknown>;

const json = JSON as unknown as {
  rawJSON?: (text: string) => ExactNumber;
  isRawJSON(value: unknown): boolean;
  parse(
    text: string,
    revive: (key: string, value: unknown, context: { source: string }) => unknown,
  ): unknown;
};

export const keepsDigits = json.rawJSON !== undefined;

// Reviving is slow, and a text without these holds no number that needs it.
const RESPELLED_NUMBER = /\d[.eE]|[:,[]\s*-0|^\s*-0|\d{16}/;
const LONG_NUMBER = /[\d.]{16}|\d[eE][+-]?\d{3}/;

/** Every number keeps its spelling: to whoever gets the event, `10.0` is not `10`. */
export function parseJson(text: string): unknown {
  if (!RESPELLED_NUMBER.test(text)) return JSON.parse(text);
  return json.parse(text, (_, value, { source }) =>
    typeof value === "number" && source !== String(value) ? exactNumber(source) : value,
  );
}

/** For a text with figures to compute with: only a number that would be rounded is kept as text. */
export function parseFigures(text: string): unknown {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  return json.parse(text, (_, value, { source }) => {
    const isRounded = typeof value === "number" && digits(source) !== digits(String(value));
    return isRounded ? exactNumber(source) : value;
  });
}

/** The significant ones. */
function digits(number: string): string {
  return number
    .replace(/e.*/i, "")
    .replace(/[-.]/g, "")
    .replace(/^0+|(?<!0)0+$/g, "");
}

export function exactNumber(text: string): ExactNumber | undefined {
  return json.rawJSON?.(text);
}

export function isExactNumber(value: unknown): value is ExactNumber {
  return json.isRawJSON(value);
}

export function isObject(value: unknown): value is Fields {
  const isContainer = typeof value === "object" && value !== null && !isExactNumber(value);
  return isContainer && !Array.isArray(value);
}

export function isSame(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

/** A copy with one field set, or removed if `value` is undefined. */
export function withField<T extends object>(fields: T, name: string, value: unknown): T {
  const entries = Object.entries({ ...fields, [name]: value });
  return Object.fromEntries(entries.filter(([, kept]) => kept !== undefined)) as T;
}
