// One value outside the tree of components, which any of them can follow.

import { useEffect, useState } from "preact/hooks";

export interface Cell<T> {
  get(): T;
  set(value: T): void;
  /** Returns how to stop following. */
  follow(listener: (value: T) => void): () => void;
}

export function cell<T>(initial: T): Cell<T> {
  const listeners = new Set<(value: T) => void>();
  let current = initial;
  return {
    get: () => current,
    set(value) {
      current = value;
      for (const listener of listeners) listener(value);
    },
    follow(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

export function useCell<T>(followed: Cell<T>): T {
  const [, setSeen] = useState(followed.get());
  useEffect(() => {
    setSeen(followed.get());
    return followed.follow(setSeen);
  }, [followed]);
  return followed.get();
}
