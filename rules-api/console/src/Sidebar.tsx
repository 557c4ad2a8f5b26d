import { useState } from "preact/hooks";
import { useCell } from "./cell";
import { path } from "./location";
import { useCaller } from "./session/caller";
import { signOut } from "./session/token";
import { Icon, IconButton, type IconName } from "./ui/Icon";
import { Brand } from "./ui/Page";
import { toggleTheme } from "./ui/theme";

interface Entry {
  label: string;
  icon: IconName;
  /** It leads to the first, and is current on all. */
  sections: string[];
  needs?: "editor" | "operator";
}

const GROUPS: Record<string, Entry[]> = {
  Routing: [
    { label: "Flow", icon: "flow", sections: ["", "flow"] },
    { label: "Rules", icon: "rule", sections: ["rules", "new-rule"] },
    { label: "Dead letters", icon: "letter", sections: ["dead-letters"] },
    { label: "Plugins", icon: "plugin", sections: ["plugins", "builtins"] },
    { label: "Values", icon: "value", sections: ["values"] },
  ],
  Platform: [
    { label: "Sources", icon: "source", sections: ["sources"] },
    { label: "Destinations", icon: "destination", sections: ["destinations"] },
    { label: "Teams", icon: "team", sections: ["teams"] },
    { label: "Tokens", icon: "token", sections: ["tokens"], needs: "editor" },
    { label: "Routers", icon: "router", sections: ["routers"], needs: "operator" },
    { label: "Audit log", icon: "audit", sections: ["audit"] },
  ],
};

export function Sidebar({ onSkip }: { onSkip(): void }) {
  const caller = useCaller();
  const here = useCell(path);
  const section = here.split("/")[1] ?? "";
  // On a narrow screen, the menu folds away again once it has led somewhere.
  const [openAt, setOpenAt] = useState<string>();
  if (openAt !== undefined && openAt !== here) setOpenAt(undefined);
  const allowed = { editor: caller.editsAnyTeam, operator: caller.operator };
  return (
    <header class="sidebar">
      <button type="button" class="button skip" onClick={onSkip}>
        Skip to the content
      </button>
      <div class="row spread">
        <Brand />
        <button
          type="button"
          class="button menu"
          aria-expanded={openAt === here}
          onClick={() => setOpenAt(openAt === here ? undefined : here)}
        >
          Menu
        </button>
      </div>
      <nav aria-label="Pages" class={openAt === here ? "open" : undefined}>
        {Object.entries(GROUPS).map(([group, entries]) => (
          <div key={group}>
            <p class="eyebrow">{group}</p>
            {entries
              .filter(({ needs }) => !needs || allowed[needs])
              .map(({ label, icon, sections }) => (
                <a
                  key={label}
                  href={`#/${sections[0]}`}
                  aria-current={sections.includes(section) ? "page" : undefined}
                >
                  <Icon name={icon} />
                  {label}
                </a>
              ))}
          </div>
        ))}
        <div class="account">
          <span class="clip" title={caller.name}>
            {caller.name}
          </span>
          <IconButton icon="theme" label="Switch between light and dark" onClick={toggleTheme} />
          <IconButton icon="leave" label="Sign out" onClick={signOut} />
        </div>
      </nav>
    </header>
  );
}
