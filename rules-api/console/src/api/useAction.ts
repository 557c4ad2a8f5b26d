// Runs a change once at a time, and keeps its error for the form to show.

import { useState } from "preact/hooks";
import { reloadAll } from "./useQuery";

export interface Action {
  isRunning: boolean;
  error?: Error;
  run(): Promise<void>;
}

export function useAction(change: () => Promise<unknown>): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ isRunning: false });
  async function run() {
    if (state.isRunning) return;
    setState({ isRunning: true });
    try {
      await change();
      setState({ isRunning: false });
      reloadAll();
    } catch (error) {
      setState({ isRunning: false, error: error as Error });
    }
  }
  return { ...state, run };
}
