import { useGet } from "../api/useQuery";
import { Empty, Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { CauseList } from "./CauseList";
import { type Letter, NEWEST, REFRESH } from "./causes";

/** The events that no rule got, since they could not be decoded. Only the operator may see them. */
export function SourceLetters({ source }: { source: string }) {
  const found = useGet(
    "/sources/{name}/dead-letters",
    { name: source, limit: NEWEST },
    { every: REFRESH },
  );
  return (
    <Loaded query={found}>
      {({ letters }) => <UndecodableCard source={source} letters={letters} />}
    </Loaded>
  );
}

export function UndecodableCard({ source, letters }: { source: string; letters: Letter[] }) {
  return (
    <Card title={`Source ${source}`} note="Events that could not be decoded" flush>
      {letters.length > 0 ? (
        <CauseList letters={letters} source={source} />
      ) : (
        <Empty title="No dead letters" />
      )}
    </Card>
  );
}
