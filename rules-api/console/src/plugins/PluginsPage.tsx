import { PAGE } from "../api/resources";
import { type Api, referenceTo } from "../api/types";
import { useGet } from "../api/useQuery";
import { sum } from "../flow/live";
import { linkTo } from "../location";
import { useCaller } from "../session/caller";
import { count, size } from "../text/format";
import { Opener } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { type Column, Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { BUILTINS } from "./builtins";
import { UploadDialog } from "./UploadDialog";

type Plugin = Api["PluginView"];

const current = ({ versions, version }: Plugin) =>
  versions.find((each) => each.version === version);

const COLUMNS: Column<Plugin>[] = [
  {
    title: "Plugin",
    kind: "wide",
    cell: (plugin) => <a href={linkTo({ kind: "Plugin", ...plugin })}>{referenceTo(plugin)}</a>,
  },
  { title: "Version", kind: "number", cell: ({ version }) => version },
  {
    title: "Size",
    minor: true,
    kind: "number",
    cell: (plugin) => size(current(plugin)?.bytes ?? 0),
  },
  {
    title: "Rules",
    minor: true,
    kind: "number",
    cell: ({ versions }) => count(sum(versions, ({ rules }) => rules)),
  },
  { title: "Uploaded", minor: true, cell: (plugin) => <Time at={current(plugin)?.at ?? ""} /> },
];

export function PluginsPage() {
  const plugins = useGet("/plugins", { limit: PAGE });
  const upload = useCaller().editsAnyTeam && (
    <Opener label="Upload a plugin" look="primary">
      {(close) => <UploadDialog onClose={close} />}
    </Opener>
  );
  return (
    <Page title="Plugins" actions={upload}>
      <Card title="Uploaded" flush>
        <Loaded query={plugins}>
          {(rows) => (
            <Table
              label="Uploaded plugins"
              rows={rows}
              keyOf={referenceTo}
              columns={COLUMNS}
              empty={
                <Empty title="No plugins yet">
                  <code>databus plugin new</code> starts one in Rust, Python or JavaScript.
                </Empty>
              }
            />
          )}
        </Loaded>
      </Card>
      <Card title="Built in" flush>
        <Table
          label="Built-in plugins"
          rows={BUILTINS}
          keyOf={({ name }) => name}
          columns={[
            {
              title: "Plugin",
              cell: ({ name }) => <a href={`#/builtins/${name}`}>builtin/{name}</a>,
            },
            { title: "Does", kind: "wide", cell: ({ about }) => about },
          ]}
        />
      </Card>
    </Page>
  );
}
