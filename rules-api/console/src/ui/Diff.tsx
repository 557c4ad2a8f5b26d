import { diffLines } from "diff";
import { useMemo } from "preact/hooks";
import { toYaml } from "../text/yaml";

/** Past this many changed lines, the search for the shortest diff is given up. */
const MAX_EDITS = 2000;

const linesOf = (document: unknown) => (document ? `${toYaml(document)}\n` : "");

export function Diff({ before, after }: { before: unknown; after: unknown }) {
  const parts = useMemo(() => {
    const [old, next] = [linesOf(before), linesOf(after)];
    const wholesale = [
      { value: old, removed: true, added: false },
      { value: next, removed: false, added: true },
    ];
    return diffLines(old, next, { maxEditLength: MAX_EDITS }) ?? wholesale;
  }, [before, after]);
  return (
    <pre class="code diff">
      {parts.map(({ value, added, removed }, place) => {
        const marked = (sign: string) => value.replace(/^(?=.)/gm, `${sign} `);
        if (added) return <ins key={place}>{marked("+")}</ins>;
        return removed ? <del key={place}>{marked("-")}</del> : marked(" ");
      })}
    </pre>
  );
}
