// What the browser tests share. Each of them also fails on a script error or a breach of the policy.

import { join } from "node:path";
import { test as base, expect, type Page } from "@playwright/test";
import axe from "axe-core";
import { Databus, TOKEN } from "./databus";

export { expect };

export const test = base.extend<{ start: typeof Databus.start }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from here.
  start: async ({}, provide) => {
    const running: Databus[] = [];
    await provide(async (...options) => {
      const databus = await Databus.start(...options);
      running.push(databus);
      return databus;
    });
    await Promise.all(running.map((databus) => databus.stop()));
  },

  page: async ({ page }, provide) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      const isRefusal = message.text().startsWith("Failed to load resource");
      if (message.type() === "error" && !isRefusal) faults.push(message.text());
    });
    // Spares a Rust build after each change to the console.
    if (process.env.BUNDLE_FROM_DISK) {
      await page.route(/\/console\.(js|css)$/, (route) =>
        route.fulfill({
          path: join(import.meta.dirname, "../dist", new URL(route.request().url()).pathname),
        }),
      );
    }
    await provide(page);
    expect(faults).toEqual([]);
  },
});

export async function signIn(page: Page, databus: Databus, token = TOKEN) {
  await page.goto(`${databus.url}/#token=${token}`);
  await expect(heading(page)).toHaveText("Flow");
}

/** Goes to another page of the console, and waits until that has replaced the one before. */
export async function visit(page: Page, path: string) {
  await page.evaluate(async (path) => {
    location.hash = path;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  }, path);
}

export const heading = (page: Page) => page.getByRole("heading", { level: 1 });
export const card = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
export const dialog = (page: Page) => page.getByRole("dialog").last();

type Scope = Pick<Page, "getByRole" | "getByLabel">;

export const button = (scope: Scope, name: string) =>
  scope.getByRole("button", { name, exact: true });
export const link = (scope: Scope, name: string) => scope.getByRole("link", { name, exact: true });
export const field = (scope: Scope, label: string) => scope.getByLabel(label, { exact: true });

export function tab(page: Page, name: string) {
  return link(page.getByRole("navigation", { name: "Sections" }), name);
}

export function menu(page: Page, name: string) {
  return link(page.getByRole("navigation", { name: "Pages" }), name);
}

/** From the editor, through the diff, to the rule's page. */
export async function save(page: Page, changed: string) {
  await button(page, "Review and save").click();
  await expect(dialog(page).getByRole("insertion").filter({ hasText: changed })).toBeVisible();
  await button(dialog(page), "Save").click();
  await expect(page.getByRole("dialog")).toHaveCount(0);
}

/** By every rule of axe, and with nothing wider than the window. */
export async function expectAccessible(page: Page) {
  if (await page.evaluate(() => !("axe" in window))) await page.evaluate(axe.source);
  const faults = await page.evaluate(async () => {
    const { violations } = await (window as unknown as { axe: typeof axe }).axe.run({
      resultTypes: ["violations"],
    });
    const found = violations.flatMap(({ id, nodes }) =>
      nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
    );
    return document.documentElement.scrollWidth > innerWidth
      ? [...found, "it scrolls sideways"]
      : found;
  });
  expect.soft(faults, page.url()).toEqual([]);
}
