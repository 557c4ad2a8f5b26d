import { useMemo } from "preact/hooks";
import { NewRuleLink } from "../rules/NewRuleLink";
import { useCaller } from "../session/caller";
import { count, rate } from "../text/format";
import { Badge } from "../ui/Badge";
import { Empty, Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { Stats } from "../ui/Stats";
import { FlowGraph } from "./FlowGraph";
import { graphOf } from "./graph";
import { type Rates, sum } from "./live";
import { TroubleList } from "./TroubleList";
import { troublesOf } from "./troubles";
import { type Live, useLive } from "./useLive";

export function FlowPage({ team }: { team?: string }) {
  const live = useLive({ team });
  const parent = team ? { label: "Flow", href: "#/" } : undefined;
  return (
    <Page title={team ?? "Flow"} parent={parent} actions={<NewRuleLink />}>
      <Loaded query={live}>{(data) => <Flow live={data} team={team} />}</Loaded>
    </Page>
  );
}

function Flow({ live, team }: { live: Live; team?: string }) {
  const { operator } = useCaller();
  const [troubles, graph] = useMemo(
    () => [troublesOf(live), graphOf(live, team)] as const,
    [live, team],
  );
  const total = (name: keyof Rates) => sum(live.rules, ({ rates }) => rates[name]);
  const letters =
    total("rejected") + sum(live.status.sources, ({ name }) => live.undecodable.get(name) ?? 0);
  const held = live.rules.filter(({ health }) => health === "held").length;
  return (
    <>
      <TroubleList troubles={troubles} />
      <Stats
        stats={[
          ...(operator
            ? [{ label: "Read", value: rate(sum([...live.read.values()], Number)) }]
            : []),
          { label: "Matched", value: rate(total("matched")) },
          { label: "Delivered", value: rate(total("delivered")) },
          {
            label: "Dead letters",
            value: rate(letters),
            tone: letters > 0 ? "warn" : undefined,
          },
          { label: "Rules", value: count(live.rules.length) },
          { label: "Held", value: count(held), tone: held > 0 ? "bad" : undefined },
        ]}
      />
      <Card
        title="Routes"
        note={live.unrated > 0 && `Rates leave out the ${count(live.unrated)} least busy rules`}
        actions={
          troubles.length === 0 &&
          live.rules.length > 0 && <Badge tone="good">Nothing is wrong</Badge>
        }
      >
        {live.rules.length > 0 ? (
          <FlowGraph graph={graph} />
        ) : (
          <Empty title="No rules yet">
            A rule sends some of a <a href="#/sources">source</a>’s events to a{" "}
            <a href="#/destinations">destination</a>.
          </Empty>
        )}
      </Card>
    </>
  );
}
