// Tries a plugin on a source's latest events, as the only step of a rule that is never saved.

import { useState } from "preact/hooks";
import { api } from "../api/client";
import type { Rule } from "../api/types";
import { SETTLE, useQuery } from "../api/useQuery";
import { type Catalog, grantedTo, useCatalog } from "../editor/catalog";
import { blankRule } from "../editor/draft";
import { PreviewView } from "../events/PreviewView";
import { SelectField } from "../forms/fields";
import { ParsedField } from "../forms/ParsedField";
import { Empty, Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";

interface Props {
  /** Any team can try a built-in. */
  team?: string;
  /** To choose from, as a step names them. */
  plugins: string[];
  example?: unknown;
}

export function Trial(props: Props) {
  return (
    <Card title="Try it on the latest events" note="A dry run">
      <Loaded query={useCatalog()}>
        {(catalog) => {
          const teams = props.team ? [props.team] : catalog.teams;
          const [rule] = teams.flatMap((team) => blankRule(team, catalog, "plugin-trial") ?? []);
          if (rule) return <Bench {...props} rule={rule} catalog={catalog} />;
          return (
            <Empty title="There are no events to try">
              The team needs a source and a destination.
            </Empty>
          );
        }}
      </Loaded>
    </Card>
  );
}

function Bench({ plugins, example, rule, catalog }: Props & { rule: Rule; catalog: Catalog }) {
  const [plugin, setPlugin] = useState(plugins[0] ?? "");
  const [source, setSource] = useState(rule.source);
  const [config, setConfig] = useState(example);
  const input = {
    team: rule.team,
    name: rule.name,
    body: [{ ...rule, source, steps: [{ plugin, config }] }],
  };
  const run = (signal: AbortSignal) =>
    api.post("/teams/{team}/rules/{name}/preview", input, signal);
  const preview = useQuery([input], run, { settle: SETTLE });
  const sources = grantedTo(rule.team, catalog.sources).map(({ name }) => name);
  return (
    <div class="columns">
      <div class="stack">
        <div class="members">
          <SelectField label="Source" options={sources} value={source} onChange={setSource} />
          {plugins.length > 1 && (
            <SelectField label="Version" options={plugins} value={plugin} onChange={setPlugin} />
          )}
        </div>
        <ParsedField label="Configuration" placeholder="YAML" value={config} onChange={setConfig} />
      </div>
      <div class="stack">
        <Loaded query={preview}>{(data) => <PreviewView preview={data} />}</Loaded>
      </div>
    </div>
  );
}
