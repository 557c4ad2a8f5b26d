// A live sample of what is passing.

import { useRef, useState } from "preact/hooks";
import type { Api } from "../api/types";
import { useQuery } from "../api/useQuery";
import { clock } from "../text/format";
import { Empty, Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { addressOf, glimpseOf, MessageView } from "./MessageView";

const KEPT = 100;

interface Props {
  note: string;
  listen(after: string | undefined, signal: AbortSignal): Promise<Api["Tap"]>;
}

export function Tap({ note, listen }: Props) {
  const [isFrozen, setFrozen] = useState(false);
  const heard = useRef({
    next: undefined as string | undefined,
    count: 0,
    lines: [] as Line[],
    skipped: false,
  });

  async function hear(signal: AbortSignal) {
    if (isFrozen) return heard.current;
    const { messages, next, skipped } = await listen(heard.current.next, signal);
    const { count, lines } = heard.current;
    const fresh = messages.map((message, place) => ({ id: count + place, message })).reverse();
    heard.current = {
      next,
      skipped,
      count: count + fresh.length,
      lines: [...fresh, ...lines].slice(0, KEPT),
    };
    return heard.current;
  }

  const tap = useQuery([isFrozen], hear, { every: 500, settle: 0, waits: true });
  const toggle = (
    <button type="button" class="button" onClick={() => setFrozen(!isFrozen)}>
      {isFrozen ? "Follow" : "Freeze"}
    </button>
  );
  return (
    <Card
      title="Live tap"
      note={tap.data?.skipped ? "Too fast to show all: these are the newest" : note}
      actions={toggle}
      flush
    >
      <Loaded query={tap}>
        {({ lines }) =>
          lines.length === 0 ? (
            <Empty title="Nothing has passed yet">New events appear here as they come.</Empty>
          ) : (
            lines.map(({ id, message }) => (
              <TapLine key={id} message={message} onOpen={() => setFrozen(true)} />
            ))
          )
        }
      </Loaded>
    </Card>
  );
}

interface Line {
  id: number;
  message: Api["Message"];
}

function TapLine({ message, onOpen }: { message: Api["Message"]; onOpen(): void }) {
  const [isOpen, setOpen] = useState(false);
  function toggle({ currentTarget }: { currentTarget: HTMLDetailsElement }) {
    setOpen(currentTarget.open);
    if (currentTarget.open) onOpen();
  }
  return (
    <details class="line" onToggle={toggle}>
      <summary>
        <span class="muted figure">{message.timestamp >= 0 && clock(message.timestamp)}</span>
        <span class="clip address">{addressOf(message)}</span>
        <code class="clip grow">{glimpseOf(message)}</code>
      </summary>
      {isOpen && <MessageView message={message} />}
    </details>
  );
}
