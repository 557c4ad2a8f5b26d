// The operations that every kind of resource has, each under a path of its own.

import { type ApiError, api } from "./client";
import type { Key, Kind, OfKind, Resource } from "./types";

/** The most entries that the API puts in a page. */
export const PAGE = 10_000;
/** How long a change waits for the routers, before it says why they do not run it. */
export const WAIT = "10s";

const PATHS = {
  Team: { all: "/teams", one: "/teams/{team}" },
  Source: { all: "/sources", one: "/sources/{name}" },
  Destination: { all: "/destinations", one: "/destinations/{name}" },
  Value: { all: "/values", one: "/teams/{team}/values/{name}" },
  Rule: { all: "/rules", one: "/teams/{team}/rules/{name}" },
} as const;

/** Plugins are code, and have operations of their own. */
export type DocumentKind = Exclude<Kind, "Plugin">;
export type DocumentKey<K extends DocumentKind = DocumentKind> = Key & { kind: K };

export function keyOf<R extends Resource>(resource: R): Key & { kind: R["kind"] } {
  const { kind, name } = resource;
  return "team" in resource ? { kind, team: resource.team, name } : { kind, name };
}

function placeholders({ kind, team, name }: DocumentKey) {
  // Those that a kind's path lacks stay undefined, and so are not sent.
  return (kind === "Team" ? { team: name } : { team: team ?? undefined, name }) as {
    team: string;
    name: string;
  };
}

export async function listResources<K extends DocumentKind>(kind: K, signal?: AbortSignal) {
  const all: Resource[] = [];
  for (let after: string | undefined; ; ) {
    const page = await api.get(PATHS[kind as DocumentKind].all, { limit: PAGE, after }, signal);
    all.push(...page);
    const last = page[PAGE - 1];
    if (!last) return all as OfKind<K>[];
    after = "team" in last ? `${last.team}/${last.name}` : last.name;
  }
}

export async function getResource<K extends DocumentKind>(
  key: DocumentKey<K>,
  signal?: AbortSignal,
) {
  const path = PATHS[key.kind as DocumentKind].one;
  return (await api.get(path, placeholders(key), signal)) as OfKind<K>;
}

export function historyOf(key: DocumentKey, limit: number, signal?: AbortSignal) {
  return api.get(`${PATHS[key.kind].one}/history`, { ...placeholders(key), limit }, signal);
}

/** For a change that was refused because another came after its diff. `reload` renews that diff. */
export function ifOvertaken(reload: () => void) {
  return (error: ApiError): never => {
    if (error.status !== 412) throw error;
    reload();
    throw new Error("Nothing was saved, since it has just been changed. Look at the new diff.");
  };
}

export function rollBack(
  key: DocumentKey,
  terms: { to: number; unchanged_since?: number; discard_backlog: boolean },
) {
  const input = { ...placeholders(key), ...terms, wait: WAIT };
  return api.post(`${PATHS[key.kind].one}/rollback`, input);
}
