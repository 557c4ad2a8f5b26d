// Turns the server's JSON Schema of documents into the shapes of forms. A field or a kind of
// destination that the server gains so gets its form without a change here.

import { api } from "../api/client";
import type { Kind } from "../api/types";

interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
}

export type Shape =
  | { form: "text" | "flag" | "lines" | "yaml" }
  | { form: "choice"; options: string[] }
  | { form: "group"; members: Member[] };

export interface Member {
  name: string;
  shape: Shape;
  required: boolean;
  hint?: string;
  default?: unknown;
}

/** The members of each kind of document, and of a rule's target. */
export type Shapes = Record<Kind | "Target", Member[]>;

/** Deeper than this, a schema may be recursive. */
const MAX_DEPTH = 4;

export async function loadShapes(signal: AbortSignal): Promise<Shapes> {
  const { definitions } = (await api.get("/schema.json", {}, signal)) as {
    definitions: Record<string, Schema>;
  };

  /** The forms that a value can take, without references and without null. */
  function alternatives(schema: Schema): Schema[] {
    const referred = definitions[schema.$ref?.split("/").at(-1) ?? ""];
    const inner = referred ? [referred] : (schema.allOf ?? schema.anyOf ?? schema.oneOf);
    if (inner && !schema.properties) return inner.flatMap(alternatives);
    const types = [schema.type].flat().filter((type) => type !== "null");
    return types.map((type) => ({ ...schema, type }));
  }

  function shapeOf(schema: Schema, depth: number): Shape {
    const all = alternatives(schema);
    const options = all.flatMap((each) => each.enum ?? [each.const]);
    if (options.every((option) => typeof option === "string")) return { form: "choice", options };
    const only = all.length === 1 ? all[0] : undefined;
    if (only?.type === "string") return { form: "text" };
    if (only?.type === "boolean") return { form: "flag" };
    if (only?.properties && depth < MAX_DEPTH) {
      return { form: "group", members: membersOf(only, depth + 1) };
    }
    const items = only?.items ? alternatives(only.items) : [];
    return { form: items.some(({ type }) => type === "string") ? "lines" : "yaml" };
  }

  function membersOf({ properties = {}, required = [] }: Schema, depth = 0): Member[] {
    return Object.entries(properties).map(([name, schema]) => ({
      name,
      shape: shapeOf(schema, depth),
      required: required.includes(name),
      hint: schema.description,
      default: schema.default,
    }));
  }

  const kinds = alternatives({ $ref: "Resource" });
  const shapes = kinds.map((kind) => [kind.properties?.kind?.const, membersOf(kind)]);
  return { ...Object.fromEntries(shapes), Target: membersOf(definitions.Target ?? {}) };
}

/** Those that the server has, which no document names. */
export async function loadRoles(signal: AbortSignal): Promise<string[]> {
  const { components } = (await api.get("/openapi.json", {}, signal)) as {
    components: { schemas: { Role: Schema } };
  };
  const { Role } = components.schemas;
  return (Role.oneOf ?? [Role]).flatMap((each) => each.enum ?? [each.const]).map(String);
}
