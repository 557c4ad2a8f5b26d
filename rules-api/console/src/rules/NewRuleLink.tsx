import { useCaller } from "../session/caller";

export function NewRuleLink() {
  if (!useCaller().editsAnyTeam) return null;
  return (
    <a class="button primary" href="#/new-rule">
      New rule
    </a>
  );
}
