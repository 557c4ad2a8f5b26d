// The rule on one side, and on the other what it does with real events.

import { useId, useState } from "preact/hooks";
import { ApiError, api } from "../api/client";
import { keyOf } from "../api/resources";
import { type Rule, referenceTo } from "../api/types";
import { SETTLE, useGet, useQuery } from "../api/useQuery";
import { withClause } from "../events/clause";
import { PreviewView } from "../events/PreviewView";
import { Form } from "../forms/Form";
import { type Mode, ModeSwitch } from "../forms/ModeSwitch";
import { ParsedField } from "../forms/ParsedField";
import { EventFields } from "../forms/PathField";
import { linkTo, navigate } from "../location";
import { ReviewDialog } from "../resources/ReviewDialog";
import { isSame } from "../text/json";
import { Badge } from "../ui/Badge";
import { Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import type { Catalog } from "./catalog";
import { RULE_YAML, trialName } from "./draft";
import { RuleForm } from "./RuleForm";
import { Samples } from "./Samples";
import { TemplateBar } from "./TemplateBar";
import { useDraft } from "./useDraft";

/** `stored` has no name if the rule is new. */
export function Editor({ stored, catalog }: { stored: Rule; catalog: Catalog }) {
  const { start, rule, change, forget } = useDraft(stored);
  const [mode, setMode] = useState<Mode>("Form");
  const [isReviewing, setReviewing] = useState(false);
  const [form, isNew] = [useId(), start.name === ""];

  const tried = { ...rule, ...trialName(rule) };
  const schema = useGet(
    "/sources/{name}/schema",
    { name: rule.source, team: rule.team },
    { settle: SETTLE },
  );
  const preview = useQuery(
    [tried],
    (signal) =>
      api.post("/teams/{team}/rules/{name}/preview", { ...trialName(rule), body: [tried] }, signal),
    { settle: SETTLE },
  );
  const mistake = preview.error instanceof ApiError ? preview.error.mistake : undefined;

  function leave(link: string) {
    forget();
    navigate(link);
  }

  const actions = (
    <>
      <ModeSwitch mode={mode} form={form} onChange={setMode} />
      <button
        type="button"
        class="button"
        onClick={() => leave(isNew ? "#/rules" : linkTo(keyOf(start)))}
      >
        Discard
      </button>
      <button type="submit" form={form} class="button primary">
        Review and save
      </button>
    </>
  );
  return (
    <Page
      title={isNew ? "New rule" : `Edit ${referenceTo(start)}`}
      parent={{ label: "Rules", href: "#/rules" }}
      note={!isSame(rule, start) && <Badge tone="plain">Unsaved draft</Badge>}
      actions={actions}
    >
      {isNew && (
        <TemplateBar rule={rule} schema={schema.data} catalog={catalog} onChange={change} />
      )}
      <div class="columns">
        <Form id={form} onSubmit={() => setReviewing(true)}>
          {mode === "Form" ? (
            <EventFields.Provider value={schema.data?.fields ?? []}>
              <RuleForm {...{ rule, catalog, isNew, mistake }} onChange={change} />
            </EventFields.Provider>
          ) : (
            <div class="card card-body">
              <ParsedField
                label="Rule as YAML"
                notation={RULE_YAML}
                value={rule}
                onChange={(read) => change(read as Rule)}
              />
            </div>
          )}
        </Form>
        <div class="stack">
          <Samples
            rule={tried}
            onPick={(clause) => change({ ...rule, when: withClause(rule.when, clause) })}
          />
          <Card
            title="Preview"
            note={preview.isStale ? "Trying…" : "A dry run on the latest events"}
          >
            <Loaded query={preview}>{(data) => <PreviewView preview={data} />}</Loaded>
          </Card>
        </div>
      </div>
      {isReviewing && (
        <ReviewDialog
          document={rule}
          start={isNew ? undefined : start}
          onClose={() => setReviewing(false)}
          onSaved={() => leave(linkTo(keyOf(rule)))}
        />
      )}
    </Page>
  );
}
