// A stand-in for an OIDC provider, which signs in one user without asking and checks what it is sent.

import { createHash, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export const CLIENT = "databus";

export async function startProvider(groups: string[], secret?: string) {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  /** The authorization request behind each code. */
  const requests = new Map<string, URLSearchParams>();

  function idToken(): string {
    const claims = {
      iss: issuer,
      aud: CLIENT,
      sub: "ada",
      exp: Math.floor(Date.now() / 1000) + 600,
      groups,
    };
    const parts = [{ alg: "RS256" }, claims].map((part) =>
      Buffer.from(JSON.stringify(part)).toString("base64url"),
    );
    return [
      ...parts,
      sign("sha256", Buffer.from(parts.join(".")), privateKey).toString("base64url"),
    ].join(".");
  }

  async function redeem(request: IncomingMessage) {
    const form = new URLSearchParams(await text(request));
    const asked = requests.get(form.get("code") ?? "");
    requests.delete(form.get("code") ?? "");
    const isClient = secret
      ? request.headers.authorization === `Basic ${btoa(`${CLIENT}:${encodeURIComponent(secret)}`)}`
      : form.get("client_id") === CLIENT;
    const challenge = createHash("sha256")
      .update(form.get("code_verifier") ?? "")
      .digest("base64url");
    const isProven =
      asked?.get("code_challenge") === challenge &&
      asked.get("redirect_uri") === form.get("redirect_uri");
    if (!isClient) return { error: "invalid_client" };
    return isProven && form.get("grant_type") === "authorization_code"
      ? { id_token: idToken() }
      : { error: "invalid_grant" };
  }

  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", issuer);
    if (pathname === "/authorize") {
      const code = randomUUID();
      requests.set(code, searchParams);
      const answer = new URLSearchParams({ code, state: searchParams.get("state") ?? "" });
      return response
        .writeHead(302, { location: `${searchParams.get("redirect_uri")}?${answer}` })
        .end();
    }
    const answers: Record<string, () => unknown> = {
      "/.well-known/openid-configuration": () => ({
        issuer,
        jwks_uri: `${issuer}/keys`,
        authorization_endpoint: `${issuer}/authorize`,
        token_endpoint: `${issuer}/token`,
      }),
      "/keys": () => ({ keys: [publicKey.export({ format: "jwk" })] }),
      "/token": () => redeem(request),
    };
    return response.end(JSON.stringify(await answers[pathname]?.()));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const issuer: string = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return issuer;
}
