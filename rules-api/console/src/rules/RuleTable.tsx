import { HealthBadge, lagText } from "../flow/HealthBadge";
import { type LiveRule, type Rates, severity } from "../flow/live";
import { linkToRule } from "../location";
import { rate, words } from "../text/format";
import { Empty } from "../ui/Loaded";
import { type Column, Table } from "../ui/Table";

export const routeOf = ({ source, lanes }: LiveRule) =>
  `${source} → ${lanes.map(({ destination }) => destination).join(", ")}`;

const rateColumn = (name: keyof Rates): Column<LiveRule> => ({
  title: words(name),
  kind: "number",
  minor: name !== "delivered",
  cell: ({ rates }) => <span class={rates[name] ? undefined : "muted"}>{rate(rates[name])}</span>,
});

const COLUMNS: Column<LiveRule>[] = [
  { title: "Rule", cell: ({ id }) => <a href={linkToRule(id)}>{id}</a> },
  { title: "State", cell: ({ health }) => <HealthBadge health={health} /> },
  { title: "Route", kind: "wide", minor: true, cell: routeOf },
  ...(["matched", "delivered", "dropped", "rejected"] as const).map(rateColumn),
  { title: "Lag", kind: "number", minor: true, cell: ({ lag }) => lagText(lag) },
];

/** The worst come first, and the others stay in place as their rates change. */
export function RuleTable({ rules, empty }: { rules: LiveRule[]; empty: string }) {
  const rows = rules.toSorted(
    (a, b) => severity(b.health) - severity(a.health) || (a.id < b.id ? -1 : 1),
  );
  return (
    <Table
      label="Rules"
      rows={rows}
      keyOf={({ id }) => id}
      columns={COLUMNS}
      empty={<Empty title={empty} />}
    />
  );
}
