// Loads what the editor starts from.

import { getResource } from "../api/resources";
import { type Owned, referenceTo } from "../api/types";
import { useQuery } from "../api/useQuery";
import { useCaller } from "../session/caller";
import { Empty, Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { useCatalog } from "./catalog";
import { blankRule } from "./draft";
import { Editor } from "./Editor";

const PARENT = { label: "Rules", href: "#/rules" };

export function NewRulePage() {
  const [catalog, { mayEdit }] = [useCatalog(), useCaller()];
  const { data } = catalog;
  const [blank] = data?.teams.filter(mayEdit).flatMap((team) => blankRule(team, data) ?? []) ?? [];
  if (data && blank) return <Editor stored={blank} catalog={data} />;
  return (
    <Page title="New rule" parent={PARENT}>
      <Loaded query={catalog}>
        {() => (
          <Empty title="There is nothing to route yet">
            A rule needs a <a href="#/teams">team</a> that you may edit, and that is granted a{" "}
            <a href="#/sources">source</a> and a <a href="#/destinations">destination</a>.
          </Empty>
        )}
      </Loaded>
    </Page>
  );
}

export function EditRulePage({ rule }: { rule: Owned }) {
  const catalog = useCatalog();
  const stored = useQuery(["rule", rule], (signal) =>
    getResource({ kind: "Rule", ...rule }, signal),
  );
  if (catalog.data && stored.data) return <Editor stored={stored.data} catalog={catalog.data} />;
  return (
    <Page title={`Edit ${referenceTo(rule)}`} parent={PARENT}>
      <Loaded query={stored}>{() => <Loaded query={catalog}>{() => null}</Loaded>}</Loaded>
    </Page>
  );
}
