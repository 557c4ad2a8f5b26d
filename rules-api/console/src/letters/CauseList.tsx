import { useState } from "preact/hooks";
import { placeOf } from "../events/MessageView";
import { count } from "../text/format";
import { Badge, type Tone } from "../ui/Badge";
import { type Column, More, Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { causesOf, type Letter, payloadText } from "./causes";
import { LetterDialog } from "./LetterDialog";

const STEP = 10;

interface Props {
  letters: Letter[];
  /** Set for a source's own letters, which name no rule. */
  source?: string;
  tone?: Tone;
}

export function CauseList({ letters, source, tone = "warn" }: Props) {
  const [shown, setShown] = useState(STEP);
  // Kept here, since newer letters may push its row out of the table.
  const [inspected, setInspected] = useState<Letter>();
  const causes = causesOf(letters);
  const columns: Column<Letter>[] = [
    { title: "When", minor: true, cell: ({ at }) => <Time at={at} /> },
    { title: "From", minor: true, cell: (letter) => <code>{placeOf(letter)}</code> },
    {
      title: "Event",
      kind: "wide",
      cell: ({ withheld, value }) =>
        withheld ? "Withheld" : <code class="glimpse">{payloadText(value)}</code>,
    },
    {
      title: "Actions",
      kind: "actions",
      cell: (letter) => (
        <button type="button" class="button quiet" onClick={() => setInspected(letter)}>
          Inspect
        </button>
      ),
    },
  ];
  return (
    <>
      {causes.slice(0, shown).map(({ pattern, letters }) => (
        <details key={pattern} class="line">
          <summary>
            <Badge tone={tone}>{count(letters.length)}</Badge>
            <span class="grow">
              {letters.every(({ cause }) => cause === letters[0]?.cause)
                ? letters[0]?.cause
                : pattern}
            </span>
            <span class="muted nowrap">{letters[0] && <Time at={letters[0].at} />}</span>
          </summary>
          <div class="inset">
            <Table
              label="Dead letters"
              rows={letters}
              keyOf={({ id }) => id}
              columns={columns}
              step={STEP}
            />
          </div>
        </details>
      ))}
      {inspected && (
        <LetterDialog letter={inspected} source={source} onClose={() => setInspected(undefined)} />
      )}
      {causes.length > shown && (
        <More
          note={`${shown} of ${count(causes.length, "cause")}`}
          onClick={() => setShown(shown + STEP)}
        />
      )}
    </>
  );
}
