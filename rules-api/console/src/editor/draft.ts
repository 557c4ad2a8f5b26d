// A rule while it is being written.

import { type Destination, NAME, type Owned, type Rule, type Source } from "../api/types";
import type { Notation } from "../forms/ParsedField";
import { type Fields, isObject } from "../text/json";
import { parseYaml, toYaml } from "../text/yaml";
import { type Catalog, grantedTo, simplestDestination } from "./catalog";
import { suggestedTarget, targetFieldsOf } from "./places";

/** A draft can be tried before it has a name. */
export function trialName({ team, name }: Owned): Owned {
  return { team, name: NAME.test(name) ? name : "draft" };
}

/** Undefined unless the team is granted a source and a destination. */
export function blankRule(team: string, catalog: Catalog, name = ""): Rule | undefined {
  const [source] = grantedTo(team, catalog.sources);
  const destination = simplestDestination(team, catalog);
  if (!source || !destination) return undefined;
  const to = [suggestedTarget(trialName({ team, name }), destination)];
  return { kind: "Rule", team, name, source: source.name, to };
}

/** A place that was suggested follows the new name, with whatever a template has added to it. */
export function renamed(rule: Rule, owner: Owned, { destinations }: Catalog): Rule {
  const to = rule.to.map((target) => {
    const destination = destinations.find(({ name }) => name === target.destination);
    const [field] = targetFieldsOf(destination).main;
    if (!destination || !field) return target;
    const placeIn = (some: Fields) => String(some[field]);
    const suggested = (name: Owned) => placeIn(suggestedTarget(trialName(name), destination));
    const [place, before] = [placeIn(target), suggested(rule)];
    const added = place.slice(before.length);
    const isSuggested = place.startsWith(before) && /^($|[./])/.test(added);
    return isSuggested ? { ...target, [field]: suggested(owner) + added } : target;
  });
  return { ...rule, ...owner, to };
}

/** What the other team is not granted is replaced by something that it is. */
export function movedTo(team: string, rule: Rule, catalog: Catalog): Rule {
  const moved = renamed(rule, { team, name: rule.name }, catalog);
  const blank = blankRule(team, catalog, rule.name) ?? moved;
  const has = (all: (Source | Destination)[], name: string) =>
    grantedTo(team, all).some((granted) => granted.name === name);
  const to = moved.to.filter(({ destination }) => has(catalog.destinations, destination));
  const { source } = has(catalog.sources, rule.source) ? rule : blank;
  return { ...moved, source, to: to.length > 0 ? to : blank.to };
}

/** Only as strict as the form needs. The server checks the rest. */
export const RULE_YAML: Notation = {
  write: toYaml,
  read(text) {
    const rule = parseYaml(text);
    if (!isObject(rule) || rule.kind !== "Rule")
      throw new Error("A rule starts with `kind: Rule`.");
    const hasText = (item: unknown, field: string) =>
      isObject(item) && typeof item[field] === "string";
    for (const field of ["team", "name", "source"]) {
      if (!hasText(rule, field))
        throw new Error(`Give the rule a ${field}, in quotes if it is a number.`);
    }
    for (const [list, field] of [
      [rule.to, "destination"],
      [rule.steps ?? [], "plugin"],
    ] as const) {
      if (Array.isArray(list) && list.every((item) => hasText(item, field))) continue;
      throw new Error(
        `Write \`${list === rule.to ? "to" : "steps"}\` as a list, with a ${field} in each entry.`,
      );
    }
    return rule;
  },
};
