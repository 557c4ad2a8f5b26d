// What must hold on every page. With SCREENSHOTS set to a folder, each is also photographed.

import type { Page } from "@playwright/test";
import type { Databus } from "./databus";
import {
  button,
  card,
  dialog,
  expect,
  expectAccessible,
  heading,
  signIn,
  test,
  visit,
} from "./kit";

const MARKUP = `<img src=x onerror="document.title='run'"><b>bold</b>`;
const RULE = "/rules/growth/noisy";

/** Each page, and something that it shows once it has its data. */
const PAGES = {
  "/": "rejected by step 2",
  "/flow/growth": "rejected by step 2",
  "/rules": "growth/noisy",
  "/new-rule": "Matches",
  [`${RULE}/edit`]: "Matches",
  [RULE]: /On the routers: [1-9][\d.]* [µm]s an event/,
  [`${RULE}/tap`]: "analytics → growth.noisy",
  [`${RULE}/dead-letters`]: MARKUP,
  [`${RULE}/logs`]: MARKUP,
  [`${RULE}/replays`]: "Done",
  [`${RULE}/history`]: MARKUP,
  "/dead-letters": MARKUP,
  "/plugins": "growth/probe",
  "/plugins/growth/probe": "Matches",
  "/builtins/mask": "Matches",
  "/values": "<b>bold</b>",
  "/values/growth/partners": MARKUP,
  "/sources": "Live",
  "/sources/firehose": "safety/reports",
  "/sources/firehose/fields": "$.user.id",
  "/sources/firehose/tap": "events[0]@",
  "/sources/firehose/dead-letters": "No dead letters",
  "/destinations": "Live",
  "/destinations/analytics": "safety/reports",
  "/destinations/analytics/history": "Revision",
  "/teams": MARKUP,
  "/teams/growth": MARKUP,
  "/tokens": "Viewer",
  "/routers": "Up to date",
  "/audit": "growth/noisy",
};

/** A page, and the button that opens a dialog there. */
const DIALOGS = [
  ["/sources/firehose", "Edit"],
  ["/destinations", "New destination"],
  ["/values", "New value"],
  ["/plugins", "Upload a plugin"],
  ["/tokens", "New token"],
  [`${RULE}/replays`, "Start a replay"],
  [RULE, "Delete"],
] as const;

async function furnish(databus: Databus) {
  await databus.uploadProbe("growth");
  await databus.tokenFor("growth", "viewer");
  const steps = [
    { plugin: "probe", config: { do: "log", message: MARKUP } },
    {
      plugin: "probe",
      config: { do: "reject", reason: MARKUP, when: { field: "$.app", equals: "chess" } },
    },
  ];
  const to = [{ destination: "analytics", topic: "growth.noisy" }];
  await databus.apply(
    { kind: "Team", name: "growth", groups: { viewer: [MARKUP] } },
    { kind: "Value", team: "growth", name: "partners", value: [MARKUP] },
    { kind: "Rule", team: "growth", name: "noisy", source: "firehose", steps, to },
  );
  // None starts until the source has events.
  const replay = () => databus.call("POST teams/growth/rules/noisy/replays", { from: "earliest" });
  await expect.poll(replay).toMatchObject({ replay: { id: expect.anything() } });
}

/** At a laptop's width in one scheme and a phone's in the other, or for photographs in all four. */
async function inspect(page: Page, name: string) {
  const folder = process.env.SCREENSHOTS;
  await expect(page.getByText("Loading…")).toHaveCount(0);
  await expect(page.locator("img[onerror]")).toHaveCount(0);
  for (const [width, colorScheme, isChecked] of [
    [390, "light", false],
    [390, "dark", true],
    [1366, "dark", false],
    [1366, "light", true],
  ] as const) {
    if (!isChecked && !folder) continue;
    await page.setViewportSize({ width, height: 850 });
    await page.emulateMedia({ colorScheme });
    if (isChecked) await expectAccessible(page);
    const path = `${folder}/${width}-${colorScheme}${name.replace(/\W/g, "-")}.png`;
    if (folder) await page.screenshot({ path, fullPage: true });
  }
}

