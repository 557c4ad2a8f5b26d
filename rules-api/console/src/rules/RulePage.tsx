import { api } from "../api/client";
import { getResource, WAIT } from "../api/resources";
import { type Owned, referenceTo } from "../api/types";
import { useQuery } from "../api/useQuery";
import { Tap } from "../events/Tap";
import { HealthBadge } from "../flow/HealthBadge";
import { useLive } from "../flow/useLive";
import { RuleLetters } from "../letters/RuleLetters";
import { linkTo } from "../location";
import { RuleLogs } from "../plugins/Logs";
import { DeleteButton } from "../resources/DeleteButton";
import { History } from "../resources/History";
import { useCaller } from "../session/caller";
import { ActionButton } from "../ui/ActionButton";
import { Loaded } from "../ui/Loaded";
import { Failure } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Tabs } from "../ui/Tabs";
import { tellOutcome } from "../ui/toasts";
import { Overview } from "./Overview";
import { Replays } from "./Replays";
import { useTimeline } from "./useTimeline";

export function RulePage({ rule, tab }: { rule: Owned; tab?: string }) {
  const key = { kind: "Rule", ...rule } as const;
  const stored = useQuery([key], (signal) => getResource(key, signal));
  const live = useLive(rule);
  const timeline = useTimeline(rule, live.data);
  const now = live.data?.rules[0];
  const actions = useCaller().mayEdit(rule.team) && stored.data && (
    <>
      {now && <PauseButton rule={rule} isPaused={now.health === "paused"} />}
      <DeleteButton of={key} />
      <a class="button primary" href={linkTo(key, "edit")}>
        Edit
      </a>
    </>
  );
  const listen = (after: string | undefined, signal: AbortSignal) =>
    api.get("/teams/{team}/rules/{name}/tap", { ...rule, after }, signal);
  return (
    <Page
      title={referenceTo(rule)}
      parent={{ label: "Rules", href: "#/rules" }}
      note={now && <HealthBadge health={now.health} />}
      actions={actions}
    >
      <Loaded query={stored}>
        {(document) => (
          <Tabs
            of={key}
            current={tab}
            tabs={{
              overview: (
                <Loaded query={live}>
                  {(data) => (
                    <>
                      <Failure error={timeline.error} onRetry={timeline.reload} />
                      <Overview rule={document} live={data} timeline={timeline.moments} />
                    </>
                  )}
                </Loaded>
              ),
              tap: <Tap note="What the rule makes of new events" listen={listen} />,
              "dead-letters": <RuleLetters rule={rule} now={now} />,
              logs: <RuleLogs rule={document} />,
              replays: <Replays rule={rule} />,
              history: <History of={key} />,
            }}
          />
        )}
      </Loaded>
    </Page>
  );
}

function PauseButton({ rule, isPaused }: { rule: Owned; isPaused: boolean }) {
  async function toggle() {
    const path = `/teams/{team}/rules/{name}/${isPaused ? "resume" : "pause"}` as const;
    const receipt = await api.post(path, { ...rule, wait: WAIT });
    tellOutcome(`${isPaused ? "Resumed" : "Paused"} ${referenceTo(rule)}`, receipt);
  }
  return <ActionButton label={isPaused ? "Resume" : "Pause"} change={toggle} />;
}
