// A text that stands for a value. While it cannot be read, its form cannot be submitted.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isSame } from "../text/json";
import { parseYaml, toYaml } from "../text/yaml";
import { type Editing, Field } from "./fields";

export interface Notation {
  /** Throws what is wrong. Undefined stands for no value. */
  read(text: string): unknown;
  write(value: unknown): string;
}

export const YAML: Notation = { read: parseYaml, write: toYaml };

export const LINES: Notation = {
  read(text) {
    const lines = text.split("\n").map((line) => line.trim());
    return lines.some(Boolean) ? lines.filter(Boolean) : undefined;
  },
  write: (lines) => (Array.isArray(lines) ? lines.join("\n") : ""),
};

interface Props extends Editing<unknown> {
  notation?: Notation;
}

export function ParsedField({ value, onChange, notation = YAML, placeholder, ...field }: Props) {
  const [typed, setTyped] = useState<{ text: string; value: unknown; mistake?: string }>();
  // What was typed is kept, with its layout, until something else changes the value.
  const own = typed && isSame(typed.value, value) ? typed : undefined;
  const text = own?.text ?? notation.write(value);
  const input = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => input.current?.setCustomValidity(own?.mistake ?? ""), [own]);

  function type(text: string) {
    try {
      const read = notation.read(text);
      setTyped({ text, value: read });
      onChange(read);
    } catch (error) {
      setTyped({ text, value, mistake: (error as Error).message });
    }
  }

  return (
    <Field {...field} error={own?.mistake ?? field.error}>
      {(control) => (
        <textarea
          {...control}
          ref={input}
          rows={Math.min(40, (text || placeholder || "").split("\n").length)}
          spellcheck={false}
          placeholder={placeholder}
          value={text}
          onInput={(event) => type(event.currentTarget.value)}
        />
      )}
    </Field>
  );
}
