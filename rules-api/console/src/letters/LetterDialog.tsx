// One dead letter, whole, and what its rule would do with the event now.

import { api } from "../api/client";
import { owned } from "../api/types";
import { useQuery } from "../api/useQuery";
import { JsonView } from "../events/JsonView";
import { placeOf } from "../events/MessageView";
import { Verdict } from "../events/Verdict";
import { parseJson } from "../text/json";
import { type Closable, Dialog } from "../ui/Dialog";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { type Letter, payloadText } from "./causes";

interface Props extends Closable {
  letter: Letter;
  source?: string;
}

export function LetterDialog({ letter, source = "", onClose }: Props) {
  const { id, rule } = letter;
  const whole = useQuery([id], async (signal) => {
    if (!letter.truncated) return letter;
    return rule
      ? api.get("/teams/{team}/rules/{name}/dead-letters/{id}", { ...owned(rule), id }, signal)
      : api.get("/sources/{name}/dead-letters/{id}", { name: source, id }, signal);
  });
  return (
    <Dialog title={`Dead letter from ${placeOf(letter)}`} wide onClose={onClose}>
      <Notice tone="warn">{letter.cause}</Notice>
      <Loaded query={whole}>{(data) => <Content letter={data} />}</Loaded>
      {rule && <Retrial rule={rule} letter={letter} />}
    </Dialog>
  );
}

function Content({ letter: { withheld, key, headers, value } }: { letter: Letter }) {
  if (withheld)
    return (
      <p class="muted">
        The event is withheld, since your team’s grant does not show events as they are.
      </p>
    );
  const facts = headers.map(([name, text]) => `${payloadText(name)}: ${payloadText(text)}`);
  return (
    <div class="stack tight">
      <p class="facts muted">{[`key: ${payloadText(key)}`, ...facts].join(" · ")}</p>
      <Value text={payloadText(value)} />
    </div>
  );
}

function Value({ text }: { text: string }) {
  try {
    return <JsonView value={parseJson(text)} />;
  } catch {
    return <pre class="code">{text}</pre>;
  }
}

function Retrial({ rule, letter: { topic, partition, offset } }: { rule: string; letter: Letter }) {
  const input = { ...owned(rule), body: { at: { topic, partition, offset } } };
  const explanation = useQuery([input], (signal) =>
    api.post("/teams/{team}/rules/{name}/explain", input, signal),
  );
  return (
    <>
      <h3>With the rule as it is now</h3>
      <Loaded query={explanation}>{(data) => <Verdict explanation={data} />}</Loaded>
    </>
  );
}
