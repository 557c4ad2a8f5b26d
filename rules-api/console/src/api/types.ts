// Short names for the generated types.

import type { components } from "./schema";

export type Api = components["schemas"];

export type Resource = Api["Resource"];
export type Kind = Api["Kind"];
export type Key = Api["Key"];
export type OfKind<K extends Kind> = Extract<Resource, { kind: K }>;
export type Rule = OfKind<"Rule">;
export type Source = OfKind<"Source">;
export type Destination = OfKind<"Destination">;

/** Names what belongs to a team. */
export interface Owned {
  team: string;
  name: string;
}

/** Takes `team/name` apart. */
export function owned(reference: string): Owned {
  const [team = "", name = ""] = reference.split("/");
  return { team, name };
}

export function referenceTo({ team, name }: { team?: string | null; name: string }): string {
  return team ? `${team}/${name}` : name;
}

export const NAME = /^[a-z0-9-]{1,100}$/;
