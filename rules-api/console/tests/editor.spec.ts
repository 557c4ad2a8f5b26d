import type { Page } from "@playwright/test";
import type { Databus } from "./databus";
import {
  button,
  card,
  dialog,
  expect,
  expectAccessible,
  field,
  heading,
  link,
  save,
  signIn,
  tab,
  test,
  visit,
} from "./kit";

const TARGETS = [{ destination: "analytics", topic: "demo.out" }];
const RULE = { kind: "Rule", team: "demo", name: "mine", source: "firehose", to: TARGETS };

async function openWith(page: Page, databus: Databus, events: string[]) {
  databus.send(...events);
  await expect.poll(() => databus.call("GET sources/firehose/sample")).toHaveLength(events.length);
  await signIn(page, databus);
  await link(page, "New rule").click();
}

test("a clicked field matches its own event and not one that differs by a digit or a quote", async ({
  page,
  start,
}) => {
  const other = `{"id":9007199254740992,"n":0.1,"a b":"it's","items":[{"sku":"y"}],"tags":[]}`;
  const own = String.raw`{"id":9007199254740993,"n":0.10000000000000000001,"a b":"it's \\ \"é\"\n","items":[{"sku":"y"},{"sku":"x"}],"tags":[null]}`;
  await openWith(page, await start("dev", "--input", "-"), [other, own]);

  for (const [shown, clause] of [
    ["id: 9007199254740993", "$.id == 9007199254740993"],
    ["n: 0.10000000000000000001", "$.n == 0.10000000000000000001"],
    [String.raw`a b: "it's \\ \"é\"\n"`, String.raw`$['a b'] == 'it\'s \\ "é"\n'`],
    ['sku: "x"', "$.items[?@.sku == 'x']"],
    ["null", "$.tags[?@ == null]"],
  ] as const) {
    await field(page, "Condition").clear();
    await expect(card(page, "Preview")).toContainText("Matches 2 of 2");
    await button(page, shown).click();
    await expect(field(page, "Condition")).toHaveValue(clause);
    await expect(card(page, "Preview")).toContainText("Matches 1 of 2");
  }

  await field(page, "Condition").fill("$.tags || $.absent");
  await button(page, 'sku: "x"').click();
  await expect(field(page, "Condition")).toHaveValue(
    "($.tags || $.absent) && $.items[?@.sku == 'x']",
  );

  await button(page, "YAML").click();
  const pattern = JSON.stringify({ ...RULE, when: { id: ["ID"] } }).replace(
    '"ID"',
    "9007199254740993",
  );
  await field(page, "Rule as YAML").fill(pattern);
  await button(page, "Form").click();
  await save(page, "9007199254740993");
  await expect(card(page, "Definition")).toContainText("- 9007199254740993");
});

test("a rule can be written and saved by keyboard alone, with fields completed", async ({
  page,
  start,
}) => {
  await openWith(page, await start("dev", "--input", "-"), ['{"user":{"id":7,"email":"a@b"}}']);
  async function tabTo(target: ReturnType<typeof field>) {
    await expect(target).toBeVisible();
    await expect(async () => {
      await page.keyboard.press("Tab");
      expect(await target.evaluate((element) => element === document.activeElement)).toBe(true);
    }).toPass({ intervals: [0] });
  }

  await tabTo(field(page, "Name"));
  await page.keyboard.type("typed");
  await tabTo(field(page, "Condition"));
  await page.keyboard.type("$.user.");
  await expect(field(page, "Fields").getByRole("option")).toHaveText([/user\.email/, /user\.id/]);
  await expectAccessible(page);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.keyboard.type(" > 5");
  await tabTo(button(page, 'email: "a@b"'));
  await page.keyboard.press("Enter");
  await expect(field(page, "Condition")).toHaveValue("$.user.id > 5 && $.user.email == 'a@b'");

  await tabTo(button(page, "Review and save"));
  await page.keyboard.press("Enter");
  await tabTo(button(page, "Save"));
  await page.keyboard.press("Escape");
  await expect(button(page, "Review and save")).toBeFocused();
  await page.keyboard.press("Enter");
  await tabTo(button(page, "Save"));
  await page.keyboard.press("Enter");
  await expect(heading(page)).toHaveText("demo/typed");
});

