// The server refuses a change that would discard waiting events, until the user says so.

import { useState } from "preact/hooks";
import { ApiError } from "../api/client";
import { useAction } from "../api/useAction";
import { CheckField } from "../forms/fields";

/** `consent` is the question to put in the form, once the server has raised it. */
export function useBacklogConsent(change: (discardBacklog: boolean) => Promise<unknown>) {
  const [discards, setDiscards] = useState(false);
  const action = useAction(() => change(discards));
  const { error } = action;
  const isRaised =
    error instanceof ApiError && error.status === 409 && error.message.includes("backlog");
  const consent = (isRaised || discards) && (
    <CheckField
      label="Discard the backlog"
      hint="Those events will never be delivered."
      value={discards}
      onChange={setDiscards}
    />
  );
  return { action, consent };
}
