import { useState } from "preact/hooks";
import { HEALTH, type LiveRule } from "../flow/live";
import { useLive } from "../flow/useLive";
import { Filter } from "../forms/fields";
import { count } from "../text/format";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { NewRuleLink } from "./NewRuleLink";
import { RuleTable, routeOf } from "./RuleTable";

export function RulesPage({ filter = "" }: { filter?: string }) {
  const live = useLive();
  const [search, setSearch] = useState(filter);
  const terms = search.toLowerCase().split(/\s+/);
  function fits(rule: LiveRule) {
    const text = `${rule.id} ${routeOf(rule)} ${HEALTH[rule.health].label.toLowerCase()}`;
    return terms.every((term) => text.includes(term));
  }
  const actions = (
    <>
      <Filter label="Find by name, state or route" value={search} onChange={setSearch} />
      <NewRuleLink />
    </>
  );
  return (
    <Page
      title="Rules"
      note={live.data && <span class="chip">{count(live.data.rules.length)}</span>}
      actions={actions}
    >
      <Loaded query={live}>
        {({ rules }) => (
          <div class="card card-flush">
            <RuleTable
              rules={rules.filter(fits)}
              empty={rules.length > 0 ? "No rule fits that" : "No rules yet"}
            />
          </div>
        )}
      </Loaded>
    </Page>
  );
}
