// Loads what a component shows, and keeps it fresh.

import { useEffect, useRef, useState } from "preact/hooks";
import { cell, useCell } from "../cell";
import { api, type Input, type Path } from "./client";

export interface Query<T> {
  data?: T;
  /** Of the last try. The data of an earlier one may still be there. */
  error?: Error;
  /** Whether the data and the error are not yet those of the present key. */
  isStale: boolean;
  reload(): void;
}

export interface Options {
  /** Loads again after this many milliseconds. */
  every?: number;
  /** For a key that changes with each keystroke: waits for a pause, and shows the last answer. */
  settle?: number;
  /** The server waits for news before it answers, so a slow answer does not mean that it is busy. */
  waits?: boolean;
}

/** A slow answer is asked for less often, so that the console takes little of a busy server. */
const REST_FACTOR = 4;
const LONGEST_REST = 30_000;

/** A pause in typing. */
export const SETTLE = 350;

const changes = cell(0);

/** Makes every query on the page load again. */
export function reloadAll() {
  changes.set(changes.get() + 1);
}

/** `key` must hold all that `load` depends on. */
export function useQuery<T>(
  key: unknown[],
  load: (signal: AbortSignal) => Promise<T>,
  { every, settle, waits }: Options = {},
): Query<T> {
  const id = JSON.stringify(key);
  const [last, setLast] = useState<{ id?: string; data?: T; error?: Error }>({});
  const [retries, setRetries] = useState(0);
  const round = useCell(changes) + retries;
  const latestLoad = useRef(load);
  latestLoad.current = load;

  // biome-ignore lint/correctness/useExhaustiveDependencies: a new round is a reason to load.
  useEffect(() => {
    const stop = new AbortController();
    const run = async () => {
      const started = performance.now();
      const outcome = await latestLoad.current(stop.signal).then(
        (data) => ({ data, error: undefined }),
        (error: Error) => ({ error }),
      );
      if (stop.signal.aborted) return;
      setLast((before) => ({ ...(before.id === id && before), id, ...outcome }));
      const rest = waits && !outcome.error ? 0 : (performance.now() - started) * REST_FACTOR;
      if (every) repeat(Math.max(every, Math.min(rest, LONGEST_REST)));
    };
    const repeat = (delay: number) => {
      timer = setTimeout(() => (document.hidden ? repeat(delay) : run()), delay);
    };
    let timer = setTimeout(run, settle);
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [id, round, every, settle, waits]);

  const isStale = last.id !== id;
  const { data, error } = isStale && settle === undefined ? ({} as typeof last) : last;
  return { data, error, isStale, reload: () => setRetries((before) => before + 1) };
}

export function useGet<P extends Path<"get">>(path: P, input: Input<"get", P>, options?: Options) {
  return useQuery([path, input], (signal) => api.get(path, input, signal), options);
}
