import { useState } from "preact/hooks";
import { api } from "../api/client";
import type { Api, Owned } from "../api/types";
import { useAction } from "../api/useAction";
import { useGet } from "../api/useQuery";
import { INTERVAL } from "../flow/useLive";
import { CheckField, TextField } from "../forms/fields";
import { useCaller } from "../session/caller";
import { count, words } from "../text/format";
import { ActionButton } from "../ui/ActionButton";
import { Badge } from "../ui/Badge";
import { type Closable, FormDialog, Opener } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { tell } from "../ui/toasts";

export const useReplays = (rule: Owned) =>
  useGet("/teams/{team}/rules/{name}/replays", rule, { every: INTERVAL });

export function tellStarted(noun: string, { replay, warning }: Api["ReplayStart"]) {
  if (warning) tell(warning, "warn");
  tell(replay ? `The ${noun} has started` : `There is nothing to ${noun}`);
}

export function Replays({ rule }: { rule: Owned }) {
  const replays = useReplays(rule);
  const mayEdit = useCaller().mayEdit(rule.team);
  const start = mayEdit && (
    <Opener label="Start a replay">
      {(close) => <ReplayDialog rule={rule} onClose={close} />}
    </Opener>
  );
  const cancel = ({ id, state }: Api["ReplayStatus"]) =>
    mayEdit &&
    state === "running" && (
      <ActionButton
        label="Cancel"
        change={() => api.delete("/teams/{team}/rules/{name}/replays/{id}", { ...rule, id })}
      />
    );
  return (
    <Card title="Replays and redrives" actions={start} flush>
      <Loaded query={replays}>
        {(rows) => (
          <Table
            label="Replays"
            rows={rows}
            keyOf={({ id }) => id}
            empty={
              <Empty title="No replays yet">
                A replay sends past events through the rule as it is now.
              </Empty>
            }
            columns={[
              {
                title: "Replay",
                cell: ({ id, reads }) => `${reads === "source" ? "Replay" : "Redrive"} ${id}`,
              },
              { title: "State", cell: (replay) => <ReplayState replay={replay} /> },
              { title: "Progress", kind: "wide", cell: (replay) => <Progress replay={replay} /> },
              { title: "By", minor: true, cell: ({ author }) => author },
              { title: "Started", minor: true, cell: ({ at }) => <Time at={at} /> },
              { title: "Actions", kind: "actions", cell: cancel },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function ReplayState({ replay: { state, held } }: { replay: Api["ReplayStatus"] }) {
  const tone = ({ running: "busy", done: "good", cancelled: "plain" } as const)[state];
  return held ? <Badge tone="warn">Held</Badge> : <Badge tone={tone}>{words(state)}</Badge>;
}

export function Progress({ replay: { done, total, held } }: { replay: Api["ReplayStatus"] }) {
  return (
    <>
      <span class="row nowrap">
        <progress aria-label="Progress" value={done} max={total} />
        {count(done)} of {count(total)}
      </span>
      {held && <p class="reason">{held}</p>}
    </>
  );
}

function ReplayDialog({ rule, onClose }: { rule: Owned } & Closable) {
  const [from, setFrom] = useState("");
  const [to, setTo] = useState("");
  const [rate, setRate] = useState("");
  const [replace, setReplace] = useState(false);
  const action = useAction(async () => {
    const body = {
      from: from.trim(),
      to: to.trim() || undefined,
      rate: rate ? Number(rate) : undefined,
      replace,
    };
    tellStarted("replay", await api.post("/teams/{team}/rules/{name}/replays", { ...rule, body }));
    onClose();
  });
  return (
    <FormDialog title="Start a replay" verb="Start" {...{ action, onClose }}>
      <p>Events that were delivered before are delivered again, with the same ids.</p>
      <TextField
        label="From"
        hint="An age such as `2h`, a time such as `2027-05-01T09:00Z`, an offset, or `earliest`."
        required
        value={from}
        onChange={setFrom}
      />
      <div class="members">
        <TextField label="To" placeholder="now" value={to} onChange={setTo} />
        <TextField
          label="Events a second"
          placeholder="no limit"
          pattern="[1-9][0-9]*"
          value={rate}
          onChange={setRate}
        />
      </div>
      <CheckField
        label="Replace files"
        hint="Writes only the rule’s files again, and removes the old ones."
        value={replace}
        onChange={setReplace}
      />
    </FormDialog>
  );
}
