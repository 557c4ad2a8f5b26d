// What a team can build a rule from.

import { api } from "../api/client";
import { listResources, PAGE } from "../api/resources";
import type { Api, Destination, Source } from "../api/types";
import { useQuery } from "../api/useQuery";
import { loadShapes, type Shapes } from "../forms/shapes";

export interface Catalog {
  teams: string[];
  sources: Source[];
  destinations: Destination[];
  plugins: Api["PluginView"][];
  shapes: Shapes;
}

export function useCatalog() {
  return useQuery(["catalog"], async (signal): Promise<Catalog> => {
    const [teams, sources, destinations, plugins, shapes] = await Promise.all([
      listResources("Team", signal),
      listResources("Source", signal),
      listResources("Destination", signal),
      api.get("/plugins", { limit: PAGE }, signal),
      loadShapes(signal),
    ]);
    return { teams: teams.map(({ name }) => name), sources, destinations, plugins, shapes };
  });
}

export const teamOf = (grant: string | { name: string }) =>
  typeof grant === "string" ? grant : grant.name;

export function grantedTo<T extends Source | Destination>(team: string, all: T[]): T[] {
  return all.filter(({ teams = [] }) => teams.some((grant) => teamOf(grant) === team));
}

/** A topic needs the least said about it, so Kafka comes first. */
export function simplestDestination(
  team: string,
  { destinations }: Catalog,
): Destination | undefined {
  const granted = grantedTo(team, destinations);
  return granted.find(({ kafka }) => kafka) ?? granted.find(({ files }) => files) ?? granted[0];
}
