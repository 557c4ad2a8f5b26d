import { useState } from "preact/hooks";
import { type DocumentKey, historyOf, ifOvertaken, PAGE, rollBack } from "../api/resources";
import { type Api, referenceTo } from "../api/types";
import { useQuery } from "../api/useQuery";
import { useCaller } from "../session/caller";
import { count } from "../text/format";
import { Badge } from "../ui/Badge";
import { type Closable, FormDialog, Opener } from "../ui/Dialog";
import { Diff } from "../ui/Diff";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { More } from "../ui/Table";
import { Time } from "../ui/Time";
import { tellOutcome } from "../ui/toasts";
import { useBacklogConsent } from "./useBacklogConsent";

type Version = Api["Version"];

const STEP = 20;

/** The document, with what else a version may have changed. */
function contentOf(version?: Version) {
  if (!version?.resource) return undefined;
  const { resource, plugins, paused } = version;
  const pinned = plugins.filter((plugin) => plugin.includes("@"));
  return {
    ...resource,
    ...(pinned.length > 0 && { "(runs)": pinned }),
    ...(paused && { "(paused)": true }),
  };
}

export function History({ of }: { of: DocumentKey }) {
  const [shown, setShown] = useState(STEP);
  const history = useQuery(
    [of, shown],
    (signal) => historyOf(of, Math.min(PAGE, shown + 1), signal),
    { settle: 0 },
  );
  const mayEdit = useCaller().mayEdit(of.team);
  return (
    <Card title="Versions" flush>
      <Loaded query={history}>
        {(versions) => (
          <>
            {versions.slice(0, shown).map((version, place) => (
              <details key={version.revision} class="line" open={place === 0}>
                <summary>
                  <span class="strong">Revision {version.revision}</span>
                  {place === 0 && <Badge tone="good">Current</Badge>}
                  <span class="muted clip grow">
                    {version.author}, <Time at={version.at} />
                  </span>
                </summary>
                <div class="stack tight">
                  <Diff before={contentOf(versions[place + 1])} after={contentOf(version)} />
                  {mayEdit && place > 0 && version.resource && (
                    <div>
                      <Opener label={`Roll back to revision ${version.revision}`}>
                        {(close) => (
                          <RollbackDialog
                            of={of}
                            from={versions[0]}
                            to={version}
                            reload={history.reload}
                            onClose={close}
                          />
                        )}
                      </Opener>
                    </div>
                  )}
                </div>
              </details>
            ))}
            {versions.length > shown && (
              <More note={`The newest ${count(shown)}`} onClick={() => setShown(shown + STEP)} />
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}

interface RollbackProps extends Closable {
  of: DocumentKey;
  from?: Version;
  to: Version;
  reload(): void;
}

function RollbackDialog({ of, from, to, reload, onClose }: RollbackProps) {
  const { action, consent } = useBacklogConsent(async (discard_backlog) => {
    const terms = { to: to.revision, unchanged_since: from?.revision, discard_backlog };
    const receipt = await rollBack(of, terms).catch(ifOvertaken(reload));
    tellOutcome(`Rolled back ${referenceTo(of)}`, receipt);
    onClose();
  });
  // A rollback neither pauses nor resumes.
  const after = contentOf({ ...to, paused: from?.paused ?? false });
  return (
    <FormDialog
      title={`Roll back to revision ${to.revision}?`}
      wide
      verb="Roll back"
      {...{ action, onClose }}
    >
      <Diff before={contentOf(from)} after={after} />
      {consent}
    </FormDialog>
  );
}
