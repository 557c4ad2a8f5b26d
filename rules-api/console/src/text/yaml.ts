// YAML as the server reads it: only true, false, null and decimal numbers are not text.

import { parseAllDocuments, type ScalarTag, stringify } from "yaml";
import { exactNumber, isExactNumber } from "./json";

const NULL: ScalarTag = {
  tag: "tag:yaml.org,2002:null",
  default: true,
  test: /^(?:~|null|Null|NULL)?$/,
  identify: (value) => value === null,
  resolve: () => null,
  stringify: () => "null",
};

const BOOLEAN: ScalarTag = {
  tag: "tag:yaml.org,2002:bool",
  default: true,
  test: /^(?:true|True|TRUE|false|False|FALSE)$/,
  identify: (value) => typeof value === "boolean",
  resolve: (text) => text.toLowerCase() === "true",
  stringify: ({ value }) => String(value),
};

const NUMBER: ScalarTag = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  test: /^[+-]?(?!0\d)(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/,
  identify: (value) => typeof value === "number" || isExactNumber(value),
  resolve: number,
  stringify: ({ value }) => JSON.stringify(value),
};

/** It keeps its spelling, since a field of text takes `1e5` as it was typed. */
function number(text: string): unknown {
  // JSON has no `+5`, `.5` or `5.`.
  const json = text
    .replace(/^\+/, "")
    .replace(/(?<!\d)\./, "0.")
    .replace(/\.(?!\d)/, ".0");
  return String(Number(json)) === json ? Number(json) : exactNumber(json);
}

const DIALECT = { schema: "failsafe", customTags: [NULL, BOOLEAN, NUMBER], merge: true };

/** Undefined for a text that holds nothing, or only null. */
export function parseYaml(text: string): unknown {
  const documents = parseAllDocuments(text, { ...DIALECT, stringKeys: true });
  const [mistake] = documents.flatMap(({ errors, warnings }) => [...errors, ...warnings]);
  if (mistake) throw mistake;
  const values = documents.map((document) => document.toJS()).filter((value) => value !== null);
  if (values.length > 1)
    throw new Error("This takes one document. Use `databus apply` for several.");
  return values[0];
}

export function toYaml(value: unknown): string {
  if (value === undefined) return "";
  return stringify(value, { ...DIALECT, lineWidth: 0, aliasDuplicateObjects: false }).trimEnd();
}
