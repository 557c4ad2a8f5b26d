import { relative } from "../text/format";

export function Time({ at }: { at: string }) {
  const time = new Date(at);
  return (
    <time dateTime={time.toISOString()} title={time.toLocaleString()}>
      {relative(time)}
    </time>
  );
}
