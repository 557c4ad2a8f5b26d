// Write a Databus plugin in JavaScript: a function from the step's config to `{ needs, process }`,
// passed to `plugin`.
//
// A running plugin has no files, network or timers, and `now()` is its only clock. What it writes
// to `console` goes to `databus plugin logs`.

import * as host from "databus:plugin/host@0.1.0";

/** @import * as wit from "databus:plugin/plugin@0.1.0" */
/** @typedef {string | Uint8Array | null} Data Null removes a value, a key or a header. */
/**
 * @typedef {object} Output The incoming event, with these changes.
 * @property {Data} [value]
 * @property {Data} [key]
 * @property {Record<string, Data>} [headers]
 * @property {Record<string, unknown>} [variables]
 */
/**
 * @typedef {object} Plugin
 * @property {Partial<wit.Needs>} [needs] The parts of each event that it reads.
 * @property {(event: Event) => wit.Verdict} process
 */

/** @type {wit.Verdict} */
export const KEEP = { tag: "keep" };
/** @type {wit.Verdict} */
export const DROP = { tag: "drop" };

/**
 * The event is wrong, and becomes a dead letter.
 * @type {(reason: unknown) => wit.Verdict}
 */
export const reject = (reason) => ({ tag: "reject", val: String(reason) });

/**
 * Passes these on instead of the event.
 * @type {(...outputs: Output[]) => wit.Verdict}
 */
export const emit = (...outputs) => ({ tag: "emit", val: outputs.map(changes) });

/** @type {(name: string, amount?: number) => void} */
export const count = (name, amount = 1) => host.count(name, BigInt(amount));

/** Milliseconds since 1970. */
export const now = () => Number(host.now());

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/**
 * The text in a value, a key or a header.
 * @param {Uint8Array} [bytes]
 */
export const text = (bytes) => (bytes ? decoder.decode(bytes) : undefined);

/** @param {Data} data */
function encoded(data) {
  if (data === null || data instanceof Uint8Array) return data ?? undefined;
  if (typeof data === "string") return encoder.encode(data);
  throw new TypeError(`expected a string or a Uint8Array, not ${typeof data}: use JSON.stringify`);
}

/** @param {Output} output */
function changes({ value, key, headers = {}, variables = {} }) {
  /** @type {wit.Change[]} */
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

  /**
   * @param {wit.Event} event
   * @param {string[]} paths
   */
  constructor({ fields, value, key, metadata, partition, offset, timestamp }, paths) {
    this.#paths = paths;
    this.#fields = fields.split("\0");
    this.value = value;
    this.key = key;
    this.headers = metadata?.headers ?? [];
    this.topic = metadata?.topic ?? "";
    this.partition = partition;
    this.offset = Number(offset);
    this.timestamp = timestamp < 0 ? undefined : Number(timestamp);
  }

  /**
   * A declared field, or undefined if the event lacks it.
   * @param {string} path
   */
  field(path) {
    const place = this.#paths.indexOf(path);
    if (place < 0) throw new Error(`add "${path}" to the fields in \`needs\``);
    return this.#fields[place] ? JSON.parse(this.#fields[place]) : undefined;
  }
}

const VERDICTS = ["keep", "drop", "reject", "emit"];

function redirectConsole() {
  /** @param {unknown} part */
  const show = (part) =>
    typeof part === "object" && !(part instanceof Error) ? JSON.stringify(part) : String(part);
  for (const level of /** @type {const} */ (["debug", "info", "warn", "error"])) {
    console[level] = (...parts) => host.log(level, parts.map(show).join(" "));
  }
  console.log = console.info;
}

/**
 * Gives the `init` and `process` to export. An exception in `make` refuses the rule, and one in
 * its `process` is a crash.
 * @param {(config: any) => Plugin} make
 */
export function plugin(make) {
  /** @type {Plugin} */
  let made;
  /** @type {wit.Needs} */
  let needs;
  return {
    /** @param {string} config */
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

    /** @param {wit.Event} event */
    process(event) {
      try {
        const verdict = made.process(new Event(event, needs.fields));
        if (VERDICTS.includes(verdict?.tag)) return verdict;
        throw new TypeError(`\`process\` returned ${verdict}, not KEEP, DROP, reject() or emit()`);
      } catch (error) {
        const place = error instanceof Error ? ` (at ${error.stack?.split("\n")[0]})` : "";
        host.fail(`${error}${place}`);
      }
    },
  };
}
