// A rule's recent rates and lag: what the server remembers, and then what the page has seen itself.

import { useMemo, useRef } from "preact/hooks";
import type { Api, Owned } from "../api/types";
import { useGet } from "../api/useQuery";
import { type Rates, sum } from "../flow/live";
import type { Live } from "../flow/useLive";

export interface Moment extends Rates {
  time: number;
  /** In events. */
  lag?: number | null;
}

/** In milliseconds. */
const KEPT = 30 * 60_000;
/** Live rates are means over as long. */
const SMOOTHING = 10_000;

export function useTimeline(rule: Owned, live?: Live) {
  // Asked again to fill in the time that the tab was hidden.
  const {
    data: past,
    error,
    reload,
  } = useGet("/teams/{team}/rules/{name}/timeline", rule, { every: 60_000 });
  const seen = useRef<Moment[]>([]);
  const moments = useMemo((): Moment[] => {
    const now = live?.rules[0];
    if (live && now && seen.current.at(-1)?.time !== live.time) {
      const kept = seen.current.filter(({ time }) => live.time - time < KEPT);
      seen.current = [...kept, { ...now.rates, time: live.time, lag: now.lag?.events }];
    }
    const isUnseen = ({ time }: Moment) =>
      seen.current.every((own) => Math.abs(own.time - time) > SMOOTHING / 2);
    return [...smoothed(past ?? []).filter(isUnseen), ...seen.current].sort(
      (a, b) => a.time - b.time,
    );
  }, [past, live]);
  return { moments, error, reload };
}

function smoothed(readings: Api["Moment"][]): Moment[] {
  const moments = readings.map((reading) => ({ ...reading, time: Date.parse(reading.at) }));
  return moments.map(({ time, lag }) => {
    const near = moments.filter((other) => Math.abs(other.time - time) < SMOOTHING);
    const mean = (name: keyof Rates) => sum(near, (each) => each[name]) / near.length;
    return {
      time,
      lag,
      matched: mean("matched"),
      delivered: mean("delivered"),
      dropped: mean("dropped"),
      rejected: mean("rejected"),
      step_seconds: mean("step_seconds"),
    };
  });
}
