// Starting points for common jobs, filled in from the source's own fields.

import type { Api, Rule } from "../api/types";
import { type Catalog, grantedTo } from "./catalog";
import { trialName } from "./draft";
import { suggestedTarget, targetFieldsOf } from "./places";

export interface Template {
  label: string;
  about: string;
  /** Undefined where the team lacks what it needs. */
  apply(rule: Rule, schema: Api["SourceSchema"], catalog: Catalog): Rule | undefined;
}

const PERSONAL = /mail|phone|address|passw|ssn|\bip\b|_ip\b|(first|last|full)_?name/i;
const CATEGORY = /\b(event|type|kind|category|app)$/i;

export const TEMPLATES: Template[] = [
  {
    label: "Split by a field",
    about: "A topic for each value of a field",
    apply(rule, { fields }) {
      const texts = fields.filter(
        ({ types, presence, path }) =>
          types[0] === "string" && presence === 1 && !path.includes("*"),
      );
      const field = texts.find(({ path }) => CATEGORY.test(path)) ?? texts[0];
      if (!field || !rule.to.some(({ topic }) => topic && !topic.includes("{"))) return undefined;
      const split = (target: Api["Target"]) =>
        target.topic ? { ...target, topic: `${target.topic}.{${field.path}}` } : target;
      return { ...rule, to: rule.to.map(split) };
    },
  },
  {
    label: "Mask personal data",
    about: "Redacts the fields whose names look personal",
    apply(rule, { fields }) {
      const personal = fields.map(({ path }) => path).filter((path) => PERSONAL.test(path));
      return withStep(rule, "builtin/mask", {
        fields: personal.length > 0 ? personal : ["$.email"],
      });
    },
  },
  {
    label: "Enforce a schema",
    about: "Events unlike the sampled ones become dead letters",
    apply: (rule, { json_schema, sampled }) =>
      sampled > 0 ? withStep(rule, "builtin/json-schema", { schema: json_schema }) : undefined,
  },
  {
    label: "Keep some fields",
    about: "Delivers only the fields that you list",
    apply(rule, { fields }) {
      const common = fields.filter(
        ({ path, presence }) => presence === 1 && /^\$\.\w+$/.test(path),
      );
      const select = common.slice(0, 3).map(({ path }) => path);
      return select.length > 0 ? withStep(rule, "builtin/reshape", { select }) : undefined;
    },
  },
  {
    label: "Archive as Parquet",
    about: "A folder of files for each day, with a column for each field",
    apply(rule, { columns }, catalog) {
      const lake = grantedTo(rule.team, catalog.destinations).find(({ files }) => files);
      if (!lake || columns.length === 0) return undefined;
      const target = suggestedTarget(trialName(rule), lake);
      return {
        ...rule,
        to: [{ ...target, path: `${target.path}/dt={time:%Y-%m-%d}`, format: "parquet", columns }],
      };
    },
  },
  {
    label: "Load a table",
    about: "A row for each event, with a column for each field",
    apply(rule, { columns }, catalog) {
      const granted = grantedTo(rule.team, catalog.destinations);
      const database = granted.find((each) => targetFieldsOf(each).main.includes("table"));
      if (!database || columns.length === 0) return undefined;
      return { ...rule, to: [{ ...suggestedTarget(trialName(rule), database), columns }] };
    },
  },
];

function withStep(rule: Rule, plugin: string, config: unknown): Rule | undefined {
  const steps = rule.steps ?? [];
  return steps.some((step) => step.plugin === plugin)
    ? undefined
    : { ...rule, steps: [...steps, { plugin, config }] };
}