test("mistakes are named, a draft outlasts a reload, and no one's change is lost unseen", async ({
  page,
  start,
}) => {
  const databus = await start("dev", "--input", "-");
  await openWith(page, databus, ['{"a":1}']);

  await field(page, "Condition").fill("$.a == 1 and $.b");
  await expect(field(page, "Condition")).toHaveAccessibleDescription(/write &&/);
  await field(page, "Condition").fill("$.a == 1");
  await field(page, "Name").fill("everything");
  await page.reload();
  await expect(field(page, "Condition")).toHaveValue("$.a == 1");
  await button(page, "Review and save").click();
  await expect(dialog(page)).toContainText("exists already");
  await expect(button(page, "Save")).toHaveCount(0);

  await databus.apply(RULE);
  await visit(page, "/rules/demo/mine/edit");
  await button(page, "YAML").click();
  await field(page, "Rule as YAML").fill("kind: Rule\nto: [");
  await button(page, "Form").click();
  await expect(field(page, "Rule as YAML")).toHaveAttribute("aria-invalid", "true");
  await field(page, "Rule as YAML").fill(JSON.stringify({ ...RULE, when: "$.ours" }));
  await databus.apply({ ...RULE, when: "$.theirs" });
  await page.reload();
  await expect(field(page, "Condition")).toHaveValue("$.ours");
  await button(page, "Review and save").click();
  await expect(dialog(page)).toContainText("Someone has changed it");
  await expect(dialog(page).getByRole("deletion")).toContainText("$.theirs");
  await databus.apply({ ...RULE, when: "$.later" });
  await button(page, "Save").click();
  await expect(dialog(page).getByRole("alert")).toContainText("Nothing was saved");
  await expect(dialog(page).getByRole("deletion")).toContainText("$.later");
  expect(await databus.call("GET teams/demo/rules/mine")).toMatchObject({ when: "$.later" });
});

test("an edit keeps the spelling of the numbers that it leaves alone", async ({ page, start }) => {
  const databus = await start("dev", "--input", "-");
  const document = JSON.stringify({ ...RULE, when: { price: ["N"] } }).replace('"N"', "10.0");
  await databus.call("POST apply", new Blob([document]));
  await signIn(page, databus);

  await visit(page, "/rules/demo/mine/edit");
  await field(page, "Topic").fill("demo.other");
  await page.reload();
  await save(page, "demo.other");
  await expect(card(page, "Definition")).toContainText("- 10.0");
});

test("a secret is sent as it was typed, before or after it is marked", async ({ page, start }) => {
  await signIn(page, await start("dev", "--input", "-"));
  await visit(page, "/values");
  for (const [n, text] of ["k9 #Zp4", "&x7 abc", "a: b", "12345678", "{x", "a\nb"].entries()) {
    for (const isMarkedFirst of [true, false]) {
      const name = `key-${n}-${isMarkedFirst}`;
      await button(page, "New value").click();
      await field(dialog(page), "Team").fill("demo");
      await field(dialog(page), "Name").fill(name);
      await field(dialog(page), "Secret").setChecked(isMarkedFirst);
      await field(dialog(page), "Value").fill(text);
      await field(dialog(page), "Secret").check();
      const sent = page.waitForRequest(/\/apply/);
      await save(page, name);
      expect((await sent).postDataJSON()).toMatchObject([{ value: text, secret: true }]);
    }
  }
});

test("YAML means the same in the editor as in a file", async ({ page, start }) => {
  const databus = await start("dev", "--input", "-");
  const yaml = (name: string) => `
kind: Rule
team: demo
name: ${name}
source: firehose
when: { a: [no, 01234, 0x1f, True, .5, +7, 1e3, "12", "true", ~, 2027-01-04] }
to:
  - &target { destination: analytics, topic: demo.out, key: 1e5 }
  - { <<: *target, topic: demo.other }`;
  await databus.call("POST apply", new Blob([yaml("filed")]));
  await openWith(page, databus, ["{}"]);

  await button(page, "YAML").click();
  await field(page, "Rule as YAML").fill(yaml("typed"));
  await button(page, "Form").click();
  await button(page, "YAML").click();
  await field(page, "Rule as YAML").press("Control+End");
  await field(page, "Rule as YAML").press("Enter");
  await save(page, "name: typed");

  const filed = await databus.call<object>("GET teams/demo/rules/filed");
  expect(await databus.call("GET teams/demo/rules/typed")).toEqual({ ...filed, name: "typed" });
});

