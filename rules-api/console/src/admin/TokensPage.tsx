import { useState } from "preact/hooks";
import { api } from "../api/client";
import { listResources, PAGE } from "../api/resources";
import type { Api } from "../api/types";
import { useAction } from "../api/useAction";
import { useGet, useQuery } from "../api/useQuery";
import { SelectField } from "../forms/fields";
import { useCaller } from "../session/caller";
import { words } from "../text/format";
import { type Closable, FormDialog, Opener } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { type Column, Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { NewTokenDialog } from "./NewTokenDialog";

type Token = Api["Token"];

const COLUMNS: Column<Token>[] = [
  { title: "Id", cell: ({ id }) => <code>{id}</code> },
  { title: "Name", kind: "wide", cell: ({ name }) => name ?? "–" },
  {
    title: "Role",
    cell: ({ role, source }) => (source ? `${words(role)} to ${source}` : words(role)),
  },
  { title: "By", minor: true, cell: ({ author }) => author },
  { title: "Made", minor: true, cell: ({ created_at }) => <Time at={created_at} /> },
  { title: "Expires", minor: true, cell: ({ expires_at }) => <Time at={expires_at} /> },
  {
    title: "Actions",
    kind: "actions",
    cell: (token) => (
      <Opener label="Revoke" look="quiet">
        {(close) => <RevokeDialog token={token} onClose={close} />}
      </Opener>
    ),
  },
];

export function TokensPage() {
  const { mayEdit, operator } = useCaller();
  const teams = useQuery(["teams"], (signal) => listResources("Team", signal));
  const names = teams.data?.map(({ name }) => name).filter(mayEdit) ?? [];
  const [chosen, setChosen] = useState<string>();
  const team = chosen ?? names[0];
  const actions = team && (
    <>
      <div class="inline">
        <SelectField label="Team" options={names} value={team} onChange={setChosen} />
      </div>
      {operator && (
        <Opener label="New token" look="primary">
          {(close) => <NewTokenDialog team={team} onClose={close} />}
        </Opener>
      )}
    </>
  );
  return (
    <Page title="Tokens" actions={actions}>
      <Loaded query={teams}>
        {() => (
          <div class="card card-flush">
            {team ? (
              <Tokens team={team} />
            ) : (
              <Empty title="No tokens">
                A token belongs to a team, and there is none that you may edit.
              </Empty>
            )}
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function Tokens({ team }: { team: string }) {
  const empty = (
    <Empty title="No tokens yet">A token lets a person or a program work in one team.</Empty>
  );
  return (
    <Loaded query={useGet("/teams/{team}/tokens", { team, limit: PAGE })}>
      {(rows) => (
        <Table label="Tokens" rows={rows} keyOf={({ id }) => id} columns={COLUMNS} empty={empty} />
      )}
    </Loaded>
  );
}

function RevokeDialog({ token: { team, id, name }, onClose }: { token: Token } & Closable) {
  const action = useAction(() =>
    api.delete("/teams/{team}/tokens/{id}", { team, id }).then(onClose),
  );
  return (
    <FormDialog title={`Revoke ${name ?? id}?`} verb="Revoke" danger {...{ action, onClose }}>
      <p>It stops working at once, on every server.</p>
    </FormDialog>
  );
}
