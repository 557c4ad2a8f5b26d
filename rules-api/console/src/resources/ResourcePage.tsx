// The page of a source, a destination, a team or a value.

import { api } from "../api/client";
import { type DocumentKey, getResource } from "../api/resources";
import { type Resource, referenceTo } from "../api/types";
import { useGet, useQuery } from "../api/useQuery";
import { teamOf } from "../editor/catalog";
import { Tap } from "../events/Tap";
import { SourceLetters } from "../letters/SourceLetters";
import { useCaller } from "../session/caller";
import { count, percent } from "../text/format";
import { Opener } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { Table } from "../ui/Table";
import { Tabs } from "../ui/Tabs";
import { CheckDialog } from "./CheckDialog";
import { Definition } from "./Definition";
import { DeleteButton } from "./DeleteButton";
import { DocumentDialog } from "./DocumentDialog";
import { History } from "./History";
import { Usage } from "./Usage";

export function ResourcePage({ of, tab }: { of: DocumentKey; tab?: string }) {
  const stored = useQuery([of], (signal) => getResource(of, signal));
  const { mayEdit, operator } = useCaller();
  const actions = stored.data && mayEdit(of.team) && (
    <>
      {of.kind === "Destination" && (
        <Opener label="Check">{(close) => <CheckDialog name={of.name} onClose={close} />}</Opener>
      )}
      <DeleteButton of={of} />
      <Opener label="Edit" look="primary">
        {(close) => <DocumentDialog kind={of.kind} start={stored.data} onClose={close} />}
      </Opener>
    </>
  );

  function tabsOf(resource: Resource) {
    const isSource = resource.kind === "Source";
    const [grant] = isSource && !operator ? (resource.teams ?? []) : [];
    const seen = { name: of.name, team: grant && teamOf(grant) };
    return {
      overview: (
        <>
          {of.kind !== "Value" && <Usage of={of} />}
          <Definition resource={resource} />
        </>
      ),
      fields: isSource && <SourceFields {...seen} />,
      tap: isSource && (
        <Tap
          note={seen.team ? `As team ${seen.team} sees them` : ""}
          listen={(after, signal) => api.get("/sources/{name}/tap", { ...seen, after }, signal)}
        />
      ),
      "dead-letters": isSource && operator && <SourceLetters source={of.name} />,
      history: (operator || of.kind === "Team" || of.kind === "Value") && <History of={of} />,
    };
  }

  return (
    <Page
      title={referenceTo(of)}
      parent={{ label: `${of.kind}s`, href: `#/${of.kind.toLowerCase()}s` }}
      actions={actions}
    >
      <Loaded query={stored}>
        {(resource) => <Tabs of={of} current={tab} tabs={tabsOf(resource)} />}
      </Loaded>
    </Page>
  );
}

function SourceFields(source: { name: string; team?: string }) {
  const schema = useGet("/sources/{name}/schema", source);
  return (
    <Card
      title="Fields"
      note={schema.data && `In the latest ${count(schema.data.sampled, "event")}`}
      flush
    >
      <Loaded query={schema}>
        {({ fields }) => (
          <Table
            label="Fields"
            rows={fields}
            keyOf={({ path }) => path}
            empty={<Empty title="The source has no recent events" />}
            columns={[
              { title: "Path", cell: ({ path }) => <code>{path}</code> },
              { title: "Types", cell: ({ types }) => types.join(", ") },
              { title: "Present", kind: "number", cell: ({ presence }) => percent(presence) },
              {
                title: "Example",
                kind: "wide",
                minor: true,
                cell: ({ example }) => <code>{example}</code>,
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