test("each template for Kafka or files gives a rule that delivers the sampled events", async ({
  page,
  start,
}) => {
  const databus = await start("dev", "--input", "-");
  await databus.apply({
    kind: "Destination",
    name: "lake",
    files: { url: `file://${databus.folder}/lake` },
    teams: ["demo"],
  });
  await openWith(page, databus, ['{"event":"login","n":1,"m":2,"email":"a@b"}']);

  for (const [template, sign] of [
    ["Split by a field", "demo.draft.login"],
    ["Mask personal data", '"email":"***"'],
    ["Enforce a schema", "builtin/json-schema"],
    ["Keep some fields", '{"event":"login","m":2,"email":"a@b"}'],
    ["Archive as Parquet", "lake → demo/draft/dt="],
  ] as const) {
    await button(page, template).click();
    // A debug build is slow to compile the larger built-ins.
    await expect(card(page, "Preview")).toContainText(sign, { timeout: 240_000 });
    await expect(card(page, "Preview")).toContainText("Delivered 1");
    await button(page, "Discard").click();
    await link(page, "New rule").click();
  }
});

test("a table that is missing is refused with the statement that creates it", async ({
  page,
  start,
}) => {
  const server = process.env.DATABUS_TEST_POSTGRES;
  expect(server, "start the services: see docs/development.md").toBeDefined();
  const databus = await start("dev", "--input", "-");
  const teams = [{ name: "demo", allow: ["console_*"] }];
  await databus.apply({
    kind: "Destination",
    name: "warehouse",
    postgres: { url: `${server}/postgres` },
    teams,
  });
  await openWith(page, databus, ['{"id":7,"event":"login"}']);

  await button(page, "Load a table").click();
  await field(page, "Name").fill("all-logins");
  await expect(field(page, "Table")).toHaveValue("console_all_logins");
  await expect(card(page, "Preview")).toContainText("warehouse → console_all_logins");
  await expectAccessible(page);
  await button(page, "Review and save").click();
  await button(page, "Save").click();
  await expect(dialog(page).getByRole("alert")).toContainText(/CREATE TABLE.*console_all_logins/);

  await visit(page, "/destinations/warehouse");
  await button(page, "Check").click();
  await expect(dialog(page)).toContainText(/PostgreSQL .* takes the login/);
  await expectAccessible(page);
});

test("a rule is paused, replayed, rolled back, and deleted only with consent to lose its backlog", async ({
  page,
  start,
}) => {
  const databus = await start("dev", "--input", "-");
  await databus.apply(RULE);
  await databus.apply({ ...RULE, when: "$.a == 2" });
  await openWith(page, databus, ['{"a":1}', '{"a":2}']);

  await visit(page, "/rules/demo/mine/history");
  await card(page, "Versions")
    .getByText(/^Revision/)
    .last()
    .click();
  await page.getByRole("button", { name: /Roll back to/ }).click();
  await databus.apply({ ...RULE, when: "$.theirs" });
  await button(page, "Roll back").click();
  await expect(dialog(page).getByRole("alert")).toContainText("Nothing was saved");
  await expect(dialog(page).getByRole("deletion")).toContainText("$.theirs");
  await button(page, "Roll back").click();
  await expect.poll(() => databus.call("GET teams/demo/rules/mine")).toEqual(RULE);

  await tab(page, "Replays").click();
  await button(page, "Start a replay").click();
  await field(page, "From").fill("earliest");
  await button(page, "Start").click();
  await expect(field(page, "Replays")).toContainText("Done2 of 2");

  await button(page, "Pause").click();
  await button(page, "Resume").click();
  await button(page, "Pause").click();
  await expect(button(page, "Resume")).toBeVisible();
  databus.send('{"a":3}');
  await tab(page, "Overview").click();
  await expect(card(page, "Lag")).toContainText("Events waiting 1");

  await button(page, "Delete").click();
  await button(dialog(page), "Delete").click();
  await field(page, "Discard the backlog").check();
  await button(dialog(page), "Delete").click();
  await expect(field(page, "Rules").getByRole("link")).toHaveText(["demo/everything"]);
});
