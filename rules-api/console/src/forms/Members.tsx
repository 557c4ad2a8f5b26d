// The form of an object. What has no input of its own, or does not fit it, is edited as YAML.

import { useContext } from "preact/hooks";
import { words } from "../text/format";
import { type Fields, isObject, withField } from "../text/json";
import { toYaml } from "../text/yaml";
import { Fold } from "./Fold";
import { CheckField, Hint, SelectField, TextField } from "./fields";
import { LINES, ParsedField } from "./ParsedField";
import { EventFields, PathField } from "./PathField";
import type { Member, Shape } from "./shapes";
import { useLatch } from "./useLatch";

interface Props<T> {
  members: Member[];
  value: T;
  onChange(value: T): void;
  /** An object that may be left out requires nothing until it has something. */
  optional?: boolean;
}

export function Members<T extends object>({ members, value, onChange, optional }: Props<T>) {
  const isLeftOut = optional && Object.keys(value).length === 0;
  const rank = ({ shape, required }: Member) => Number(shape.form === "group" && !required);
  const foldsLast = members.toSorted((a, b) => rank(a) - rank(b));
  return (
    <div class="members">
      {foldsLast.map((member) => (
        <MemberField
          key={member.name}
          member={isLeftOut ? { ...member, required: false } : member}
          value={(value as Fields)[member.name] ?? undefined}
          onChange={(changed) => onChange(withField(value, member.name, changed))}
        />
      ))}
    </div>
  );
}

interface MemberProps {
  member: Member;
  value: unknown;
  onChange(value: unknown): void;
}

function fits({ form }: Shape, value: unknown): boolean {
  if (value === undefined) return true;
  if (form === "lines")
    return Array.isArray(value) && value.every((item) => typeof item === "string");
  if (form === "group") return isObject(value);
  return typeof value === (form === "flag" ? "boolean" : "string");
}

function MemberField({ member, value, onChange }: MemberProps) {
  const { shape, required, hint } = member;
  const placeholder = toYaml(member.default ?? undefined);
  const field = { label: words(member.name), hint, required, placeholder };
  const text = {
    value: typeof value === "string" ? value : "",
    onChange: (typed: string) => onChange(typed || undefined),
  };
  const Text = useContext(EventFields) ? PathField : TextField;
  const needsYaml = useLatch(!fits(shape, value));
  if (needsYaml || shape.form === "yaml")
    return <ParsedField {...field} {...{ value, onChange }} placeholder={placeholder || "YAML"} />;

  switch (shape.form) {
    case "text":
      return <Text {...field} {...text} />;
    case "choice":
      return (
        <SelectField
          {...field}
          {...text}
          options={shape.options}
          placeholder={required ? "" : "default"}
        />
      );
    case "flag":
      return <CheckField {...field} value={Boolean(value ?? member.default)} onChange={onChange} />;
    case "lines":
      return (
        <ParsedField
          {...field}
          {...{ value, onChange }}
          placeholder="one on each line"
          notation={LINES}
        />
      );
    case "group":
      return (
        <Fold title={field.label} open={required || value !== undefined}>
          <p class="help">
            <Hint text={hint} />
          </p>
          <Members
            members={shape.members}
            optional={!required}
            value={value ?? {}}
            onChange={(changed) => onChange(Object.keys(changed).length > 0 ? changed : undefined)}
          />
        </Fold>
      );
  }
}
