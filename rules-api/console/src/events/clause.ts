// Writes the JSONPath filter that asks for one value of an event.

import { isObject } from "../text/json";

/** Members' names and elements' indexes, from the event down. */
export type Trail = (string | number)[];

/** An element's index is an accident of one event, so the clause takes any element. */
export function clauseFor(trail: Trail, value: unknown, root = "$"): string {
  const element = trail.findIndex((step) => typeof step === "number");
  if (element >= 0) {
    const inner = clauseFor(trail.slice(element + 1), value, "@");
    return `${pathOf(trail.slice(0, element), root)}[?${inner}]`;
  }
  const path = pathOf(trail, root);
  // Alone, a path tests presence.
  if (isObject(value) || Array.isArray(value)) return path;
  return `${path} == ${typeof value === "string" ? quoted(value) : JSON.stringify(value)}`;
}

function pathOf(names: Trail, root: string): string {
  const step = (name: string) => (/^[A-Za-z_]\w*$/.test(name) ? `.${name}` : `[${quoted(name)}]`);
  return root + names.map(String).map(step).join("");
}

function quoted(text: string): string {
  const escaped = JSON.stringify(text).slice(1, -1);
  return `'${escaped.replace(/\\.|'/g, (found) => ({ '\\"': '"', "'": "\\'" })[found] ?? found)}'`;
}

/** The condition, in any of its three forms, that also needs `clause` to hold. */
export function withClause(when: unknown, clause: string): unknown {
  if (Array.isArray(when)) return [...when, clause];
  if (typeof when !== "string") return when === undefined ? clause : [when, clause];
  const filter = when.trim();
  if (filter === "" || filter === clause) return clause;
  // The user has begun the next clause already.
  if (/(&&|\|\|)$/.test(filter)) return `${filter} ${clause}`;
  return `${filter.includes("||") ? `(${filter})` : filter} && ${clause}`;
}
