// Tries a destination's connection, and the tables that rules write to.

import { api } from "../api/client";
import { useQuery } from "../api/useQuery";
import { type Closable, Dialog } from "../ui/Dialog";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";

export function CheckDialog({ name, onClose }: { name: string } & Closable) {
  const check = useQuery([name], (signal) =>
    api.post("/destinations/{name}/check", { name }, signal),
  );
  return (
    <Dialog title={`Check of ${name}`} wide onClose={onClose}>
      <Loaded query={check}>
        {({ server, problem, tables }) => (
          <>
            <Notice tone={problem ? "bad" : "good"}>{problem ?? server}</Notice>
            {tables.map(({ rule, table, problem, guarantee }, place) => (
              <Notice key={place} tone={problem ? "bad" : "plain"}>
                {`Table ${table} of ${rule}: ${problem ?? guarantee?.replaceAll("_", " ")}`}
              </Notice>
            ))}
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
