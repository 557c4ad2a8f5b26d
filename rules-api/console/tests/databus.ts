// A real `databus` process, with a database and a broker of its own.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "@playwright/test";

export const TOKEN = "the-operators-token";
export const PROBE = join(import.meta.dirname, "../../../tests/plugins/fixtures/probe.wasm");

export class Databus {
  url = "";
  /** All that it has printed. */
  output = "";
  readonly folder = mkdtempSync(join(tmpdir(), "databus-console-"));
  private readonly process: ChildProcess;

  private constructor(options: string[]) {
    this.process = spawn(
      process.env.DATABUS ?? "databus",
      [...options, "--listen", "127.0.0.1:0"],
      {
        cwd: this.folder,
        env: { ...process.env, DATABUS_ADMIN_TOKEN: TOKEN, TMPDIR: this.folder, NO_COLOR: "1" },
      },
    );
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream?.on("data", (text) => {
        this.output += text;
      });
    }
  }

  static async start(...options: string[]): Promise<Databus> {
    const databus = new Databus(options);
    const ready =
      options[0] === "dev" ? /API +http:\/\/(\S+)\s[\s\S]*kcat/ : /(127\.0\.0\.1:\d+)\D/;
    await expect.poll(() => databus.output, { timeout: 120_000 }).toMatch(ready);
    databus.url = `http://${ready.exec(databus.output)?.[1]}`;
    return databus;
  }

  /** For `dev --input -`. */
  send(...events: string[]) {
    this.process.stdin?.write(`${events.join("\n")}\n`);
  }

  /** `line` is a method and a path under `/api/v1/`. The operator sends it, and it must succeed. */
  async call<Answer>(line: string, body?: object): Promise<Answer> {
    const [method, path] = line.split(" ");
    const response = await fetch(`${this.url}/api/v1/${path}`, {
      method,
      headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" },
      body: body instanceof Blob ? body : JSON.stringify(body),
    });
    const text = await response.text();
    expect(response.status, `${line}: ${text}`).toBe(200);
    return JSON.parse(text);
  }

  apply(...documents: object[]) {
    return this.call("POST apply?wait=2m", documents);
  }

  /** It does what its configuration says; plugins/probe lists what it can. */
  uploadProbe(team: string) {
    return this.call(`PUT teams/${team}/plugins/probe`, new Blob([readFileSync(PROBE)]));
  }

  async tokenFor(team: string, role: string): Promise<string> {
    return (await this.call<{ token: string }>(`POST teams/${team}/tokens`, { role })).token;
  }

  async stop() {
    if (this.process.kill("SIGKILL")) await once(this.process, "exit");
    rmSync(this.folder, { recursive: true });
  }
}
