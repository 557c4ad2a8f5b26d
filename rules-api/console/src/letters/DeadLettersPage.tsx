// The newest dead letters of all the caller's rules on one source.

import { useRef, useState } from "preact/hooks";
import { api } from "../api/client";
import { listResources } from "../api/resources";
import { owned } from "../api/types";
import { useQuery } from "../api/useQuery";
import { sum } from "../flow/live";
import { type Live, useLive } from "../flow/useLive";
import { SelectField } from "../forms/fields";
import { useCaller } from "../session/caller";
import { count } from "../text/format";
import { Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { More } from "../ui/Table";
import { NEWEST } from "./causes";
import { NoLetters } from "./NoLetters";
import { LetterCard } from "./RuleLetters";
import { Refresh, useReloadOn } from "./refreshing";
import { UndecodableCard } from "./SourceLetters";

const STEP = 8;
/** So that a noisy rule leaves room for the others. */
const PER_RULE = 100;

/** Dead letters a second. */
function rateOf(name: string, { rules, undecodable }: Live): number {
  const ofRules = sum(rules, ({ source, rates }) => (source === name ? rates.rejected : 0));
  return ofRules + (undecodable.get(name) ?? 0);
}

export function DeadLettersPage() {
  const sources = useQuery(["sources"], (signal) => listResources("Source", signal));
  const names = sources.data?.map(({ name }) => name) ?? [];
  const [chosen, setChosen] = useState<string>();
  const live = useLive();
  const [now, worstAtFirst] = [live.data, useRef<string | undefined>(undefined)];
  if (now) worstAtFirst.current ??= names.toSorted((a, b) => rateOf(b, now) - rateOf(a, now))[0];
  const source = chosen ?? worstAtFirst.current;
  const choice = source && (
    <div class="inline">
      <SelectField label="Source" options={names} value={source} onChange={setChosen} />
    </div>
  );
  return (
    <Page title="Dead letters" actions={choice}>
      <Loaded query={sources}>
        {() => (
          <Loaded query={live}>
            {(data) =>
              source ? (
                <OfSource key={source} name={source} live={data} />
              ) : (
                <div class="card">
                  <NoLetters complete />
                </div>
              )
            }
          </Loaded>
        )}
      </Loaded>
    </Page>
  );
}

function OfSource({ name, live }: { name: string; live: Live }) {
  const { operator } = useCaller();
  const [shown, setShown] = useState(STEP);
  const input = { name, limit: NEWEST };
  const load = (signal: AbortSignal) =>
    Promise.all([
      api.get("/sources/{name}/rule-dead-letters", { ...input, per_rule: PER_RULE }, signal),
      operator
        ? api.get("/sources/{name}/dead-letters", input, signal)
        : { letters: [], complete: true },
    ]);
  const found = useQuery([name], load);
  const { reload } = found;
  const refresh = <Refresh reload={reload} />;
  useReloadOn(rateOf(name, live) > 0, reload);
  return (
    <Loaded query={found}>
      {([{ letters, complete }, undecodable]) => {
        const rules = [...Map.groupBy(letters, ({ rule }) => rule ?? "")].sort(([a], [b]) =>
          a < b ? -1 : 1,
        );
        return (
          <>
            {!complete && rules.length > 0 && (
              <p class="muted">These are the newest. A rule’s own page may have older ones.</p>
            )}
            {rules.length + undecodable.letters.length === 0 && (
              <Card title={`Source ${name}`} actions={refresh} flush>
                <NoLetters source={name} complete={complete && undecodable.complete} />
              </Card>
            )}
            {rules.slice(0, shown).map(([rule, letters]) => (
              <LetterCard
                key={rule}
                title={rule}
                rule={owned(rule)}
                {...{ letters, complete, reload }}
              />
            ))}
            {rules.length > shown && (
              <More
                note={`${shown} of ${count(rules.length, "rule")}`}
                onClick={() => setShown(shown + STEP)}
              />
            )}
            {undecodable.letters.length > 0 && (
              <UndecodableCard source={name} actions={refresh} {...undecodable} />
            )}
          </>
        );
      }}
    </Loaded>
  );
}