test("every page and dialog passes axe, fits its window, and shows markup as text", async ({
  page,
  start,
}) => {
  const databus = await start("dev");
  await furnish(databus);
  await page.goto(databus.url);
  await expect(heading(page)).toHaveText("Sign in");
  await inspect(page, "/sign-in");
  await signIn(page, databus);

  for (const [path, sign] of Object.entries(PAGES)) {
    await visit(page, path);
    await expect(page.getByRole("main"), path).toContainText(sign);
    await inspect(page, path);
  }
  for (const [path, opener] of DIALOGS) {
    await visit(page, path);
    await button(page, opener).click();
    await inspect(page, `/dialog-${opener}`);
    await page.keyboard.press("Escape");
    await expect(button(page, opener)).toBeFocused();
  }
  await visit(page, `${RULE}/dead-letters`);
  await card(page, "Dead letters").getByText(MARKUP).click();
  await inspect(page, "/letters-open");
  await button(page, "Inspect").first().click();
  await expect(dialog(page)).toContainText("Rejected");
  await inspect(page, "/dialog-letter");
});

test("markup in an event's names and values is text, and the policy stops any that is not", async ({
  page,
  start,
}) => {
  const databus = await start("dev", "--input", "-");
  await signIn(page, databus);
  databus.send(MARKUP, JSON.stringify({ [MARKUP]: "<script>alert(1)</script>" }));
  await expect.poll(() => databus.call("GET sources/firehose/sample")).toHaveLength(2);

  for (const path of ["/new-rule", "/sources/firehose/fields", "/dead-letters"]) {
    await visit(page, path);
    await expect(page.getByRole("main"), path).toContainText(MARKUP.slice(0, 18));
    await expect(page.locator("main :is(img, script)")).toHaveCount(0);
  }

  const other = await page.context().newPage();
  await other.goto(databus.url);
  const inject = other.evaluate(
    (markup) => document.body.insertAdjacentHTML("beforeend", markup),
    MARKUP,
  );
  await expect(inject).rejects.toThrow("TrustedHTML");
});

test("every page says when it is loading and when it has failed, and then recovers", async ({
  page,
  start,
}) => {
  const databus = await start("dev");
  await furnish(databus);
  await signIn(page, databus);
  const main = page.getByRole("main");

  for (const [path, sign] of Object.entries(PAGES)) {
    await visit(page, "/nowhere");
    await expect(heading(page)).toHaveText("Not found");
    let cut = () => {};
    const isCut = new Promise<void>((resolve) => {
      cut = resolve;
    });
    await page.route("**/api/**", (route) => isCut.then(() => route.abort()));
    await visit(page, path);
    await expect(main.getByText("Loading…").first(), path).toBeVisible();
    cut();
    await expect(main.getByRole("alert").first(), path).toContainText("does not answer");
    await page.unroute("**/api/**");
    // A page that polls may recover by itself, and take its button away.
    await expect(async () => {
      await button(main, "Try again").evaluateAll((all: HTMLElement[]) => {
        for (const each of all) each.click();
      });
      await expect(main, path).toContainText(sign, { timeout: 1000 });
    }).toPass({ timeout: 90_000 });
  }

  for (const [path, call] of [
    ["/sources", "status"],
    ["/destinations", "status"],
    [RULE, "timeline"],
  ] as const) {
    await page.route(`**/api/**/${call}`, (route) => route.abort());
    await visit(page, path);
    await expect(main.getByRole("alert"), path).toContainText("does not answer");
    await page.unroute(`**/api/**/${call}`);
  }
  await expectAccessible(page);
});

test("on a new server, every page says what is missing", async ({ page, start }) => {
  await signIn(page, await start("api"));
  for (const [path, sign] of Object.entries({
    "/": "No rules yet",
    "/rules": "No rules yet",
    "/new-rule": "There is nothing to route yet",
    "/dead-letters": "No dead letters",
    "/plugins": "No plugins yet",
    "/builtins/jq": "There are no events to try",
    "/values": "No values yet",
    "/sources": "No sources yet",
    "/destinations": "No destinations yet",
    "/teams": "No teams yet",
    "/tokens": "No tokens",
    "/routers": "No router is running",
    "/audit": "Nothing has been changed yet",
    "/rules/a/b": "does not exist",
  })) {
    await visit(page, path);
    await expect(page.getByRole("main"), path).toContainText(sign);
    if (process.env.SCREENSHOTS) await inspect(page, `/empty${path}`);
  }
});
