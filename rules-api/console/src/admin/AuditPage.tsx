import { useState } from "preact/hooks";
import { PAGE } from "../api/resources";
import type { Api } from "../api/types";
import { useGet } from "../api/useQuery";
import { Filter } from "../forms/fields";
import { count, words } from "../text/format";
import { Empty, Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { type Column, More, Table } from "../ui/Table";
import { Time } from "../ui/Time";

const STEP = 100;

const COLUMNS: Column<Api["AuditEntry"]>[] = [
  { title: "When", cell: ({ at }) => <Time at={at} /> },
  { title: "Who", minor: true, cell: ({ author }) => author },
  { title: "Action", cell: ({ action }) => words(action) },
  { title: "Subject", kind: "wide", cell: ({ subject }) => subject },
  { title: "Revision", minor: true, kind: "number", cell: ({ revision }) => revision ?? "–" },
];

export function AuditPage() {
  const [limit, setLimit] = useState(STEP);
  const [search, setSearch] = useState("");
  const audit = useGet("/audit", { limit }, { settle: 0 });
  const fits = ({ author, action, subject }: Api["AuditEntry"]) =>
    `${author} ${words(action)} ${subject}`.toLowerCase().includes(search.trim().toLowerCase());
  return (
    <Page
      title="Audit log"
      actions={<Filter label="Find in these entries" value={search} onChange={setSearch} />}
    >
      <Loaded query={audit}>
        {(entries) => (
          <div class="card card-flush">
            <Table
              label="Audit log"
              rows={entries.filter(fits)}
              keyOf={({ id }) => id}
              columns={COLUMNS}
              step={PAGE}
              empty={
                <Empty
                  title={
                    entries.length > 0 ? "No entry holds that" : "Nothing has been changed yet"
                  }
                />
              }
            />
            {entries.length >= limit && limit < PAGE && (
              <More
                note={`The newest ${count(limit)}`}
                onClick={() => setLimit(Math.min(PAGE, limit * 2))}
              />
            )}
          </div>
        )}
      </Loaded>
    </Page>
  );
}
