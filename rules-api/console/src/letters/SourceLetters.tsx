import type { ComponentChildren } from "preact";
import type { Api } from "../api/types";
import { useGet } from "../api/useQuery";
import { useLive } from "../flow/useLive";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { CauseList } from "./CauseList";
import { NEWEST } from "./causes";
import { NoLetters } from "./NoLetters";
import { Refresh, useReloadOn } from "./refreshing";

/** The events that no rule got, since they could not be decoded. Only the operator may see them. */
export function SourceLetters({ source }: { source: string }) {
  const found = useGet("/sources/{name}/dead-letters", { name: source, limit: NEWEST });
  const live = useLive().data;
  useReloadOn(live && Boolean(live.undecodable.get(source)), found.reload);
  const actions = <Refresh reload={found.reload} />;
  return (
    <Loaded query={found}>
      {(data) => <UndecodableCard {...{ source, actions }} {...data} />}
    </Loaded>
  );
}

interface Props {
  source: string;
  letters: Api["DeadLetter"][];
  complete: boolean;
  actions?: ComponentChildren;
}

export function UndecodableCard({ source, letters, complete, actions }: Props) {
  return (
    <Card
      title={`Source ${source}`}
      note="Events that could not be decoded"
      actions={actions}
      flush
    >
      {letters.length > 0 ? (
        <CauseList letters={letters} source={source} />
      ) : (
        <NoLetters complete={complete} />
      )}
    </Card>
  );
}
