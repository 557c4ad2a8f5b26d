// The plugins that come with Databus, each with a configuration to start from.

export const BUILTINS = [
  {
    name: "allowlist",
    about: "Keeps or drops by a list of values",
    example: { field: "$.country", allow: ["DE", "FR"] },
  },
  {
    name: "expiry",
    about: "Rejects events that are too old or too far ahead",
    example: { field: "$.ts", max_age: "7d" },
  },
  {
    name: "jq",
    about: "Computes fields, and makes many events of one",
    example: { program: ". + {topic: $topic}" },
  },
  {
    name: "json-schema",
    about: "Rejects events that do not fit a schema",
    example: { schema: { required: ["user"] } },
  },
  {
    name: "mask",
    about: "Redacts or hashes fields, the key or headers",
    example: { fields: ["$.user.email"] },
  },
  {
    name: "reshape",
    about: "Selects, removes, renames, casts and adds fields",
    example: { remove: ["$.user.email"] },
  },
];

/** `plugin` is as a step names it. */
export function builtinOf(plugin: string) {
  return BUILTINS.find(({ name }) => `builtin/${name}` === plugin);
}
