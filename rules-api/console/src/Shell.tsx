// What surrounds every page.

import type { ComponentChildren } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { useCell } from "./cell";
import { path } from "./location";
import { pageAt } from "./routes";
import { Sidebar } from "./Sidebar";
import { Failure } from "./ui/Notice";
import { Toasts } from "./ui/toasts";

export function Shell() {
  const { key, page } = pageAt(useCell(path));
  const main = useRef<HTMLElement>(null);
  const firstKey = useRef<string | undefined>(key);
  // As after a real page load, the keyboard goes on from the top of the new page.
  useEffect(() => {
    if (key === firstKey.current) return;
    firstKey.current = undefined;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [key]);
  return (
    <div class="shell">
      <Sidebar onSkip={() => main.current?.focus()} />
      <main ref={main} tabIndex={-1}>
        <Contained key={key}>{page}</Contained>
        <Toasts />
      </main>
    </div>
  );
}

/** A page that breaks leaves the others within reach. */
function Contained({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary(console.error);
  return error ? <Failure error={error} onRetry={retry} /> : children;
}
