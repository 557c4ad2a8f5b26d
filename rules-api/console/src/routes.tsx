// The table of pages.

import type { VNode } from "preact";
import { AuditPage } from "./admin/AuditPage";
import { RoutersPage } from "./admin/RoutersPage";
import { TokensPage } from "./admin/TokensPage";
import { EditRulePage, NewRulePage } from "./editor/EditorPage";
import { FlowPage } from "./flow/FlowPage";
import { DeadLettersPage } from "./letters/DeadLettersPage";
import { BuiltinPage, PluginPage } from "./plugins/PluginPage";
import { PluginsPage } from "./plugins/PluginsPage";
import { DestinationsPage, SourcesPage, TeamsPage, ValuesPage } from "./resources/lists";
import { ResourcePage } from "./resources/ResourcePage";
import { RulePage } from "./rules/RulePage";
import { RulesPage } from "./rules/RulesPage";
import { Empty } from "./ui/Loaded";
import { Page } from "./ui/Page";

/** In a pattern, `*` is a name, and `?` is a tab that may be left out. */
const ROUTES: Record<string, (...names: string[]) => VNode> = {
  "/": () => <FlowPage />,
  "/flow/*": (team) => <FlowPage team={team} />,
  "/rules": () => <RulesPage />,
  "/rules/*": (team) => <RulesPage filter={`${team}/`} />,
  "/new-rule": () => <NewRulePage />,
  "/rules/*/*/edit": (team, name) => <EditRulePage rule={{ team, name }} />,
  "/rules/*/*?": (team, name, tab) => <RulePage rule={{ team, name }} tab={tab} />,
  "/dead-letters": () => <DeadLettersPage />,
  "/plugins": () => <PluginsPage />,
  "/plugins/*/*": (team, name) => <PluginPage plugin={{ team, name }} />,
  "/builtins/*": (name) => <BuiltinPage name={name} />,
  "/values": () => <ValuesPage />,
  "/values/*/*?": (team, name, tab) => (
    <ResourcePage of={{ kind: "Value", team, name }} tab={tab} />
  ),
  "/sources": () => <SourcesPage />,
  "/sources/*?": (name, tab) => <ResourcePage of={{ kind: "Source", name }} tab={tab} />,
  "/destinations": () => <DestinationsPage />,
  "/destinations/*?": (name, tab) => <ResourcePage of={{ kind: "Destination", name }} tab={tab} />,
  "/teams": () => <TeamsPage />,
  "/teams/*?": (name, tab) => <ResourcePage of={{ kind: "Team", name }} tab={tab} />,
  "/tokens": () => <TokensPage />,
  "/routers": () => <RoutersPage />,
  "/audit": () => <AuditPage />,
};

/** The key is the same on all tabs of one page. */
export function pageAt(path: string): { key: string; page: VNode } {
  for (const [pattern, page] of Object.entries(ROUTES)) {
    const source = pattern.replace("?", "(?:/*)?").replaceAll("*", "([a-z0-9-]+)");
    const names = new RegExp(`^${source}$`).exec(path)?.slice(1);
    if (!names) continue;
    const subject = pattern.endsWith("?") ? names.slice(0, -1) : names;
    return { key: [pattern, ...subject].join(), page: page(...names) };
  }
  return { key: "", page: <NotFound /> };
}

function NotFound() {
  return (
    <Page title="Not found">
      <Empty title="There is no page at this address">
        <a href="#/">Go to the flow</a>
      </Empty>
    </Page>
  );
}
