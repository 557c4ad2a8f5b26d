import { useState } from "preact/hooks";
import { api } from "../api/client";
import { type Owned, referenceTo } from "../api/types";
import { useAction } from "../api/useAction";
import { Field, NameField } from "../forms/fields";
import { TeamField } from "../forms/TeamField";
import { linkTo, navigate } from "../location";
import { type Closable, FormDialog } from "../ui/Dialog";
import { tell } from "../ui/toasts";

/** With `plugin`, the upload is its next version. */
export function UploadDialog({ plugin, onClose }: { plugin?: Owned } & Closable) {
  const [team, setTeam] = useState(plugin?.team ?? "");
  const [typedName, setName] = useState(plugin?.name);
  const [file, setFile] = useState<File>();
  const name = typedName ?? nameOf(file);
  const action = useAction(async () => {
    const { changes } = await api.put("/teams/{team}/plugins/{name}", {
      team,
      name,
      body: file ?? new Blob(),
    });
    tell(`${referenceTo({ team, name })} is at version ${changes[0]?.version}`);
    onClose();
    navigate(linkTo({ kind: "Plugin", team, name }));
  });
  return (
    <FormDialog
      title={plugin ? "Upload a version" : "Upload a plugin"}
      verb="Upload"
      {...{ action, onClose }}
    >
      <Field
        label="WebAssembly file"
        hint="What `databus plugin build` makes. A rule keeps its version until you choose another in its step."
        required
      >
        {(control) => (
          <input
            {...control}
            type="file"
            accept=".wasm"
            onChange={({ currentTarget }) => setFile(currentTarget.files?.[0])}
          />
        )}
      </Field>
      {!plugin && (
        <div class="members">
          <TeamField value={team} onChange={setTeam} />
          <NameField value={name} onChange={setName} />
        </div>
      )}
    </FormDialog>
  );
}

function nameOf(file?: File): string {
  const stem = file?.name.toLowerCase().replace(/\.wasm$/, "") ?? "";
  return stem.replace(/[^a-z0-9]+/g, "-");
}
