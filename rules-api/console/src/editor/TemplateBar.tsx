import type { Api, Rule } from "../api/types";
import type { Catalog } from "./catalog";
import { TEMPLATES } from "./templates";

interface Props {
  rule: Rule;
  schema?: Api["SourceSchema"];
  catalog: Catalog;
  onChange(rule: Rule): void;
}

export function TemplateBar({ rule, schema, catalog, onChange }: Props) {
  return (
    <div class="row wrap">
      <span class="muted">Start from a template</span>
      {TEMPLATES.map(({ label, about, apply }) => {
        const applied = schema && apply(rule, schema, catalog);
        return (
          <button
            key={label}
            type="button"
            class="button"
            title={about}
            aria-disabled={!applied}
            onClick={() => applied && onChange(applied)}
          >
            {label}
          </button>
        );
      })}
    </div>
  );
}
