// Joins the lanes' states and the rules' rates into one entry for each rule.

import { type Api, owned } from "../api/types";
import type { Tone } from "../ui/Badge";

export type Rates = Pick<
  Api["RuleRow"],
  "matched" | "delivered" | "dropped" | "rejected" | "step_seconds"
>;

/** From best to worst. `rejecting` is a live rule that makes dead letters. */
export const HEALTH = {
  live: { label: "Live", tone: "good" },
  paused: { label: "Paused", tone: "plain" },
  loading: { label: "Loading", tone: "busy" },
  catching_up: { label: "Catching up", tone: "busy" },
  rejecting: { label: "Rejecting", tone: "warn" },
  held: { label: "Held", tone: "bad" },
} satisfies Record<Api["State"] | "rejecting", { label: string; tone: Tone }>;

export type Health = keyof typeof HEALTH;

export interface LiveRule {
  /** `team/name`. */
  id: string;
  team: string;
  source: string;
  lanes: Api["LaneStatus"][];
  health: Health;
  rates: Rates;
  /** Of the lane that is furthest behind. */
  lag?: Api["Lag"];
}

const IDLE: Rates = { matched: 0, delivered: 0, dropped: 0, rejected: 0, step_seconds: 0 };
const ORDER = Object.keys(HEALTH);

export const severity = (health: Health) => ORDER.indexOf(health);

export function worst(all: Health[]): Health {
  return all.reduce((a, b) => (severity(b) > severity(a) ? b : a), "live");
}

export function sum<T>(items: T[], amount: (item: T) => number): number {
  return items.reduce((total, item) => total + amount(item), 0);
}

/** A rule that a report leaves out was idle then. */
export function meanRates(reports: Api["Top"][]): Map<string, Rates> {
  const means = new Map<string, Rates>();
  for (const row of reports.flatMap(({ rules }) => rules)) {
    const mean = means.get(row.rule) ?? { ...IDLE };
    for (const name of Object.keys(IDLE) as (keyof Rates)[])
      mean[name] += row[name] / reports.length;
    means.set(row.rule, mean);
  }
  return means;
}

export function meanOfSources(reports: Api["Top"][], figure: "read" | "undecodable") {
  const means = new Map<string, number>();
  for (const row of reports.flatMap(({ sources }) => sources))
    means.set(row.name, (means.get(row.name) ?? 0) + row[figure] / reports.length);
  return means;
}

export function liveRules(all: Api["LaneStatus"][], allRates: Map<string, Rates>): LiveRule[] {
  const rules = [...Map.groupBy(all, ({ rule }) => rule)].map(([id, lanes]): LiveRule => {
    const rates = allRates.get(id) ?? IDLE;
    const state = worst(lanes.map(({ state }) => state));
    const isRejecting = rates.rejected > 0 && state !== "paused";
    const lags = lanes.flatMap(({ lag }) => lag ?? []);
    return {
      id,
      team: owned(id).team,
      source: lanes[0]?.source ?? "",
      lanes,
      health: isRejecting ? worst([state, "rejecting"]) : state,
      rates,
      lag: lags.sort((a, b) => b.events - a.events)[0],
    };
  });
  return rules.sort(
    (a, b) => severity(b.health) - severity(a.health) || b.rates.matched - a.rates.matched,
  );
}
