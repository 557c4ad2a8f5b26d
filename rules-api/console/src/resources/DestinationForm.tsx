// A destination has the settings of exactly one kind, so its form asks which.

import { useState } from "preact/hooks";
import type { Destination } from "../api/types";
import { kindOf } from "../editor/places";
import { SelectField } from "../forms/fields";
import { Members } from "../forms/Members";
import type { Member } from "../forms/shapes";
import { withField } from "../text/json";

interface Props {
  members: Member[];
  value: Destination;
  onChange(value: Destination): void;
}

export function DestinationForm({ members, value, onChange }: Props) {
  const { kinds = [], shared = [] } = Object.groupBy(members, ({ shape }) =>
    shape.form === "group" ? "kinds" : "shared",
  );
  const [kind, setKind] = useState(kindOf(value) ?? "kafka");
  const settings = kinds
    .filter(({ name }) => name === kind)
    .map((member) => ({ ...member, required: true }));
  // The flags beside the kinds are other spellings of those within them.
  const shown = shared.filter(({ name, shape }) => shape.form !== "flag" || name in value);
  function choose(chosen: string) {
    onChange(withField(value, kind, undefined));
    setKind(chosen);
  }
  return (
    <>
      <Members members={shown} value={value} onChange={onChange} />
      <SelectField
        label="Kind"
        options={kinds.map(({ name }) => name)}
        value={kind}
        onChange={choose}
      />
      <Members members={settings} value={value} onChange={onChange} />
    </>
  );
}
