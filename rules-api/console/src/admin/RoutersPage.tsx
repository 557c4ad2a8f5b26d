import { useGet } from "../api/useQuery";
import { INTERVAL } from "../flow/useLive";
import { count } from "../text/format";
import { Badge } from "../ui/Badge";
import { Empty, Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Table } from "../ui/Table";

export function RoutersPage() {
  return (
    <Page title="Routers">
      <Loaded query={useGet("/status", {}, { every: INTERVAL })}>
        {({ routers, revision: newest }) => (
          <div class="card card-flush">
            <Table
              label="Routers"
              rows={routers}
              keyOf={({ name }) => name}
              empty={
                <Empty title="No router is running">
                  Start one with <code>databus router</code> or <code>databus serve</code>.
                </Empty>
              }
              columns={[
                { title: "Router", kind: "wide", cell: ({ name }) => name },
                {
                  title: "State",
                  cell: ({ revision }) =>
                    revision < newest ? (
                      <Badge tone="busy">Loading {newest}</Badge>
                    ) : (
                      <Badge tone="good">Up to date</Badge>
                    ),
                },
                {
                  title: "Revision",
                  minor: true,
                  kind: "number",
                  cell: ({ revision }) => revision,
                },
                {
                  title: "Partitions",
                  kind: "number",
                  cell: ({ partitions }) => count(partitions),
                },
              ]}
            />
          </div>
        )}
      </Loaded>
    </Page>
  );
}
