import { useState } from "preact/hooks";
import { owned } from "../api/types";
import { useGet } from "../api/useQuery";
import { linkToRule } from "../location";
import { count } from "../text/format";
import { Explanation } from "../ui/Notice";
import { Card } from "../ui/Page";
import { More } from "../ui/Table";
import type { Trouble } from "./troubles";

const STEP = 4;
const NAMED_RULES = 4;

/** Shows nothing while all is well. */
export function TroubleList({ troubles }: { troubles: Trouble[] }) {
  const [shown, setShown] = useState(STEP);
  if (troubles.length === 0) return null;
  return (
    <Card title="Needs attention" flush>
      <ul class="troubles">
        {troubles.slice(0, shown).map(({ id, tone, title, why, rejectedBy, rules, link }) => (
          <li key={id} class={tone}>
            <div class="row wrap">
              <span class="strong">{title}</span>
              {link && (
                <a class="chip" href={link.href}>
                  {link.label}
                </a>
              )}
              {rules.slice(0, NAMED_RULES).map((rule) => (
                <a key={rule} class="chip" href={linkToRule(rule, rejectedBy && "dead-letters")}>
                  {rule}
                </a>
              ))}
              {rules.length > NAMED_RULES && (
                <span class="muted">and {count(rules.length - NAMED_RULES)} more</span>
              )}
            </div>
            {why && <Explanation text={why} />}
            {rejectedBy && <NewestCause rule={rejectedBy} />}
          </li>
        ))}
      </ul>
      {troubles.length > shown && (
        <More
          note={`${shown} of ${count(troubles.length)}`}
          onClick={() => setShown(shown + STEP)}
        />
      )}
    </Card>
  );
}

function NewestCause({ rule }: { rule: string }) {
  const newest = { ...owned(rule), limit: 1 };
  const { data, error } = useGet("/teams/{team}/rules/{name}/dead-letters", newest, {
    every: 10_000,
  });
  return (
    <Explanation text={data?.letters[0]?.cause ?? error?.message ?? "Looking for the cause…"} />
  );
}
