// The newest dead letters of all the caller's rules on one source.

import { useState } from "preact/hooks";
import { api } from "../api/client";
import { listResources } from "../api/resources";
import { owned } from "../api/types";
import { useQuery } from "../api/useQuery";
import { SelectField } from "../forms/fields";
import { useCaller } from "../session/caller";
import { count } from "../text/format";
import { Empty, Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { More } from "../ui/Table";
import { NEWEST, REFRESH } from "./causes";
import { LetterCard } from "./RuleLetters";
import { UndecodableCard } from "./SourceLetters";

const STEP = 8;

export function DeadLettersPage() {
  const sources = useQuery(["sources"], (signal) => listResources("Source", signal));
  const names = sources.data?.map(({ name }) => name) ?? [];
  const [chosen, setChosen] = useState<string>();
  const source = chosen ?? names[0];
  const choice = source && (
    <div class="inline">
      <SelectField label="Source" options={names} value={source} onChange={setChosen} />
    </div>
  );
  return (
    <Page title="Dead letters" actions={choice}>
      <Loaded query={sources}>
        {() => (source ? <OfSource key={source} name={source} /> : <NoLetters />)}
      </Loaded>
    </Page>
  );
}

function OfSource({ name }: { name: string }) {
  const { operator } = useCaller();
  const [shown, setShown] = useState(STEP);
  const input = { name, limit: NEWEST };
  const load = (signal: AbortSignal) =>
    Promise.all([
      api.get("/sources/{name}/rule-dead-letters", input, signal),
      operator ? api.get("/sources/{name}/dead-letters", input, signal) : { letters: [] },
    ]);
  return (
    <Loaded query={useQuery([name], load, { every: REFRESH })}>
      {([{ letters, complete }, undecodable]) => {
        const rules = [...Map.groupBy(letters, ({ rule }) => rule ?? "")].sort(([a], [b]) =>
          a < b ? -1 : 1,
        );
        return (
          <>
            {!complete && (
              <p class="muted">These are the newest. A rule’s own page may have older ones.</p>
            )}
            {rules.length + undecodable.letters.length === 0 && <NoLetters />}
            {rules.slice(0, shown).map(([rule, letters]) => (
              <LetterCard key={rule} title={rule} rule={owned(rule)} {...{ letters, complete }} />
            ))}
            {rules.length > shown && (
              <More
                note={`${shown} of ${count(rules.length, "rule")}`}
                onClick={() => setShown(shown + STEP)}
              />
            )}
            {undecodable.letters.length > 0 && (
              <UndecodableCard source={name} letters={undecodable.letters} />
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function NoLetters() {
  return (
    <div class="card">
      <Empty title="No dead letters">
        An event that cannot be delivered waits here, with its cause.
      </Empty>
    </div>
  );
}
