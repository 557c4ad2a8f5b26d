import type { Api } from "../api/types";
import { SelectField } from "../forms/fields";
import { ParsedField } from "../forms/ParsedField";
import { BUILTINS, builtinOf } from "../plugins/builtins";
import { withField } from "../text/json";
import { ListCard } from "./ListCard";
import { mistakeIn, type PartProps } from "./part";

const UNPINNED = "A saved step keeps its version, until you choose one here.";

const startingStep = (plugin: string): Api["Step"] =>
  withField({ plugin }, "config", builtinOf(plugin)?.example);

export function Steps({ rule, catalog, mistake, onChange }: PartProps) {
  const own = catalog.plugins.filter(({ team }) => team === rule.team);
  const plugins = [
    ...own.flatMap(({ name, versions }) => [
      name,
      ...versions.map(({ version }) => `${name}@${version}`),
    ]),
    ...BUILTINS.map(({ name }) => `builtin/${name}`),
  ];
  const family = (plugin: string) => plugin.split("@")[0];
  return (
    <ListCard
      noun="Step"
      about="Without steps, events are delivered as they are."
      entries={rule.steps ?? []}
      fresh={startingStep("builtin/reshape")}
      mistakeAt={(place) => mistakeIn(`steps[${place}]`, mistake)}
      onChange={(steps) => onChange(withField(rule, "steps", steps.length > 0 ? steps : undefined))}
    >
      {(step, change) => (
        <>
          <div class="members">
            <SelectField
              label="Plugin"
              hint={
                builtinOf(step.plugin)?.about ?? (step.plugin.includes("@") ? undefined : UNPINNED)
              }
              options={plugins}
              value={step.plugin}
              onChange={(plugin) =>
                change(
                  family(plugin) === family(step.plugin)
                    ? { ...step, plugin }
                    : startingStep(plugin),
                )
              }
            />
            <SelectField
              label="On reject"
              options={["dead_letter", "drop"] satisfies Api["OnReject"][]}
              value={step.on_reject ?? "dead_letter"}
              onChange={(choice) => change(withField(step, "on_reject", choice))}
            />
          </div>
          <ParsedField
            label="Configuration"
            placeholder="YAML"
            value={step.config}
            onChange={(config) => change(withField(step, "config", config))}
          />
        </>
      )}
    </ListCard>
  );
}
