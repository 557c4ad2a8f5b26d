import type { Api } from "../api/types";
import { count, words } from "../text/format";
import { Badge, type Tone } from "../ui/Badge";
import { Notice } from "../ui/Notice";
import { MessageView } from "./MessageView";

const TONES: Record<Api["EventOutcome"], Tone> = {
  delivered: "good",
  dropped: "plain",
  unmatched: "plain",
  rejected: "warn",
  undecodable: "warn",
};

export function OutcomeBadge({ outcome }: { outcome: Api["EventOutcome"] }) {
  return <Badge tone={TONES[outcome]}>{words(outcome)}</Badge>;
}

/** What a rule makes of one event. */
export function EffectView({ effect }: { effect: Api["Effect"] }) {
  const { outputs, deliveries, reasons, dropped_by } = effect;
  return (
    <>
      {dropped_by != null && <p>Step {dropped_by} drops it.</p>}
      {reasons.map((reason) => (
        <Notice key={reason} tone="warn">
          {reason}
        </Notice>
      ))}
      {outputs.map((output, place) => (
        <MessageView key={place} message={output} />
      ))}
      {deliveries > outputs.length && (
        <p class="muted">And {count(deliveries - outputs.length)} more.</p>
      )}
    </>
  );
}
