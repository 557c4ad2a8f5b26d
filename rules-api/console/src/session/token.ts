// The bearer token. It lasts as long as the tab, and is never a cookie, so no other site can use it.

import { cell } from "../cell";

const KEY = "databus.token";

export const token = cell(sessionStorage.getItem(KEY));
/** Why the last session ended, or the last sign-in failed. */
export const refusal = cell<string | undefined>(undefined);

/** A link's token, until the user takes it or leaves it. */
export const offered = cell<string | undefined>(undefined);

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export function startSession(text: string) {
  // Anything else cannot go in a header, and the browser would blame the network.
  if (!/^[ -~]+$/.test(text)) return endSession("That is not a token: copy it again.");
  sessionStorage.setItem(KEY, text);
  refusal.set(undefined);
  token.set(text);
}

export function endSession(reason?: string) {
  sessionStorage.removeItem(KEY);
  refusal.set(reason);
  token.set(null);
}

/** Takes drafts along, unlike a session that merely ran out. */
export function signOut() {
  sessionStorage.clear();
  endSession();
}

/** A link's token is in the fragment, which no server sees, and leaves the address at once. */
export function takeTokenFromLink() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return;
  history.replaceState(null, "", location.pathname);
  if (LOOPBACK.test(location.hostname)) acceptLink(given);
  else offered.set(given);
}

/** Drafts stay behind with whoever was signed in. */
export function acceptLink(given: string) {
  if (given !== token.get()) signOut();
  startSession(given);
  offered.set(undefined);
}
