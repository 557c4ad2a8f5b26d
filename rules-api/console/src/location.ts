// The page to show is in the address's fragment, so the server needs no routes for it.

import { type Key, referenceTo } from "./api/types";
import { cell } from "./cell";
import { takeTokenFromLink } from "./session/token";

function read(): string {
  takeTokenFromLink();
  return location.hash.slice(1) || "/";
}

export const path = cell(read());
addEventListener("hashchange", () => path.set(read()));

export function navigate(link: string) {
  location.hash = link;
}

export function linkTo(key: Key, tab?: string): string {
  return `#/${key.kind.toLowerCase()}s/${referenceTo(key)}${tab ? `/${tab}` : ""}`;
}

/** `rule` is `team/name`. */
export function linkToRule(rule: string, tab?: string): string {
  return linkTo({ kind: "Rule", name: rule }, tab);
}
