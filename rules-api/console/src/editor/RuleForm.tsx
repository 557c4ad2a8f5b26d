import type { Rule } from "../api/types";
import { Fold } from "../forms/Fold";
import { NameField, SelectField } from "../forms/fields";
import { ParsedField } from "../forms/ParsedField";
import { PathField } from "../forms/PathField";
import { useLatch } from "../forms/useLatch";
import { useCaller } from "../session/caller";
import { withField } from "../text/json";
import { Card } from "../ui/Page";
import { grantedTo } from "./catalog";
import { movedTo, renamed } from "./draft";
import { mistakeIn, type PartProps } from "./part";
import { Steps } from "./Steps";
import { Targets } from "./Targets";

export function RuleForm({ isNew, ...part }: PartProps & { isNew: boolean }) {
  const { rule, catalog, mistake, onChange } = part;
  const { team, name } = rule;
  const { mayEdit } = useCaller();
  const set = (field: keyof Rule) => (value: unknown) => onChange(withField(rule, field, value));
  const when = { label: "Condition", error: mistakeIn("when", mistake) };
  const filter = rule.when ?? "";
  const isPattern = useLatch(typeof filter !== "string");
  return (
    <>
      <Card title="Events">
        <div class="members thirds">
          <SelectField
            label="Team"
            options={catalog.teams.filter(mayEdit)}
            disabled={!isNew}
            value={team}
            onChange={(team) => onChange(movedTo(team, rule, catalog))}
          />
          <NameField
            disabled={!isNew}
            value={name}
            onChange={(name) => onChange(renamed(rule, { team, name }, catalog))}
          />
          <SelectField
            label="Source"
            options={grantedTo(team, catalog.sources).map(({ name }) => name)}
            error={mistakeIn("source", mistake)}
            value={rule.source}
            onChange={set("source")}
          />
        </div>
        {typeof filter === "string" && !isPattern ? (
          <PathField
            {...when}
            hint="Type `$` for the fields, or click one in an event. Join clauses with `&&` and `||`."
            placeholder="Every event"
            value={filter}
            onChange={(text) => set("when")(text || undefined)}
          />
        ) : (
          <ParsedField
            {...when}
            hint="A pattern, or a list of conditions."
            value={rule.when}
            onChange={set("when")}
          />
        )}
        <Fold title="Key and headers" open={rule.meta !== undefined}>
          <ParsedField
            label="Metadata"
            hint="A further condition, over `topic`, `partition`, `key`, `headers` and `timestamp`."
            placeholder="headers: { region: [eu] }"
            error={mistakeIn("meta", mistake)}
            value={rule.meta}
            onChange={set("meta")}
          />
        </Fold>
      </Card>
      <Steps {...part} />
      <Targets {...part} />
    </>
  );
}
