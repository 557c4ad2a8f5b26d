// Edits a team, a source, a destination or a value, as a form or as YAML.

import { useId, useState } from "preact/hooks";
import { keyOf } from "../api/resources";
import { type Kind, type Resource, referenceTo } from "../api/types";
import { useQuery } from "../api/useQuery";
import { Form } from "../forms/Form";
import { Members } from "../forms/Members";
import { type Mode, ModeSwitch } from "../forms/ModeSwitch";
import { type Notation, ParsedField } from "../forms/ParsedField";
import { loadShapes } from "../forms/shapes";
import { useCaller } from "../session/caller";
import { isObject } from "../text/json";
import { parseYaml, toYaml } from "../text/yaml";
import { type Closable, Dialog } from "../ui/Dialog";
import { Loaded } from "../ui/Loaded";
import { DestinationForm } from "./DestinationForm";
import { ReviewDialog } from "./ReviewDialog";
import { ValueForm } from "./ValueForm";

interface Props extends Closable {
  kind: Kind;
  /** Nothing, for a new one. */
  start?: Resource;
}

function notationOf(kind: Kind): Notation {
  function read(text: string) {
    const document = parseYaml(text);
    if (isObject(document) && document.kind === kind) return document;
    throw new Error(`This document starts with \`kind: ${kind}\`.`);
  }
  return { read, write: toYaml };
}

export function DocumentDialog({ kind, start, onClose }: Props) {
  const [team] = Object.keys(useCaller().teams);
  const [document, setDocument] = useState(
    start ?? ({ kind, ...(kind === "Value" && { team }) } as Resource),
  );
  const [mode, setMode] = useState<Mode>("Form");
  const [isReviewing, setReviewing] = useState(false);
  const [shapes, form] = [useQuery(["shapes"], loadShapes), useId()];
  const fixed = start ? ["kind", "team", "name"] : ["kind"];
  const title = start ? `Edit ${referenceTo(keyOf(start))}` : `New ${kind.toLowerCase()}`;
  return (
    <Dialog title={title} wide onClose={onClose}>
      <Form id={form} onSubmit={() => setReviewing(true)}>
        {mode === "Form" ? (
          <Loaded query={shapes}>
            {(all) => {
              const members = all[kind].filter(({ name }) => !fixed.includes(name));
              if (document.kind === "Destination")
                return (
                  <DestinationForm members={members} value={document} onChange={setDocument} />
                );
              if (document.kind === "Value")
                return <ValueForm members={members} value={document} onChange={setDocument} />;
              return <Members members={members} value={document} onChange={setDocument} />;
            }}
          </Loaded>
        ) : (
          <ParsedField
            label={`${kind} as YAML`}
            notation={notationOf(kind)}
            value={document}
            onChange={(read) => setDocument(read as Resource)}
          />
        )}
        <div class="row spread dialog-foot">
          <ModeSwitch mode={mode} form={form} onChange={setMode} />
          <button type="submit" class="button primary">
            Review and save
          </button>
        </div>
      </Form>
      {isReviewing && (
        <ReviewDialog
          {...{ document, start }}
          onClose={() => setReviewing(false)}
          onSaved={onClose}
        />
      )}
    </Dialog>
  );
}
