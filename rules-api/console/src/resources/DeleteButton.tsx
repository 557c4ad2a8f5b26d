import { api } from "../api/client";
import { WAIT } from "../api/resources";
import { type Key, referenceTo } from "../api/types";
import { navigate } from "../location";
import { type Closable, FormDialog, Opener } from "../ui/Dialog";
import { tellOutcome } from "../ui/toasts";
import { useBacklogConsent } from "./useBacklogConsent";

const CONSEQUENCES: Partial<Record<Key["kind"], string>> = {
  Rule: "It stops delivering, and its replays are cancelled.",
  Source: "Its position is forgotten: added again, it starts afresh.",
  Team: "Its tokens stop working.",
  Plugin: "All of its versions go.",
};

export function DeleteButton({ of }: { of: Key }) {
  return <Opener label="Delete">{(close) => <DeleteDialog of={of} onClose={close} />}</Opener>;
}

function DeleteDialog({ of, onClose }: { of: Key } & Closable) {
  const noun = of.kind.toLowerCase();
  const { action, consent } = useBacklogConsent(async (discard_backlog) => {
    const receipt = await api.post("/delete", { body: [of], discard_backlog, wait: WAIT });
    tellOutcome(`Deleted ${referenceTo(of)}`, receipt);
    navigate(`#/${noun}s`);
  });
  return (
    <FormDialog
      title={`Delete ${noun} ${referenceTo(of)}?`}
      verb="Delete"
      danger
      {...{ action, onClose }}
    >
      <p>{CONSEQUENCES[of.kind] ?? "It cannot be deleted while a rule uses it."}</p>
      {consent}
    </FormDialog>
  );
}
