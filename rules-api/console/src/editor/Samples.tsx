// The source's latest events: to pick clauses from, and to see the draft decide on.

import { useMemo, useState } from "preact/hooks";
import { ApiError, api } from "../api/client";
import type { Api, Rule } from "../api/types";
import { SETTLE, useGet, useQuery } from "../api/useQuery";
import { glimpseOf, MessageView } from "../events/MessageView";
import { Verdict } from "../events/Verdict";
import { Filter } from "../forms/fields";
import { IconButton } from "../ui/Icon";
import { Empty, Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";

interface Props {
  rule: Rule;
  onPick(clause: string): void;
}

export function Samples({ rule, onPick }: Props) {
  const sample = useGet(
    "/sources/{name}/sample",
    { name: rule.source, team: rule.team },
    { settle: SETTLE },
  );
  const [search, setSearch] = useState("");
  const [chosen, setChosen] = useState<Api["Message"]>();
  const events = useMemo(() => {
    const holds = ({ value }: Api["Message"]) =>
      JSON.stringify(value).toLowerCase().includes(search.toLowerCase());
    return sample.data?.filter(holds).map((event) => ({ event, glimpse: glimpseOf(event) })) ?? [];
  }, [sample.data, search]);
  const place = Math.max(
    0,
    events.findIndex(({ event }) => event === chosen),
  );
  const event = events[place]?.event;
  const actions = (
    <>
      <Filter label="Find in the events" value={search} onChange={setSearch} />
      <IconButton icon="reload" label="Sample again" onClick={sample.reload} />
    </>
  );
  return (
    <Card title="Latest events" actions={actions}>
      <Loaded query={sample}>
        {(all) => {
          if (!event)
            return (
              <Empty
                title={
                  all.length > 0 ? "No sampled event holds that" : "The source has no recent events"
                }
              />
            );
          return (
            <>
              <select
                class="events"
                aria-label="Sampled event"
                size={4}
                value={place}
                onChange={({ currentTarget }) =>
                  setChosen(events[currentTarget.selectedIndex]?.event)
                }
              >
                {events.map(({ glimpse }, place) => (
                  <option key={place} value={place}>
                    {glimpse}
                  </option>
                ))}
              </select>
              <div class="columns snug">
                <MessageView message={event} onPick={onPick} />
                <Decision rule={rule} event={event} />
              </div>
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

function Decision({ rule, event }: { rule: Rule; event: Api["Message"] }) {
  const input = { team: rule.team, name: rule.name, body: { at: event.origin, documents: [rule] } };
  const explain = (signal: AbortSignal) =>
    api.post("/teams/{team}/rules/{name}/explain", input, signal);
  const explanation = useQuery([input], explain, { settle: SETTLE });
  // The form and the preview show the mistake itself.
  if (explanation.error instanceof ApiError && explanation.error.mistake) {
    return <p class="muted">The rule cannot be tried until its mistake is fixed.</p>;
  }
  return (
    <div>
      <Loaded query={explanation}>{(data) => <Verdict explanation={data} />}</Loaded>
    </div>
  );
}
