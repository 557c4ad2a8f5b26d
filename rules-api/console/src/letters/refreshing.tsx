// A search may read a whole topic, so it is repeated for a reason and never on a timer.

import { useEffect, useRef } from "preact/hooks";
import type { Query } from "../api/useQuery";
import { IconButton } from "../ui/Icon";

/** `sign` is undefined until it is known. */
export function useReloadOn(sign: unknown, reload: () => void) {
  const seen = useRef(sign);
  useEffect(() => {
    if (sign === undefined) return;
    if (seen.current !== undefined && seen.current !== sign) reload();
    seen.current = sign;
  });
}

export function Refresh({ reload }: Pick<Query<unknown>, "reload">) {
  return <IconButton icon="reload" label="Refresh" onClick={reload} />;
}
