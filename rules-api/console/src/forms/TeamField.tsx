import { useEffect } from "preact/hooks";
import { listResources } from "../api/resources";
import { useQuery } from "../api/useQuery";
import { useCaller } from "../session/caller";
import { SelectField } from "./fields";

/** A choice among the teams that the caller may edit. It picks the first by itself. */
export function TeamField({ value, onChange }: { value: string; onChange(team: string): void }) {
  const teams = useQuery(["teams"], (signal) => listResources("Team", signal));
  const { mayEdit } = useCaller();
  const options = teams.data?.map(({ name }) => name).filter(mayEdit) ?? [];
  const [first] = options;
  useEffect(() => {
    if (!value && first) onChange(first);
  }, [value, first, onChange]);
  return (
    <SelectField
      label="Team"
      required
      error={teams.error?.message}
      {...{ options, value, onChange }}
    />
  );
}
