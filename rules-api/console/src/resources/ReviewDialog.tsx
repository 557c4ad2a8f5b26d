// Shows what saving a document would change, and then saves exactly that.

import { api } from "../api/client";
import { ifOvertaken, keyOf, WAIT } from "../api/resources";
import { type Resource, referenceTo } from "../api/types";
import { useQuery } from "../api/useQuery";
import { isSame } from "../text/json";
import { type Closable, FormDialog } from "../ui/Dialog";
import { Diff } from "../ui/Diff";
import { Empty, Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { tellOutcome } from "../ui/toasts";
import { useBacklogConsent } from "./useBacklogConsent";

interface Props extends Closable {
  document: Resource;
  /** What was stored when the editing began. Nothing, for a new resource. */
  start?: Resource;
  onSaved(): void;
}

export function ReviewDialog({ document, start, onSaved, onClose }: Props) {
  const body = [document];
  const comparison = useQuery([body], (signal) => api.post("/diff", { body }, signal));
  const difference = comparison.data?.differences[0];
  const name = referenceTo(keyOf(document));
  const isRenamed = start !== undefined && !isSame(keyOf(start), keyOf(document));
  const isTaken = Boolean(difference?.before) && (!start || isRenamed);

  const { action, consent } = useBacklogConsent(async (discard_backlog) => {
    const unchanged_since = comparison.data?.revision;
    const saving = api.post("/apply", { body, unchanged_since, discard_backlog, wait: WAIT });
    const receipt = await saving.catch(ifOvertaken(comparison.reload));
    tellOutcome(`Saved ${name}`, receipt);
    onSaved();
  });

  return (
    <FormDialog
      title={`Review ${name}`}
      wide
      verb={difference && !isTaken ? "Save" : undefined}
      {...{ action, onClose }}
    >
      <Loaded query={comparison}>
        {() => {
          if (!difference) return <Empty title="Nothing changes" />;
          if (isTaken)
            return <Notice tone="bad">{`${name} exists already. Choose another name.`}</Notice>;
          const isOvertaken = start && !isRenamed && !isSame(start, difference.before);
          const notes = [
            ...(isOvertaken
              ? ["Someone has changed it since you began. Saving undoes that, as shown below."]
              : []),
            ...(isRenamed
              ? [`This makes a copy, and leaves ${referenceTo(keyOf(start))} as it is.`]
              : []),
            ...difference.notes,
          ];
          return (
            <>
              {notes.map((note) => (
                <Notice key={note} tone="warn">
                  {note}
                </Notice>
              ))}
              <Diff before={difference.before} after={difference.after} />
            </>
          );
        }}
      </Loaded>
      {consent}
    </FormDialog>
  );
}
