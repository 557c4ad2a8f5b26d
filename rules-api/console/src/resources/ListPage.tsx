import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type DocumentKind, keyOf, listResources } from "../api/resources";
import { type OfKind, type Resource, referenceTo } from "../api/types";
import { useQuery } from "../api/useQuery";
import { Filter } from "../forms/fields";
import { linkTo } from "../location";
import { useCaller } from "../session/caller";
import { Opener } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { type Column, Table } from "../ui/Table";
import { DocumentDialog } from "./DocumentDialog";

interface Props<K extends DocumentKind> {
  kind: K;
  /** What one is, for someone who has none. */
  about: string;
  /** After the name. */
  columns: Column<OfKind<K>>[];
  /** Above the list. */
  notice?: ComponentChildren;
}

const nameOf = (resource: Resource) => referenceTo(keyOf(resource));

export function ListPage<K extends DocumentKind>({ kind, about, columns, notice }: Props<K>) {
  const list = useQuery([kind], (signal) => listResources(kind, signal));
  const [search, setSearch] = useState("");
  const caller = useCaller();
  const noun = kind.toLowerCase();
  const name = {
    title: "Name",
    cell: (row: Resource) => <a href={linkTo(keyOf(row))}>{nameOf(row)}</a>,
  };
  const actions = (
    <>
      <Filter label={`Find a ${noun}`} value={search} onChange={setSearch} />
      {(kind === "Value" ? caller.editsAnyTeam : caller.operator) && (
        <Opener label={`New ${noun}`} look="primary">
          {(close) => <DocumentDialog kind={kind} onClose={close} />}
        </Opener>
      )}
    </>
  );
  return (
    <Page title={`${kind}s`} actions={actions}>
      {!list.error && notice}
      <Loaded query={list}>
        {(all) => (
          <div class="card card-flush">
            <Table<OfKind<K>>
              label={`${kind}s`}
              rows={all.filter((row) => nameOf(row).includes(search.trim().toLowerCase()))}
              keyOf={nameOf}
              columns={[name, ...columns]}
              empty={
                all.length > 0 ? (
                  <Empty title={`No ${noun} has that in its name`} />
                ) : (
                  <Empty title={`No ${noun}s yet`}>{about}</Empty>
                )
              }
            />
          </div>
        )}
      </Loaded>
    </Page>
  );
}
