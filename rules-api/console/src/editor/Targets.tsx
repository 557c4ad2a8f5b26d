import type { Api } from "../api/types";
import { Fold } from "../forms/Fold";
import { SelectField } from "../forms/fields";
import { Members } from "../forms/Members";
import { grantedTo, simplestDestination } from "./catalog";
import { trialName } from "./draft";
import { ListCard } from "./ListCard";
import { mistakeIn, type PartProps } from "./part";
import { kindOf, suggestedTarget, targetFieldsOf } from "./places";

export function Targets({ rule, catalog, mistake, onChange }: PartProps) {
  const granted = grantedTo(rule.team, catalog.destinations);
  const suggest = (destination = simplestDestination(rule.team, catalog)) =>
    destination && suggestedTarget(trialName(rule), destination);

  function fields(target: Api["Target"], change: (target: Api["Target"]) => void) {
    const named = (name: string) => granted.find((each) => each.name === name);
    const destination = named(target.destination);
    const { main: mainNames, takes } = targetFieldsOf(destination);
    const members = catalog.shapes.Target.filter(({ name }) => name !== "destination");
    const main = mainNames.flatMap((wanted) => members.filter(({ name }) => name === wanted));
    const fits = (name: string) => takes(name) || name in target;
    const others = members.filter(({ name }) => !mainNames.includes(name) && fits(name));
    const moved = (name: string) =>
      kindOf(named(name)) === kindOf(destination)
        ? { ...target, destination: name }
        : suggest(named(name));
    return (
      <>
        <SelectField
          label="Destination"
          options={granted.map(({ name }) => name)}
          value={target.destination}
          onChange={(name) => change(moved(name) ?? target)}
        />
        <Members members={main} value={target} onChange={change} />
        <Fold title="More options" open={others.some(({ name }) => name in target)}>
          <Members members={others} value={target} onChange={change} />
        </Fold>
      </>
    );
  }

  return (
    <ListCard
      noun="Target"
      about="A rule needs at least one target."
      entries={rule.to}
      fresh={suggest()}
      mistakeAt={(place) => mistakeIn(`to[${place}]`, mistake)}
      onChange={(to) => onChange({ ...rule, to })}
    >
      {fields}
    </ListCard>
  );
}
