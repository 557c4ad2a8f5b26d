// Folds any number of rules into a graph that fits on a screen: sources, rules or teams, destinations.

import { linkTo, linkToRule } from "../location";
import { count, rate } from "../text/format";
import { HEALTH, type Health, type LiveRule, severity, sum, worst } from "./live";
import type { Live } from "./useLive";

export interface Node {
  title: string;
  detail: string;
  rate?: string;
  health: Health;
  href: string;
}

/** Between places in two neighbouring columns. */
export interface Edge {
  from: number;
  to: number;
  rate: number;
  health: Health;
}

export interface Graph {
  sources: Node[];
  middle: Node[];
  destinations: Node[];
  incoming: Edge[];
  outgoing: Edge[];
  byTeam: boolean;
}

/** One lane, or all of a rule, as it passes through a column. */
interface Strand {
  rule: LiveRule;
  /** Of its node in that column. */
  name: string;
  rate: number;
  health: Health;
}

interface Group {
  /** Of each node that it stands for. The last group of a full column stands for many. */
  names: string[];
  strands: Strand[];
}

const MAX_NODES = 10;

export function graphOf({ status, rules, read }: Live, team?: string): Graph {
  const teams = new Set(rules.map(({ team }) => team));
  const byTeam = rules.length > MAX_NODES && teams.size > 1;
  const whole = (rule: LiveRule, name: string, health = rule.health) => ({
    rule,
    name,
    health,
    rate: rule.rates.matched,
  });
  const failing = new Set(status.sources.filter(({ problem }) => problem).map(({ name }) => name));

  const reading = rules.map((rule) =>
    whole(rule, rule.source, failing.has(rule.source) ? "held" : "live"),
  );
  const sources = grouped(
    reading,
    status.sources.map(({ name }) => name),
  );
  const middle = grouped(rules.map((rule) => whole(rule, byTeam ? rule.team : rule.id)));

  const places = new Map(
    middle.flatMap(({ strands }, place) => strands.map(({ rule }) => [rule, place] as const)),
  );

  // Each stands level with its rules, so that few edges cross.
  const level = ({ strands }: Group) =>
    sum(strands, ({ rule }) => places.get(rule) ?? 0) / strands.length;
  const destinations = grouped(rules.flatMap(lanesOf)).sort((a, b) => level(a) - level(b));

  return {
    byTeam,
    sources: sources.map((group) => ({
      ...nodeOf(group, "source", "#/sources", (name) => linkTo({ kind: "Source", name })),
      rate: group.names.some((name) => read.has(name))
        ? rate(sum(group.names, (name) => read.get(name) ?? 0))
        : undefined,
      ...(group.names.some((name) => failing.has(name)) && {
        health: "held",
        detail: "Has a problem",
      }),
    })),
    middle: middle.map((group) =>
      byTeam
        ? nodeOf(group, "team", "#/rules", (name) => `#/flow/${name}`)
        : ruleNode(group, team ? `#/rules/${team}` : "#/rules"),
    ),
    destinations: destinations.map((group) =>
      nodeOf(group, "destination", "#/destinations", (name) =>
        linkTo({ kind: "Destination", name }),
      ),
    ),
    incoming: edges(sources, places),
    outgoing: edges(destinations, places).map((edge) => ({
      ...edge,
      from: edge.to,
      to: edge.from,
    })),
  };
}

/** Routers count a rule's deliveries as a whole, so its moving lanes get equal shares. */
function lanesOf(rule: LiveRule): Strand[] {
  const moving = rule.lanes.filter(({ state }) => state !== "held");
  return rule.lanes.map((lane) => ({
    rule,
    name: lane.destination,
    health: lane.state,
    rate: moving.includes(lane) ? rule.rates.delivered / moving.length : 0,
  }));
}

/** The worst and the busiest get a node each, in the order of their names so that none jumps about. */
function grouped(strands: Strand[], unused: string[] = []): Group[] {
  const byName = Map.groupBy(strands, ({ name }) => name);
  const all = [...new Set([...byName.keys(), ...unused])].map((name) => {
    const strands = byName.get(name) ?? [];
    return {
      name,
      strands,
      severity: severity(healthOf(strands)),
      magnitude: Math.floor(Math.log2(1 + rateOf(strands))),
    };
  });
  const byAlphabet = (a: { name: string }, b: { name: string }) => (a.name < b.name ? -1 : 1);
  all.sort((a, b) => b.severity - a.severity || b.magnitude - a.magnitude || byAlphabet(a, b));
  const rest = all.length > MAX_NODES ? all.splice(MAX_NODES - 1) : [];
  const groups = all.sort(byAlphabet).map(({ name, strands }) => ({ names: [name], strands }));
  if (rest.length === 0) return groups;
  return [
    ...groups,
    { names: rest.map(({ name }) => name), strands: rest.flatMap(({ strands }) => strands) },
  ];
}

const healthOf = (strands: Strand[]) => worst(strands.map(({ health }) => health));
const rateOf = (strands: Strand[]) => sum(strands, ({ rate }) => rate);

function nodeOf(
  { names, strands }: Group,
  noun: string,
  list: string,
  link: (name: string) => string,
): Node {
  const [name = "", health] = [names[0], healthOf(strands)];
  const rulesIn = (some: Strand[]) => new Set(some.map(({ rule }) => rule)).size;
  const affected = rulesIn(strands.filter((strand) => strand.health === health));
  const state =
    health === "live" ? "" : `, ${count(affected)} ${HEALTH[health].label.toLowerCase()}`;
  return {
    title: names.length > 1 ? count(names.length, `more ${noun}`) : name,
    href: names.length > 1 ? list : link(name),
    detail: count(rulesIn(strands), "rule") + state,
    rate: rate(rateOf(strands)),
    health,
  };
}

function ruleNode(group: Group, list: string): Node {
  const node = nodeOf(group, "rule", list, linkToRule);
  if (group.names.length > 1) return node;
  const steps = group.strands[0]?.rule.lanes[0]?.plugins ?? [];
  const detail = [HEALTH[node.health].label, steps.join(" → ")].filter(Boolean).join(" · ");
  return { ...node, detail };
}

/** From each group of an outer column to the places of its rules in the middle. */
function edges(outer: Group[], places: Map<LiveRule, number>): Edge[] {
  return outer.flatMap(({ strands }, from) =>
    [...Map.groupBy(strands, ({ rule }) => places.get(rule) ?? 0)].map(([to, bundle]) => ({
      from,
      to,
      rate: rateOf(bundle),
      health: healthOf(bundle),
    })),
  );
}
