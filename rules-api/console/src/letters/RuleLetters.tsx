// A rule's dead letters by cause: those that wait for a redrive, and those that have had one.

import { api } from "../api/client";
import { type Owned, referenceTo } from "../api/types";
import { useAction } from "../api/useAction";
import { useGet } from "../api/useQuery";
import type { LiveRule } from "../flow/live";
import { linkToRule } from "../location";
import { Progress, tellStarted, useReplays } from "../rules/Replays";
import { useCaller } from "../session/caller";
import { count } from "../text/format";
import { type Closable, FormDialog, Opener } from "../ui/Dialog";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { CauseList } from "./CauseList";
import { type Letter, NEWEST } from "./causes";
import { NoLetters } from "./NoLetters";
import { Refresh, useReloadOn } from "./refreshing";

export function RuleLetters({ rule, now }: { rule: Owned; now?: LiveRule }) {
  const found = useGet("/teams/{team}/rules/{name}/dead-letters", { ...rule, limit: NEWEST });
  useReloadOn(now && now.rates.rejected > 0, found.reload);
  return (
    <Loaded query={found}>
      {({ letters, complete }) => (
        <LetterCard title="Dead letters" reload={found.reload} {...{ rule, letters, complete }} />
      )}
    </Loaded>
  );
}

interface Props {
  title: string;
  rule: Owned;
  letters: Letter[];
  complete: boolean;
  reload(): void;
}

export function LetterCard({ title, rule, letters, complete, reload }: Props) {
  const replays = useReplays(rule);
  const redrives = replays.data?.filter(({ reads }) => reads === "dead_letters") ?? [];
  const running = redrives.find(({ state }) => state === "running");
  // Letters stay in their topic, and a redrive takes all that are there when it starts.
  const doneAt = Math.max(
    0,
    ...redrives.filter(({ state }) => state === "done").map(({ at }) => Date.parse(at)),
  );
  useReloadOn(replays.data && doneAt, reload);
  const { waiting = [], redriven = [] } = Object.groupBy(letters, ({ at }) =>
    Date.parse(at) > doneAt ? "waiting" : "redriven",
  );
  const remedies = useCaller().mayEdit(rule.team) && (letters.length > 0 || !complete) && (
    <>
      <a class="button" href={linkToRule(referenceTo(rule), "edit")}>
        Edit the rule
      </a>
      <Opener label="Redrive" look={waiting.length > 0 ? "primary" : undefined}>
        {(close) => <RedriveDialog rule={rule} onClose={close} />}
      </Opener>
    </>
  );
  const actions = (
    <>
      <Refresh reload={reload} />
      {remedies}
    </>
  );
  const note =
    replays.data && `${count(waiting.length)} waiting${complete ? "" : " among the newest"}`;
  return (
    <Card title={title} note={note} actions={actions} flush>
      <Loaded query={replays}>
        {() => (
          <>
            {letters.length === 0 && <NoLetters complete={complete} />}
            {running && (
              <div class="entry row wrap">
                Redriving <Progress replay={running} />
              </div>
            )}
            <CauseList letters={waiting} />
            {redriven.length > 0 && <h3 class="entry eyebrow">Redriven</h3>}
            <CauseList letters={redriven} tone="plain" />
          </>
        )}
      </Loaded>
    </Card>
  );
}

function RedriveDialog({ rule, onClose }: { rule: Owned } & Closable) {
  const action = useAction(async () => {
    tellStarted("redrive", await api.post("/teams/{team}/rules/{name}/redrive", rule));
    onClose();
  });
  return (
    <FormDialog title={`Redrive ${referenceTo(rule)}?`} verb="Redrive" {...{ action, onClose }}>
      <p>
        All of its waiting dead letters go through the rule as it is now. Those that fail again wait
        for the next redrive.
      </p>
    </FormDialog>
  );
}
