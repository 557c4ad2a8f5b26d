// The states that anything loaded goes through: loading, failed, empty and there.

import type { ComponentChildren } from "preact";
import { ApiError } from "../api/client";
import type { Query } from "../api/useQuery";
import { Failure } from "./Notice";

interface Props<T> {
  query: Query<T>;
  children(data: T): ComponentChildren;
}

/** When a refresh fails, the last data stays under the error. */
export function Loaded<T>({ query: { data, error, reload }, children }: Props<T>) {
  const isFinal = error instanceof ApiError && error.isFinal;
  return (
    <>
      <Failure error={error} onRetry={isFinal ? undefined : reload} />
      {data === undefined ? !error && <Loading /> : children(data)}
    </>
  );
}

export function Loading() {
  return (
    <p class="loading" role="status">
      Loading…
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <p class="strong">{title}</p>
      {children && <p class="muted">{children}</p>}
    </div>
  );
}
