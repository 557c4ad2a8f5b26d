import { useRef } from "preact/hooks";

/** True from the first time that `condition` is. It keeps an input from being swapped in mid-word. */
export function useLatch(condition: boolean): boolean {
  const latch = useRef(false);
  latch.current ||= condition;
  return latch.current;
}
