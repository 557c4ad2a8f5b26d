import { useAction } from "../api/useAction";
import { tell } from "./toasts";

interface Props {
  label: string;
  change(): Promise<unknown>;
}

/** For a change that needs no questions, since it is easily undone. */
export function ActionButton({ label, change }: Props) {
  const action = useAction(() => change().catch((error: Error) => tell(error.message, "bad")));
  return (
    <button type="button" class="button" aria-busy={action.isRunning} onClick={action.run}>
      {label}
    </button>
  );
}
