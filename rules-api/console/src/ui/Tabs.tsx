import type { ComponentChildren } from "preact";
import type { Key } from "../api/types";
import { linkTo } from "../location";
import { words } from "../text/format";

interface Props {
  of: Key;
  /** The first, unless it names another. */
  current?: string;
  tabs: Record<string, ComponentChildren>;
}

/** The parts of a resource's page, each with an address of its own. One that is false is left out. */
export function Tabs({ of, current, tabs }: Props) {
  const names = Object.keys(tabs).filter((name) => tabs[name]);
  const shown = names.find((name) => name === current) ?? names[0];
  return (
    <>
      <nav class="tabs" aria-label="Sections">
        {names.map((name) => (
          <a key={name} href={linkTo(of, name)} aria-current={name === shown ? "page" : undefined}>
            {words(name)}
          </a>
        ))}
      </nav>
      <div key={shown} class="stack">
        {shown && tabs[shown]}
      </div>
    </>
  );
}
