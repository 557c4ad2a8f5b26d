// What a target says, for each kind of destination.

import type { Api, Destination, Owned } from "../api/types";
import { isObject } from "../text/json";
import { teamOf } from "./catalog";

interface TargetFields {
  /** The first names the place. */
  main: string[];
  /** Whether a further field goes with it. */
  takes(field: string): boolean;
}

const among =
  (...fields: string[]) =>
  (field: string) =>
    fields.includes(field);

const TOPIC = { main: ["topic", "key"], takes: among("format", "time", "time_zone") };
const TABLE = { main: ["table", "columns"], takes: among("upsert") };
const INDEX = { main: ["index"], takes: among("columns", "time", "time_zone") };
const NOT_OF_FILES = [...TOPIC.main, "table", "upsert", "index"];

const FIELDS: Record<string, TargetFields> = {
  kafka: TOPIC,
  files: { main: ["path", "format"], takes: (field) => !NOT_OF_FILES.includes(field) },
  postgres: TABLE,
  clickhouse: TABLE,
  starrocks: TABLE,
  elasticsearch: INDEX,
  opensearch: INDEX,
  webhook: { main: [], takes: among("columns") },
};

/** Such as `kafka` or `files`: the name of the one block of settings that it has. */
export function kindOf(destination?: Destination): string | undefined {
  return Object.entries(destination ?? {}).find(([, settings]) => isObject(settings))?.[0];
}

/** A kind that is not listed is offered every field. */
export function targetFieldsOf(destination?: Destination): TargetFields {
  return FIELDS[kindOf(destination) ?? ""] ?? { main: [], takes: () => true };
}

/** A target within the team's grant, with its place named after the rule. */
export function suggestedTarget({ team, name }: Owned, destination: Destination): Api["Target"] {
  const [field] = targetFieldsOf(destination).main;
  if (!field) return { destination: destination.name };
  const grant = destination.teams?.find((each) => teamOf(each) === team);
  const globs = typeof grant === "object" ? grant.allow : [];
  const glob = globs.find((each) => each.includes("*")) ?? globs[0] ?? "*";
  const own = { topic: `${team}.*`, path: `${team}/*` }[field] ?? "*";
  const word = field === "table" ? name.replaceAll("-", "_") : name;
  return {
    destination: destination.name,
    [field]: (glob === "*" ? own : glob).replaceAll("*", word),
  };
}
