// Calls the API. The paths, parameters, bodies and answers are checked against its OpenAPI document.

import { endSession, token } from "../session/token";
import { type Fields, isObject, parseFigures, parseJson } from "../text/json";
import type { paths } from "./schema";
import type { Api } from "./types";

type Method = "get" | "post" | "put" | "delete";
type Routes = { [P in keyof paths as P extends `/api/v1${infer Rest}` ? Rest : never]: paths[P] };
type Json<T> = T extends { content: { "application/json": infer Value } } ? Value : never;
type Given<T> = [NonNullable<T>] extends [never] ? unknown : NonNullable<T>;
type Body<T> = T extends { requestBody: infer Content }
  ? { body: [Json<Content>] extends [never] ? Blob : Json<Content> }
  : unknown;

export type Path<M extends Method> = {
  [P in keyof Routes]: Routes[P][M] extends undefined ? never : P;
}[keyof Routes];

/** The path's placeholders, the query and the body, side by side. */
export type Input<M extends Method, P extends Path<M>> = Routes[P][M] extends {
  parameters: { path?: infer Placeholders; query?: infer Query };
}
  ? Given<Placeholders> & Given<Query> & Body<Routes[P][M]>
  : never;

export type Output<M extends Method, P extends Path<M>> = Routes[P][M] extends {
  responses: { 200: infer Answer };
}
  ? Json<Answer>
  : never;

/** A refusal by the server, or with status 0, no answer at all. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
    readonly mistake?: Api["Mistake"],
  ) {
    super(message);
  }

  /** Whether the same request would be refused again. */
  get isFinal(): boolean {
    return [400, 403, 404, 413, 422].includes(this.status);
  }
}

export const api = {
  get: caller("get"),
  post: caller("post"),
  put: caller("put"),
  delete: caller("delete"),
};

/** Whose a token is, without signing in with it. */
export function holderOf(bearer: string, signal: AbortSignal) {
  return send("get", "/whoami", {}, signal, bearer) as Promise<Output<"get", "/whoami">>;
}

/** The paths that answer with documents or events, which may be sent back. */
const VERBATIM = /\/(diff|history|sample|(teams|sources|destinations|values|rules)(\/\{\w+\})?)$/;

function caller<M extends Method>(method: M) {
  return <P extends Path<M>>(path: P, input: Input<M, P>, signal?: AbortSignal) =>
    send(method, path, input as Fields, signal) as Promise<Output<M, P>>;
}

async function send(
  method: Method,
  path: string,
  input: Fields,
  signal?: AbortSignal,
  bearer = token.get(),
) {
  const { body, ...parameters } = input;
  const request = {
    method,
    signal,
    headers: {
      "content-type": body instanceof Blob ? "application/octet-stream" : "application/json",
      ...(bearer && { authorization: `Bearer ${bearer}` }),
    },
    body: body instanceof Blob ? body : JSON.stringify(body),
  };
  const response = await fetch(urlOf(path, parameters), request).catch(() => {
    throw new ApiError("The server does not answer.", 0);
  });
  if (response.ok) return (VERBATIM.test(path) ? parseJson : parseFigures)(await response.text());

  const error = await refusal(response);
  if (error.status === 401 && bearer && bearer === token.get()) endSession(error.message);
  throw error;
}

function urlOf(path: string, parameters: Fields): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  const filled = path.replace(/\{(\w+)\}/g, (_, name: string) => {
    query.delete(name);
    return encodeURIComponent(String(parameters[name]));
  });
  return `api/v1${filled}${query.size ? `?${query}` : ""}`;
}

async function refusal(response: Response): Promise<ApiError> {
  // A proxy on the way may answer with a page of its own.
  const body: unknown = await response.json().catch(() => undefined);
  const problem = isObject(body) ? (body as Partial<Api["Problem"]>) : {};
  const detail = problem.detail ?? `The server answered with status ${response.status}.`;
  return new ApiError(detail, response.status, problem.mistake ?? undefined);
}
