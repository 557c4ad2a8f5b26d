export type Mode = "Form" | "YAML";

interface Props {
  mode: Mode;
  /** The id of the form that it switches. */
  form: string;
  onChange(mode: Mode): void;
}

export function ModeSwitch({ mode, form, onChange }: Props) {
  function choose(chosen: Mode) {
    // Text that cannot be read is not in the document yet, and would be lost.
    const texts = document.getElementById(form)?.querySelectorAll("textarea") ?? [];
    const unreadable = [...texts].find((text) => text.validity.customError);
    if (unreadable) unreadable.reportValidity();
    else onChange(chosen);
  }
  return (
    <div class="switch">
      {(["Form", "YAML"] as const).map((each) => (
        <button key={each} type="button" aria-pressed={each === mode} onClick={() => choose(each)}>
          {each}
        </button>
      ))}
    </div>
  );
}
