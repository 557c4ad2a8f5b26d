// The state and the rates of all rules, of a team's or of one, as they change.

import { useRef } from "preact/hooks";
import { api } from "../api/client";
import { PAGE } from "../api/resources";
import type { Api, Owned } from "../api/types";
import { type Query, useQuery } from "../api/useQuery";
import { type LiveRule, liveRules, meanOfSources, meanRates } from "./live";

export interface Live {
  time: number;
  status: Api["Status"];
  /** The worst first, and then the busiest. */
  rules: LiveRule[];
  /** Events read a second. Only the operator is told. */
  read: Map<string, number>;
  /** Likewise, those of them that could not be decoded. */
  undecodable: Map<string, number>;
  /** How many rules the server left out of the rates. */
  unrated: number;
}

/** Routers report as often. */
export const INTERVAL = 2000;
/** Rates are the mean of this many reports, so that slow traffic does not flicker. */
const WINDOW = 5;

export function useLive(scope: Partial<Owned> = {}): Query<Live> {
  const recent = useRef<Api["Top"][]>([]);
  async function load(signal: AbortSignal): Promise<Live> {
    const [status, top] = await Promise.all(requests(scope, signal));
    recent.current = [...recent.current, top].slice(-WINDOW);
    const read = meanOfSources(recent.current, "read");
    const undecodable = meanOfSources(recent.current, "undecodable");
    const rules = liveRules(status.lanes, meanRates(recent.current));
    return { time: Date.now(), status, rules, read, undecodable, unrated: top.omitted };
  }
  return useQuery(["live", scope], load, { every: INTERVAL });
}

function requests({ team, name }: Partial<Owned>, signal: AbortSignal) {
  if (team && name) {
    return [
      api.get("/teams/{team}/rules/{name}/status", { team, name }, signal),
      api.get("/teams/{team}/rules/{name}/top", { team, name }, signal),
    ] as const;
  }
  if (team) {
    return [
      api.get("/teams/{team}/status", { team }, signal),
      api.get("/teams/{team}/top", { team, limit: PAGE }, signal),
    ] as const;
  }
  return [api.get("/status", {}, signal), api.get("/top", { limit: PAGE }, signal)] as const;
}
