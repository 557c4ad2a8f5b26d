import { api } from "../api/client";
import type { Api, Rule } from "../api/types";
import { useQuery } from "../api/useQuery";
import { StepTable, timeText } from "../events/PreviewView";
import { HealthBadge, lagText } from "../flow/HealthBadge";
import type { Rates } from "../flow/live";
import { TroubleList } from "../flow/TroubleList";
import { troublesOf } from "../flow/troubles";
import type { Live } from "../flow/useLive";
import { linkTo } from "../location";
import { Definition } from "../resources/Definition";
import { count, duration, figure, percent, rate } from "../text/format";
import { Chart, type Series } from "../ui/Chart";
import { IconButton } from "../ui/Icon";
import { Empty, Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { type Column, Table } from "../ui/Table";
import type { Moment } from "./useTimeline";

const RATES: Series<Moment>[] = [
  { label: "Delivered", tone: "good", value: ({ delivered }) => delivered },
  { label: "Matched", tone: "busy", value: ({ matched }) => matched },
  { label: "Rejected", tone: "warn", value: ({ rejected }) => rejected },
  { label: "Dropped", tone: "plain", value: ({ dropped }) => dropped },
];

const LAG: Series<Moment>[] = [{ label: "Events waiting", tone: "busy", value: ({ lag }) => lag }];

const LANES: Column<Api["LaneStatus"]>[] = [
  {
    title: "Destination",
    cell: ({ destination: name }) => <a href={linkTo({ kind: "Destination", name })}>{name}</a>,
  },
  {
    title: "State",
    kind: "wide",
    cell: ({ state, reason }) => (
      <>
        <HealthBadge health={state} />
        {reason && <p class="reason">{reason}</p>}
      </>
    ),
  },
  { title: "Lag", kind: "number", cell: ({ lag }) => lagText(lag) },
  {
    title: "Expires in",
    minor: true,
    kind: "number",
    cell: ({ lag }) =>
      lag?.events && lag.retention_seconds != null ? duration(lag.retention_seconds) : "–",
  },
];

export function Overview({ rule, live, timeline }: { rule: Rule; live: Live; timeline: Moment[] }) {
  return (
    <>
      <TroubleList troubles={troublesOf(live)} />
      <div class="columns">
        <Card title="Rate">
          <Chart
            label="Events a second, over time"
            points={timeline}
            series={RATES}
            format={rate}
          />
        </Card>
        <Card title="Lag">
          <Chart label="Events waiting, over time" points={timeline} series={LAG} format={figure} />
        </Card>
        <div class="stack">
          <Card title="Lanes" flush>
            <Table
              label="Lanes"
              rows={live.status.lanes}
              keyOf={({ destination }) => destination}
              columns={LANES}
            />
          </Card>
          {rule.steps?.length ? <StepFigures rule={rule} rates={live.rules[0]?.rates} /> : null}
        </div>
        <Definition resource={rule} />
      </div>
    </>
  );
}

function stepLoad({ matched, step_seconds }: Rates): string {
  if (matched === 0) return "Idle on the routers";
  const time = timeText((step_seconds / matched) * 1e6);
  return `On the routers: ${time} an event, ${percent(step_seconds)} of a core`;
}

function StepFigures({ rule, rates }: { rule: Rule; rates?: Rates }) {
  const stored = { team: rule.team, name: rule.name, body: [] };
  const preview = useQuery([rule], (signal) =>
    api.post("/teams/{team}/rules/{name}/preview", stored, signal),
  );
  return (
    <Card
      title="Steps"
      note={rates && stepLoad(rates)}
      actions={<IconButton icon="reload" label="Run again" onClick={preview.reload} />}
      flush
    >
      <Loaded query={preview}>
        {({ steps, matched, sampled }) => (
          <>
            <h3 class="entry eyebrow">A dry run on the latest {count(sampled, "event")}</h3>
            {matched > 0 ? <StepTable steps={steps} /> : <Empty title="None of them matches" />}
          </>
        )}
      </Loaded>
    </Card>
  );
}
