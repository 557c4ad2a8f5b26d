// The rules of a team, a source or a destination, and what is wrong with them.

import type { DocumentKey } from "../api/resources";
import type { Api } from "../api/types";
import { TroubleList } from "../flow/TroubleList";
import { isLate, troublesOf } from "../flow/troubles";
import { type Live, useLive } from "../flow/useLive";
import { RuleTable } from "../rules/RuleTable";
import { useCaller } from "../session/caller";
import { count, duration, rate } from "../text/format";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { Stats } from "../ui/Stats";

export function Usage({ of }: { of: DocumentKey }) {
  const team = of.kind === "Team" ? of.name : undefined;
  const flow = team && <a href={`#/flow/${team}`}>Its flow</a>;
  return (
    <Loaded query={useLive({ team })}>
      {(all) => {
        const live = team ? all : narrowed(all, of);
        return (
          <>
            <TroubleList troubles={troublesOf(live)} />
            {of.kind === "Source" && <SourceStats live={live} />}
            <Card title="Its rules" actions={flow} flush>
              <RuleTable
                rules={live.rules}
                empty={team ? "It has no rules yet" : "No rule uses it"}
              />
            </Card>
          </>
        );
      }}
    </Loaded>
  );
}

function SourceStats({ live }: { live: Live }) {
  const { operator } = useCaller();
  const [source] = live.status.sources;
  if (!source) return null;
  const { name, partitions, lag } = source;
  const rates = [
    { label: "Read", value: rate(live.read.get(name) ?? 0) },
    { label: "Undecodable", value: rate(live.undecodable.get(name) ?? 0) },
  ];
  return (
    <Stats
      stats={[
        ...(operator ? rates : []),
        { label: "Partitions", value: partitions == null ? "–" : count(partitions) },
        { label: "Events waiting", value: lag ? count(lag.events) : "–" },
        {
          label: "Lag",
          value: lag ? duration(lag.seconds) : "–",
          tone: isLate(lag) ? "warn" : undefined,
        },
      ]}
    />
  );
}

function narrowed(live: Live, { kind, name }: DocumentKey): Live {
  const uses = (lane: Api["LaneStatus"]) =>
    (kind === "Source" ? lane.source : lane.destination) === name;
  const lanes = live.status.lanes.filter(uses);
  const read = new Set(kind === "Source" ? [name] : lanes.map(({ source }) => source));
  const sources = live.status.sources.filter((source) => read.has(source.name));
  const gaps = live.status.gaps.filter(({ source }) => read.has(source));
  const status = { ...live.status, lanes, sources, gaps, replays: [] };
  return { ...live, status, rules: live.rules.filter((rule) => rule.lanes.some(uses)) };
}
