// What a rule would make of the latest events.

import type { Api } from "../api/types";
import { count, figure, percent, rate, size } from "../text/format";
import { Notice } from "../ui/Notice";
import { Table } from "../ui/Table";
import { EffectView, OutcomeBadge } from "./EffectView";
import { glimpseOf, MessageView } from "./MessageView";

type Preview = Api["Preview"];

export function PreviewView({ preview }: { preview: Preview }) {
  const { warnings, notes, changes, steps, examples } = preview;
  return (
    <>
      {preview.sampled > 0 && <Share preview={preview} />}
      {[...warnings.map(({ message }) => message), ...notes].map((message) => (
        <Notice key={message} tone="warn">
          {message}
        </Notice>
      ))}
      {changes && changes.gained + changes.lost + changes.altered > 0 && (
        <p>
          Against the saved rule: {count(changes.gained)} gained, {count(changes.lost)} lost and{" "}
          {count(changes.altered)} with another result.
        </p>
      )}
      {steps.length > 0 && (
        <div class="inset">
          <StepTable steps={steps} />
        </div>
      )}
      {examples.length > 0 && (
        <div class="inset">
          {examples.map(({ event, effect }) => (
            <details key={JSON.stringify(event.origin)} class="line">
              <summary>
                <OutcomeBadge outcome={effect.outcome} />
                <code class="clip grow">
                  {effect.reasons[0] ?? glimpseOf(effect.outputs[0] ?? event)}
                </code>
              </summary>
              <div class="stack tight">
                <MessageView message={event} />
                <EffectView effect={effect} />
              </div>
            </details>
          ))}
        </div>
      )}
    </>
  );
}

function Share({ preview }: { preview: Preview }) {
  const { matched, sampled, share, per_second } = preview;
  const parts = [
    { label: "Delivered", tone: "good", amount: preview.delivered },
    { label: "Dropped", tone: "plain", amount: preview.dropped },
    { label: "Rejected", tone: "warn", amount: preview.rejected },
  ];
  return (
    <div class="stack tight">
      <p class="row spread wrap">
        <span class="strong">
          Matches {count(matched)} of {count(sampled, "event")} ({percent(share)})
        </span>
        {per_second && (
          <span class="muted">
            About {rate(per_second.deliveries)}, {size(per_second.bytes)}/s
          </span>
        )}
      </p>
      <div class="meter" aria-hidden="true">
        {parts.map(({ tone, amount }) => (
          <span key={tone} class={tone} style={{ width: `${(amount / sampled) * 100}%` }} />
        ))}
      </div>
      <ul class="chart-legend row wrap">
        {parts.map(({ label, tone, amount }) => (
          <li key={label} class={tone}>
            {label} <b>{count(amount)}</b>
          </li>
        ))}
      </ul>
    </div>
  );
}

export function StepTable({ steps }: { steps: Preview["steps"] }) {
  return (
    <Table
      label="Steps"
      rows={steps.map((step, place) => ({ ...step, number: place + 1 }))}
      keyOf={({ number }) => number}
      columns={[
        {
          title: "Step",
          kind: "wide",
          cell: ({ number, plugin }) => <span class="nowrap">{`${number}. ${plugin}`}</span>,
        },
        { title: "In", kind: "number", cell: ({ events }) => count(events) },
        { title: "Out", kind: "number", cell: ({ passed }) => count(passed) },
        { title: "Dropped", minor: true, kind: "number", cell: ({ dropped }) => count(dropped) },
        { title: "Rejected", minor: true, kind: "number", cell: ({ rejected }) => count(rejected) },
        { title: "Time", kind: "number", cell: ({ microseconds }) => timeText(microseconds) },
      ]}
    />
  );
}

export function timeText(microseconds?: number | null): string {
  if (microseconds == null) return "–";
  return microseconds < 1000 ? `${figure(microseconds)} µs` : `${figure(microseconds / 1000)} ms`;
}
