// Write a Databus plugin in JavaScript: a function from the step's config to `{ needs, process }`,
// passed to `plugin`.
//
// A running plugin has no files, network or timers, and `now()` is its only clock. What it writes
// to `console` goes to `databus plugin logs`.

import * as host from "databus:plugin/host@0.1.0";

export const KEEP = { tag: "keep" };
export const DROP = { tag: "drop" };

/** The event is wrong, and becomes a dead letter. */
export const reject = (reason) => ({ tag: "reject", val: String(reason) });

/**
 * Passes on one event for each `{ value, key, headers, variables }`: the incoming one with those
 * changes. A value, key or header is a string, a Uint8Array, or null to remove it.
 */
export const emit = (...outputs) => ({ tag: "emit", val: outputs.map(changes) });

export const count = (name, amount = 1) => host.count(name, BigInt(amount));

/** Milliseconds since 1970. */
export const now = () => Number(host.now());

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** The text in a value, a key or a header. */
export const text = (bytes) => (bytes ? decoder.decode(bytes) : undefined);

function encoded(data) {
  if (data === null || data instanceof Uint8Array) return data ?? undefined;
  if (typeof data === "string") return encoder.encode(data);
  throw new TypeError(`expected a string or a Uint8Array, not ${typeof data}: use JSON.stringify`);
}

function changes({ value, key, headers = {}, variables = {} }) {
  const all = [];
  if (value !== undefined) all.push({ tag: "value", val: encoded(value) });
  if (key !== undefined) all.push({ tag: "key", val: encoded(key) });
  for (const [name, header] of Object.entries(headers)) {
    all.push({ tag: "remove-header", val: name });
    if (header !== null) all.push({ tag: "add-header", val: { name, value: encoded(header) } });
  }
  for (const [name, variable] of Object.entries(variables)) {
    all.push({ tag: "variable", val: { name, value: String(variable) } });
  }
  return all;
}

/** One Kafka record. The parts that `needs` left out are undefined or empty. */
class Event {
  #paths;
  #fields;

  constructor({ fields, offset, timestamp, ...parts }, paths) {
    this.#paths = paths;
    this.#fields = fields;
    Object.assign(this, parts);
    this.offset = Number(offset);
    this.timestamp = timestamp < 0 ? undefined : Number(timestamp);
  }

  /** A declared field, or undefined if the event lacks it. */
  field(path) {
    const place = this.#paths.indexOf(path);
    if (place < 0) throw new Error(`add "${path}" to the fields in \`needs\``);
    return this.#fields[place] && JSON.parse(this.#fields[place]);
  }
}

const LEVELS = { debug: "debug", log: "info", info: "info", warn: "warn", error: "error" };
const VERDICTS = ["keep", "drop", "reject", "emit"];

function redirectConsole() {
  const show = (part) => (typeof part === "object" ? JSON.stringify(part) : String(part));
  for (const [method, level] of Object.entries(LEVELS)) {
    console[method] = (...parts) => host.log(level, parts.map(show).join(" "));
  }
}

/**
 * Gives the `init` and `process` to export. An exception in `make` refuses the rule, and one in
 * its `process` is a crash.
 */
export function plugin(make) {
  let made;
  let needs;
  return {
    init(config) {
      redirectConsole();
      try {
        made = make(JSON.parse(config));
      } catch (error) {
        throw String(error);
      }
      needs = { fields: [], value: false, key: false, headers: false, topic: false, ...made.needs };
      return needs;
    },

    process(event) {
      try {
        const verdict = made.process(new Event(event, needs.fields));
        if (VERDICTS.includes(verdict?.tag)) return verdict;
        throw new TypeError(`\`process\` returned ${verdict}, not KEEP, DROP, reject() or emit()`);
      } catch (error) {
        host.fail(`${error} (at ${error?.stack?.split("\n")[0]})`);
      }
    },
  };
}
