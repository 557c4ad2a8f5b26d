// Why a rule matches an event or not, clause by clause, and what it then does.

import type { Api } from "../api/types";
import { Fold } from "../forms/Fold";
import { Icon } from "../ui/Icon";
import { EffectView, OutcomeBadge } from "./EffectView";

export function Verdict({ explanation }: { explanation: Api["Explanation"] }) {
  const { grant, when, meta, effect, logs, notes } = explanation;
  const clauses = [...grant, ...when, ...meta];
  const result = <EffectView effect={effect} />;
  return (
    <div class="stack tight">
      <div>
        <OutcomeBadge outcome={effect.outcome} />
      </div>
      {clauses.length > 0 && (
        <ul class="clauses" aria-label="Clauses">
          {clauses.map((clause, place) => (
            <Clause key={place} {...clause} />
          ))}
        </ul>
      )}
      {effect.outcome === "delivered" ? <Fold title="As delivered">{result}</Fold> : result}
      {logs.length > 0 && (
        <pre class="code">
          {logs.map((line) => `${line.plugin} ${line.level}: ${line.message}\n`)}
        </pre>
      )}
      {notes.map((note) => (
        <p key={note} class="muted">
          {note}
        </p>
      ))}
    </div>
  );
}

function Clause({ clause, depth, holds, seen }: Api["Clause"]) {
  const values = seen.map(({ path, values }) => `${path} is ${values.join(", ") || "missing"}`);
  return (
    <li class={holds ? "good" : "bad"} style={{ marginLeft: `${depth}rem` }}>
      <Icon name={holds ? "check" : "close"} />
      <span>
        <span class="unseen">{holds ? "Holds: " : "Fails: "}</span>
        <code>{clause}</code>
        <span class="seen muted">{values.join("; ")}</span>
      </span>
    </li>
  );
}
