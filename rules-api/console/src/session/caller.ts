// Who is signed in. The server decides what they may do; this only hides what it would refuse.

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Api } from "../api/types";

export const CallerContext = createContext<Api["Caller"]>({ name: "", operator: false, teams: {} });

export function useCaller() {
  const caller = useContext(CallerContext);
  return {
    ...caller,
    /** Without a team, the resource is the operator's. */
    mayEdit: (team?: string | null) => caller.operator || caller.teams[team ?? ""] === "editor",
    editsAnyTeam: caller.operator || Object.values(caller.teams).includes("editor"),
  };
}
