import { useState } from "preact/hooks";
import { api } from "../api/client";
import type { Api } from "../api/types";
import { useAction } from "../api/useAction";
import { useQuery } from "../api/useQuery";
import { Field, NameField, SelectField, TextField } from "../forms/fields";
import { loadRoles } from "../forms/shapes";
import { type Closable, Dialog, FormDialog } from "../ui/Dialog";

export function NewTokenDialog({ team, onClose }: { team: string } & Closable) {
  const [name, setName] = useState("");
  const [role, setRole] = useState("viewer");
  const [lifetime, setLifetime] = useState("90d");
  const [source, setSource] = useState("");
  const [made, setMade] = useState<string>();
  const roles = useQuery(["roles"], loadRoles);
  const action = useAction(async () => {
    const body = {
      name,
      role: role as Api["Role"],
      expires_in: lifetime,
      source: (role === "writer" && source) || undefined,
    };
    setMade((await api.post("/teams/{team}/tokens", { team, body })).token);
  });
  if (made) {
    return (
      <Dialog title="Copy the token now" onClose={onClose}>
        <Field label="Token" hint="It is shown only this once.">
          {(control) => (
            <input
              {...control}
              readOnly
              value={made}
              onFocus={({ currentTarget }) => currentTarget.select()}
            />
          )}
        </Field>
      </Dialog>
    );
  }
  return (
    <FormDialog title={`New token for ${team}`} verb="Make the token" {...{ action, onClose }}>
      <NameField value={name} onChange={setName} />
      <div class="members">
        <SelectField
          label="Role"
          options={roles.data ?? []}
          error={roles.error?.message}
          value={role}
          onChange={setRole}
        />
        <TextField
          label="Expires in"
          hint="Such as `12h` or `30d`."
          required
          value={lifetime}
          onChange={setLifetime}
        />
      </div>
      {role === "writer" && (
        <TextField
          label="Source"
          hint="The only one that it may send to."
          placeholder="any that the team reads whole"
          value={source}
          onChange={setSource}
        />
      )}
    </FormDialog>
  );
}
