// The form of a Value. No one can read a secret back to see that YAML has changed it, so it is
// taken as it was typed.

import { useRef } from "preact/hooks";
import type { OfKind } from "../api/types";
import { Members } from "../forms/Members";
import { type Notation, ParsedField } from "../forms/ParsedField";
import type { Member } from "../forms/shapes";
import { isObject, withField } from "../text/json";
import { parseYaml, toYaml } from "../text/yaml";

type Value = OfKind<"Value">;

interface Props {
  members: Member[];
  value: Value;
  onChange(value: Value): void;
}

const isStructure = (value: unknown) => isObject(value) || Array.isArray(value);

export function ValueForm({ members, value: document, onChange }: Props) {
  const { value, secret } = document;
  const typed = useRef<string | undefined>(undefined);
  const isText = secret && !isStructure(value);

  const notation: Notation = {
    read(text) {
      typed.current = text;
      const parsed = isText ? undefined : parseYaml(text);
      return secret && !isStructure(parsed) ? text || undefined : parsed;
    },
    write: (some) => (isText && typeof some === "string" ? some : toYaml(some)),
  };

  function change(changed: Value) {
    const text = changed.secret && !secret ? typed.current : undefined;
    const isBlock = isStructure(value) && text?.trim().includes("\n");
    onChange(text && !isBlock ? { ...changed, value: text } : changed);
  }

  return (
    <>
      <Members
        members={members.filter(({ name }) => name !== "value")}
        value={document}
        onChange={change}
      />
      <ParsedField
        key={secret}
        label="Value"
        hint={isText ? "Kept exactly as typed. For a list or a map, switch to YAML." : "As YAML."}
        required
        {...{ value, notation }}
        onChange={(read) => onChange(withField(document, "value", read))}
      />
    </>
  );
}
