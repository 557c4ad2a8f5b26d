// The lists of sources, destinations, teams and values.

import type { Api, Destination, Source } from "../api/types";
import { useGet } from "../api/useQuery";
import { teamOf } from "../editor/catalog";
import { kindOf } from "../editor/places";
import { HealthBadge, lagText } from "../flow/HealthBadge";
import { worst } from "../flow/live";
import { isLate } from "../flow/troubles";
import { count } from "../text/format";
import { Badge } from "../ui/Badge";
import { Failure } from "../ui/Notice";
import { ListPage } from "./ListPage";

/** There is none while it cannot be had: the last one may say "Live" of what no longer is. */
function useStatus() {
  const { data, error, reload } = useGet("/status", {}, { every: 5000 });
  return { status: error ? undefined : data, notice: <Failure error={error} onRetry={reload} /> };
}

/** The first few. */
function some(names: string[] = []): string {
  const rest = names.length - 5;
  return rest > 0
    ? `${names.slice(0, 5).join(", ")} and ${count(rest)} more`
    : names.join(", ") || "–";
}

const TEAMS = {
  title: "Teams",
  minor: true,
  kind: "wide",
  cell: ({ teams }: Source | Destination) => some(teams?.map(teamOf)),
} as const;

export function SourcesPage() {
  const { status, notice } = useStatus();
  const statusOf = ({ name }: Source) => status?.sources.find((each) => each.name === name);
  return (
    <ListPage
      kind="Source"
      notice={notice}
      about="A source is the Kafka topics that rules read."
      columns={[
        { title: "State", cell: (source) => <SourceState status={statusOf(source)} /> },
        { title: "Topics", minor: true, cell: ({ topics }) => some(topics) },
        TEAMS,
        {
          title: "Partitions",
          minor: true,
          kind: "number",
          cell: (source) => statusOf(source)?.partitions ?? "–",
        },
        { title: "Lag", kind: "number", cell: (source) => lagText(statusOf(source)?.lag) },
      ]}
    />
  );
}

function SourceState({ status }: { status?: Api["SourceStatus"] }) {
  if (!status) return null;
  if (!status.problem)
    return isLate(status.lag) ? <Badge tone="warn">Behind</Badge> : <Badge tone="good">Live</Badge>;
  return (
    <>
      <Badge tone="bad">Problem</Badge>
      <p class="reason">{status.problem}</p>
    </>
  );
}

export function DestinationsPage() {
  const { status, notice } = useStatus();
  const lanes = Map.groupBy(status?.lanes ?? [], ({ destination }) => destination);
  function state({ name }: Destination) {
    const running = lanes.get(name)?.filter(({ state }) => state !== "paused") ?? [];
    if (running.length === 0) return status && <Badge tone="plain">Idle</Badge>;
    return (
      <>
        <HealthBadge health={worst(running.map(({ state }) => state))} />
        {running[0]?.state === "held" && <p class="reason">{running[0].reason}</p>}
      </>
    );
  }
  return (
    <ListPage
      kind="Destination"
      notice={notice}
      about="A destination is where rules deliver to."
      columns={[
        { title: "State", cell: state },
        { title: "Kind", cell: kindOf },
        TEAMS,
        {
          title: "Rules",
          kind: "number",
          cell: ({ name }) => status && count(lanes.get(name)?.length ?? 0),
        },
      ]}
    />
  );
}

export function TeamsPage() {
  return (
    <ListPage
      kind="Team"
      about="A team owns rules, plugins and values."
      columns={[
        { title: "Editor groups", minor: true, cell: ({ groups }) => some(groups?.editor) },
        { title: "Viewer groups", kind: "wide", cell: ({ groups }) => some(groups?.viewer) },
        {
          title: "Links",
          kind: "actions",
          cell: ({ name }) => <a href={`#/flow/${name}`}>Its flow</a>,
        },
      ]}
    />
  );
}

export function ValuesPage() {
  return (
    <ListPage
      kind="Value"
      about="A value is a list, a schema or a key that many of a team’s steps share."
      columns={[
        {
          title: "Value",
          kind: "wide",
          cell: ({ value, secret }) =>
            secret ? (
              <Badge tone="plain">Secret</Badge>
            ) : (
              <code>{JSON.stringify(value).slice(0, 200)}</code>
            ),
        },
      ]}
    />
  );
}
