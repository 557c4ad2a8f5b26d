// The rules that use a source or a destination, and what is wrong with them.

import type { DocumentKey } from "../api/resources";
import type { Api } from "../api/types";
import { TroubleList } from "../flow/TroubleList";
import { troublesOf } from "../flow/troubles";
import { type Live, useLive } from "../flow/useLive";
import { RuleTable } from "../rules/RuleTable";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";

export function Usage({ of }: { of: DocumentKey }) {
  return (
    <Loaded query={useLive()}>
      {(all) => {
        const live = narrowed(all, of);
        return (
          <>
            <TroubleList troubles={troublesOf(live)} />
            <Card title="Its rules" flush>
              <RuleTable rules={live.rules} empty="No rule uses it" />
            </Card>
          </>
        );
      }}
    </Loaded>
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
