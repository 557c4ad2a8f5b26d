import { Empty } from "../ui/Loaded";

/** `source` is for a page that shows one of several. */
export function NoLetters({ complete, source }: { complete: boolean; source?: string }) {
  const place = source ? ` in ${source}` : "";
  return complete ? (
    <Empty title={`No dead letters${place}`}>
      An event that cannot be delivered waits here, with its cause.
    </Empty>
  ) : (
    <Empty title={`None among the newest${place}`}>
      The search stopped early, so there may be older ones.
    </Empty>
  );
}
