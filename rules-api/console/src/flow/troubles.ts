// What is wrong and why, with the rules that share a cause under one entry.

import type { Api } from "../api/types";
import { linkTo } from "../location";
import { count, duration, rate, relative } from "../text/format";
import { patternOf } from "../text/pattern";
import type { Tone } from "../ui/Badge";
import type { Live } from "./useLive";

export interface Trouble {
  /** Stays while the figures in the title change. */
  id: string;
  tone: Tone;
  title: string;
  why?: string | null;
  /** Its cause is in this rule's newest dead letter. */
  rejectedBy?: string;
  rules: string[];
  /** Where to look, if not at a rule. */
  link?: { label: string; href: string };
}

type Lane = Api["LaneStatus"];

/** A lane that is less behind than this, in seconds, is only busy. */
const NOTABLE_LAG = 30;
const NOTABLE_RETENTION = 6 * 3600;
/** In milliseconds. */
const NOTABLE_GAP_AGE = 24 * 3600 * 1000;

export const isLate = (lag?: Api["Lag"] | null) => (lag?.seconds ?? 0) >= NOTABLE_LAG;

/** The most pressing first. */
export function troublesOf({ status, rules, undecodable }: Live): Trouble[] {
  if (status.routers.length === 0) {
    const why = "Nothing is delivered until one starts, with “databus router” or “databus serve”.";
    return [{ id: "routers", tone: "bad", title: "No router is running", why, rules: [] }];
  }
  const ofSources = new Set(status.sources.map(({ problem }) => problem));
  const held = status.lanes.filter(
    ({ state, reason }) => state === "held" && !(reason && ofSources.has(reason)),
  );
  const late = status.lanes.filter(({ state, lag }) => state === "catching_up" && isLate(lag));
  return [
    ...status.sources.flatMap((source) => sourceTrouble(source, status.lanes)),
    ...expiring(status.lanes),
    ...byCause(held, "bad", "held"),
    ...gaps(status.gaps),
    ...status.sources.flatMap((source) => lateSource(source, status.lanes)),
    ...status.sources.flatMap(({ name }) => undecodableEvents(name, undecodable.get(name))),
    ...rules
      .filter(({ rates }) => rates.rejected > 0)
      .map(
        ({ id, rates }): Trouble => ({
          id: `rejecting ${id}`,
          tone: "warn",
          title: `Dead letters at ${rate(rates.rejected)}`,
          rejectedBy: id,
          rules: [id],
        }),
      ),
    ...byCause(late, "warn", "behind"),
    ...status.replays
      .filter(({ held }) => held)
      .map(
        ({ id, team, rule, held }): Trouble => ({
          id: `replay ${id}`,
          tone: "warn",
          title: `Replay ${id} is not moving`,
          why: held,
          rules: [`${team}/${rule}`],
        }),
      ),
  ];
}

const rulesOf = (lanes: Lane[]) => [...new Set(lanes.map(({ rule }) => rule))];

function sourceTrouble({ name, problem }: Api["SourceStatus"], lanes: Lane[]): Trouble[] {
  if (!problem) return [];
  const rules = rulesOf(lanes.filter(({ source }) => source === name));
  return [
    {
      id: `source ${name}`,
      tone: "bad",
      title: `Source ${name} has a problem`,
      why: problem,
      rules,
    },
  ];
}

/** Its lanes stay live, since they keep up with its reader. */
function lateSource({ name, lag, problem }: Api["SourceStatus"], lanes: Lane[]): Trouble[] {
  if (problem || !lag || !isLate(lag)) return [];
  return [
    {
      id: `late ${name}`,
      tone: "warn",
      title: `Source ${name} is ${duration(lag.seconds)} behind`,
      why: `The routers have ${count(lag.events, "event")} yet to route.`,
      rules: rulesOf(lanes.filter(({ source, state }) => source === name && state === "live")),
    },
  ];
}

function undecodableEvents(name: string, perSecond = 0): Trouble[] {
  if (perSecond === 0) return [];
  return [
    {
      id: `undecodable ${name}`,
      tone: "warn",
      title: `Undecodable events at ${rate(perSecond)}`,
      why: "No rule gets them. They are the source’s dead letters.",
      rules: [],
      link: { label: name, href: linkTo({ kind: "Source", name }, "dead-letters") },
    },
  ];
}

function byCause(lanes: Lane[], tone: Tone, state: string): Trouble[] {
  const groups = Map.groupBy(
    lanes,
    ({ destination, reason }) => `${state} ${destination} ${patternOf(reason ?? "")}`,
  );
  const troubles = [...groups].map(([id, group]): Trouble => {
    const rules = rulesOf(group);
    const title = `${count(rules.length, "rule")} ${state} on the way to ${group[0]?.destination}`;
    return { id, tone, title, why: group[0]?.reason, rules };
  });
  return troubles.sort((a, b) => b.rules.length - a.rules.length);
}

function expiring(lanes: Lane[]): Trouble[] {
  const left = ({ lag }: Lane) => (lag?.events ? (lag.retention_seconds ?? Infinity) : Infinity);
  const atRisk = lanes.filter(
    (lane) => (lane.state !== "live" || isLate(lane.lag)) && left(lane) < NOTABLE_RETENTION,
  );
  const [first] = atRisk.sort((a, b) => left(a) - left(b));
  if (!first) return [];
  const title = `Kafka deletes waiting events in ${duration(left(first))}`;
  const why =
    "They are lost to these rules, unless the rules catch up or the topic keeps them longer.";
  return [{ id: "retention", tone: "bad", title, why, rules: rulesOf(atRisk) }];
}

function gaps(all: Api["GapStatus"][]): Trouble[] {
  const recent = all.filter(({ at }) => Date.now() - Date.parse(at) < NOTABLE_GAP_AGE);
  return recent.map(({ source, topic, partition, from, to, rules, at }) => ({
    id: `gap ${topic} ${partition} ${from} ${rules}`,
    tone: "bad",
    title: `Events of ${source} were lost ${relative(new Date(at))}`,
    why: `Kafka deleted offsets ${from} to ${to} of ${topic}[${partition}] before they were routed.`,
    rules: rules ?? [],
  }));
}
