import { api } from "../api/client";
import type { Api, Rule } from "../api/types";
import { useQuery } from "../api/useQuery";
import { INTERVAL } from "../flow/useLive";
import { linkToRule } from "../location";
import { clock } from "../text/format";
import { Badge, type Tone } from "../ui/Badge";
import { Empty, Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { type Column, Table } from "../ui/Table";

type Line = Api["PluginLog"];

const TONES: Record<string, Tone> = { error: "bad", warn: "warn" };

const COLUMNS: Column<Line>[] = [
  {
    title: "Time",
    cell: ({ at }) => (
      <time dateTime={at} title={new Date(at).toLocaleString()}>
        {clock(at)}
      </time>
    ),
  },
  {
    title: "Level",
    minor: true,
    cell: ({ level }) => <Badge tone={TONES[level] ?? "plain"}>{level}</Badge>,
  },
  {
    title: "Rule",
    minor: true,
    cell: ({ team, rule }) => <a href={linkToRule(`${team}/${rule}`)}>{rule}</a>,
  },
  { title: "Plugin", minor: true, cell: ({ plugin }) => plugin },
  { title: "Message", kind: "wide", cell: ({ message }) => <code>{message}</code> },
];

export function RuleLogs({ rule }: { rule: Rule }) {
  const plugins = new Set(rule.steps?.map(({ plugin }) => plugin.replace(/@\d+$/, "")));
  return <Logs team={rule.team} plugins={[...plugins]} rule={rule.name} />;
}

/** What these plugins logged, newest first: for one rule, or for all. */
export function Logs({ team, plugins, rule }: { team: string; plugins: string[]; rule?: string }) {
  async function load(signal: AbortSignal) {
    const each = plugins.map((name) =>
      api.get("/teams/{team}/plugins/{name}/logs", { team, name }, signal),
    );
    const lines = (await Promise.all(each)).flat().filter((line) => !rule || line.rule === rule);
    return lines.reverse().sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
  }
  const about =
    plugins.length > 0
      ? "What plugins log appears here, and so do their crashes."
      : "The rule has no steps.";
  return (
    <Card title="Plugin log" flush>
      <Loaded query={useQuery([team, plugins, rule], load, { every: INTERVAL })}>
        {(lines) => (
          <Table
            label="Plugin log"
            rows={lines}
            keyOf={({ at, rule, message }) => `${at} ${rule} ${message}`}
            columns={COLUMNS}
            step={50}
            empty={<Empty title="Nothing is logged">{about}</Empty>}
          />
        )}
      </Loaded>
    </Card>
  );
}
