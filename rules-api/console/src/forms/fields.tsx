// Inputs with their labels, hints and errors.

import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { Explanation } from "../ui/Notice";

export interface Labelled {
  label: string;
  /** Text between backticks is shown as code. */
  hint?: string;
  error?: string;
  required?: boolean;
}

export interface Editing<T> extends Labelled {
  value: T;
  onChange(value: T): void;
  placeholder?: string;
  disabled?: boolean;
}

interface Control {
  id: string;
  required?: boolean;
  "aria-describedby": string;
  "aria-invalid": boolean;
}

interface FieldProps extends Labelled {
  children(control: Control): ComponentChildren;
}

export function Field({ label, hint, error, required, children }: FieldProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, required, "aria-describedby": `${id}-help`, "aria-invalid": Boolean(error) })}
      <div id={`${id}-help`} class={error ? "help error" : "help"}>
        {error ? <Explanation text={error} /> : <Hint text={hint} />}
      </div>
    </div>
  );
}

export function Hint({ text }: { text?: string }) {
  if (!text) return null;
  const parts = text.split("`");
  return <>{parts.map((part, place) => (place % 2 ? <code key={part}>{part}</code> : part))}</>;
}

interface TextProps extends Editing<string> {
  type?: "password";
  pattern?: string;
}

export function TextField({
  value,
  onChange,
  placeholder,
  disabled,
  type,
  pattern,
  ...field
}: TextProps) {
  return (
    <Field {...field}>
      {(control) => (
        <input
          {...control}
          {...{ value, placeholder, disabled, pattern }}
          type={type as "text"}
          spellcheck={false}
          onInput={(event) => onChange(event.currentTarget.value)}
        />
      )}
    </Field>
  );
}

export function NameField(props: Omit<Editing<string>, "label">) {
  const hint = props.disabled ? undefined : "Of a–z, 0–9 and hyphens.";
  return <TextField label="Name" hint={hint} pattern="[a-z0-9\-]{1,100}" required {...props} />;
}

interface SelectProps extends Editing<string> {
  options: string[];
}

/** A `placeholder` names the choice of nothing. A value outside the options is offered too. */
export function SelectField({
  value,
  onChange,
  options,
  placeholder,
  disabled,
  ...field
}: SelectProps) {
  const all = new Set([...(placeholder === undefined ? [] : [""]), ...options, value]);
  return (
    <Field {...field}>
      {(control) => (
        <select
          {...control}
          {...{ value, disabled }}
          onChange={(event) => onChange(event.currentTarget.value)}
        >
          {[...all].map((option) => (
            <option key={option} value={option}>
              {option || placeholder}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function CheckField({ label, hint, value, onChange }: Editing<boolean>) {
  return (
    <div class="field">
      <label class="row">
        <input
          type="checkbox"
          checked={value}
          onChange={(event) => onChange(event.currentTarget.checked)}
        />
        {label}
      </label>
      <div class="help">
        <Hint text={hint} />
      </div>
    </div>
  );
}

export function Filter({ label, value, onChange }: Editing<string>) {
  return (
    <input
      type="search"
      class="filter"
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  );
}
