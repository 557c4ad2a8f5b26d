// Signs in through the OIDC provider, by the authorization code flow with PKCE.

import { api } from "../api/client";
import type { Api } from "../api/types";
import { navigate } from "../location";
import { endSession, startSession } from "./token";

const KEY = "databus.sign-in";

/** What must outlast the visit to the provider. */
interface Attempt {
  state: string;
  verifier: string;
  page: string;
}

const redirectUri = () => location.origin + location.pathname;
const random = () => base64Url(crypto.getRandomValues(new Uint8Array(32)));

export async function goToProvider(provider: Api["OidcProvider"]) {
  if (!isSecureContext)
    throw new Error("Single sign-on needs the console to be served over HTTPS.");
  const attempt: Attempt = { state: random(), verifier: random(), page: location.hash };
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(attempt.verifier));
  const url = new URL(provider.authorization_endpoint);
  for (const [name, value] of Object.entries({
    response_type: "code",
    client_id: provider.client_id,
    scope: provider.scope,
    redirect_uri: redirectUri(),
    state: attempt.state,
    code_challenge: base64Url(new Uint8Array(hash)),
    code_challenge_method: "S256",
  })) {
    url.searchParams.set(name, value);
  }
  sessionStorage.setItem(KEY, JSON.stringify(attempt));
  location.assign(url);
}

/** Does nothing unless the provider has just sent the browser back. */
export async function returnFromProvider() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state")) return;
  history.replaceState(null, "", location.pathname);
  const attempt: Attempt | null = JSON.parse(sessionStorage.getItem(KEY) ?? "null");
  sessionStorage.removeItem(KEY);
  try {
    if (attempt?.state !== answer.get("state")) throw new Error("That sign-in did not start here.");
    const code = answer.get("code");
    if (!code) throw new Error(answer.get("error_description") ?? String(answer.get("error")));
    const body = { code, code_verifier: attempt.verifier, redirect_uri: redirectUri() };
    startSession((await api.post("/sign-in", { body })).token);
    navigate(attempt.page);
  } catch (error) {
    endSession((error as Error).message);
  }
}

function base64Url(bytes: Uint8Array): string {
  const text = btoa(String.fromCharCode(...bytes));
  return text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
