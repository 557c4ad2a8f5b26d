import { api } from "../api/client";
import { type Api, type Owned, referenceTo } from "../api/types";
import { useAction } from "../api/useAction";
import { useGet } from "../api/useQuery";
import { DeleteButton } from "../resources/DeleteButton";
import { useCaller } from "../session/caller";
import { count, size } from "../text/format";
import { Badge } from "../ui/Badge";
import { type Closable, FormDialog, Opener } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { builtinOf } from "./builtins";
import { Logs } from "./Logs";
import { Trial } from "./Trial";
import { UploadDialog } from "./UploadDialog";

const PARENT = { label: "Plugins", href: "#/plugins" };

export function PluginPage({ plugin }: { plugin: Owned }) {
  const stored = useGet("/teams/{team}/plugins/{name}", plugin);
  const actions = useCaller().mayEdit(plugin.team) && stored.data && (
    <>
      <DeleteButton of={{ kind: "Plugin", ...plugin }} />
      <Opener label="Upload a version" look="primary">
        {(close) => <UploadDialog plugin={plugin} onClose={close} />}
      </Opener>
    </>
  );
  return (
    <Page title={referenceTo(plugin)} parent={PARENT} actions={actions}>
      <Loaded query={stored}>
        {(view) => (
          <>
            <Versions plugin={view} />
            <Trial
              key={view.version}
              team={view.team}
              plugins={[
                ...new Set(
                  [view, ...view.versions].map(({ version }) => `${view.name}@${version}`),
                ),
              ]}
            />
            <Logs team={view.team} plugins={[view.name]} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

export function BuiltinPage({ name }: { name: string }) {
  const plugin = `builtin/${name}`;
  const builtin = builtinOf(plugin);
  return (
    <Page title={plugin} parent={PARENT} note={<span class="muted">{builtin?.about}</span>}>
      {builtin ? (
        <Trial plugins={[plugin]} example={builtin.example} />
      ) : (
        <Empty title="There is no such plugin" />
      )}
    </Page>
  );
}

function Versions({ plugin }: { plugin: Api["PluginView"] }) {
  const mayEdit = useCaller().mayEdit(plugin.team);
  const remove = ({ version, rules }: Api["PluginVersion"]) =>
    mayEdit &&
    rules === 0 &&
    version !== plugin.version && (
      <Opener label="Delete" look="quiet">
        {(close) => (
          <DeleteVersion team={plugin.team} name={plugin.name} version={version} onClose={close} />
        )}
      </Opener>
    );
  return (
    <Card title="Versions" flush>
      <Table
        label="Versions"
        rows={plugin.versions.toSorted((a, b) => b.version - a.version)}
        keyOf={({ version }) => version}
        step={10}
        columns={[
          {
            title: "Version",
            cell: ({ version }) => (
              <span class="row">
                {version} {version === plugin.version && <Badge tone="good">Current</Badge>}
              </span>
            ),
          },
          {
            title: "Digest",
            minor: true,
            kind: "wide",
            cell: ({ digest }) => <code title={digest}>{digest.slice(0, 12)}</code>,
          },
          { title: "Size", minor: true, kind: "number", cell: ({ bytes }) => size(bytes) },
          { title: "Rules", kind: "number", cell: ({ rules }) => count(rules) },
          { title: "By", minor: true, cell: ({ author }) => author },
          { title: "Uploaded", minor: true, cell: ({ at }) => <Time at={at} /> },
          { title: "Actions", kind: "actions", cell: remove },
        ]}
      />
    </Card>
  );
}

function DeleteVersion({ onClose, ...version }: Owned & { version: number } & Closable) {
  const action = useAction(() => api.delete("/teams/{team}/plugins/{name}", version).then(onClose));
  return (
    <FormDialog
      title={`Delete version ${version.version}?`}
      verb="Delete"
      danger
      {...{ action, onClose }}
    >
      <p>No rule runs it now. One that did can then no longer be rolled back to it.</p>
    </FormDialog>
  );
}
