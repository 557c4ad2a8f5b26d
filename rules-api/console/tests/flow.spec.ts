import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { Api } from "../src/api/types";
import type { Databus } from "./databus";
import {
  button,
  card,
  expect,
  expectAccessible,
  field,
  heading,
  link,
  menu,
  signIn,
  test,
} from "./kit";

async function expectLetters(databus: Databus, rule: string, amount: number) {
  const list = () =>
    databus.call<{ letters: object[] }>(`GET teams/demo/rules/${rule}/dead-letters?limit=10000`);
  await expect.poll(async () => (await list()).letters.length).toBe(amount);
}

test("10,000 rules fold into a few nodes, and those that are held come first, with the cause", async ({
  page,
  start,
}) => {
  const databus = await start("dev", "--input", "-");
  const teams = Array.from({ length: 40 }, (_, n) => `team-${n}`);
  const granted = async (path: string, names: string[]) => ({
    ...(await databus.call<object>(`GET ${path}`)),
    teams: names,
  });
  const rules = Array.from({ length: 10_000 }, (_, n) => {
    const team = teams[n % teams.length];
    const to = [{ destination: "analytics", topic: `${team}.out` }];
    return { kind: "Rule", team, name: `rule-${n}`, source: "firehose", when: `$.n == ${n}`, to };
  });
  await databus.apply(
    ...teams.map((name) => ({ kind: "Team", name })),
    await granted("sources/firehose", ["demo", ...teams]),
    await granted("destinations/analytics", ["demo", ...teams]),
    ...rules,
  );
  await databus.call("POST apply", [
    await granted("destinations/analytics", ["demo", ...teams.slice(0, -1)]),
  ]);

  await signIn(page, databus);
  const [routes, troubles] = [card(page, "Routes"), card(page, "Needs attention")];
  await expect(troubles).toContainText("250 rules held on the way to analytics");
  await expect(troubles).toContainText("team team-39 is not granted");
  await expect(routes.getByRole("link")).toHaveCount(12);
  await expect(routes).toContainText("32 more teams");
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/many-rules.png`, fullPage: true });

  await routes.getByRole("link", { name: /team-39.*250 held/ }).click();
  await expect(heading(page)).toHaveText("team-39");
  await expect(routes).toContainText("241 more rules");

  await menu(page, "Rules").click();
  await expect(page.getByText("100 of 10,001")).toBeVisible();
  await expect(page.getByRole("row").nth(1)).toContainText("Held");
  await field(page, "Find by name, state or route").fill("rule-9998");
  await expect(field(page, "Rules").getByRole("link")).toHaveText(["team-38/rule-9998"]);
});

test("dead letters whose causes differ only in a quoted value are one group", async ({
  page,
  start,
}) => {
  const databus = await start("dev", "--input", "-");
  const to = [{ destination: "analytics", topic: "demo.{$.to}" }];
  await databus.apply({ kind: "Rule", team: "demo", name: "split", source: "firehose", to });
  databus.send('{"to":"a b"}', '{"to":"c d"}', '{"to":"e f"}', "{}");
  await expectLetters(databus, "split", 4);

  await signIn(page, databus);
  await menu(page, "Dead letters").click();
  await expect(card(page, "demo/split").locator("summary")).toHaveText([
    /^3.*…/,
    /^1.*\$\.to is missing/,
  ]);
});

test("a noisy rule hides no other's dead letters, and an unfinished search says so", async ({
  page,
  start,
}) => {
  const databus = await start("dev", "--input", "-");
  const to = [{ destination: "analytics", topic: "demo.{$.to}" }];
  const rule = { kind: "Rule", team: "demo", source: "firehose", to };
  await databus.apply(...["quiet", "noisy"].map((name) => ({ ...rule, name, when: `$.${name}` })));
  databus.send('{"quiet":1}');
  await expectLetters(databus, "quiet", 1);
  databus.send(...Array(1100).fill('{"noisy":1}'));
  await expectLetters(databus, "noisy", 1100);

  await signIn(page, databus);
  await menu(page, "Dead letters").click();
  await expect(card(page, "demo/noisy")).toContainText("100 waiting among the newest");
  await expect(card(page, "demo/quiet")).toContainText("1 waiting");

  const json = { letters: [], complete: false };
  await page.route(/rule-dead-letters/, (route) => route.fulfill({ json }));
  await button(card(page, "demo/quiet"), "Refresh").click();
  await expect(page.getByRole("main")).toContainText("None among the newest in firehose");
});

test("events that cannot be decoded are a trouble, which leads to them", async ({
  page,
  start,
}) => {
  const databus = await start("dev", "--input", "-");
  await signIn(page, databus);
  const troubles = card(page, "Needs attention");
  await expect(async () => {
    databus.send("not JSON");
    await expect(troubles).toContainText("Undecodable events at", { timeout: 500 });
  }).toPass();
  await expect(page.locator(".stats .warn")).toContainText("Dead letters");
  await link(troubles, "firehose").click();
  await expect(card(page, "Source firehose").locator("summary")).toHaveCount(1);
});

test("a source that falls behind is a trouble, though its lanes are live", async ({
  page,
  start,
}) => {
  const databus = await start("dev", "--input", "-");
  const status = () => databus.call<Api["Status"]>("GET status");
  await expect
    .poll(status)
    .toMatchObject({ lanes: [{ state: "live" }], sources: [{ lag: { events: 0 } }] });
  const json = await status();
  for (const each of [...json.sources, ...json.lanes])
    each.lag = { events: 5000, seconds: 3 * 3600, retention_seconds: 600 };
  await page.route("**/api/v1/status", (route) => route.fulfill({ json }));

  await signIn(page, databus);
  await expect(card(page, "Needs attention").getByRole("listitem")).toContainText([
    "Kafka deletes waiting events in 10 min",
    "Source firehose is 3 h behind",
  ]);
  await menu(page, "Sources").click();
  await expect(field(page, "Sources")).toContainText("Behind");
});

test("a destination that is down is named with its cause, and its rule's lag is charted", async ({
  page,
  start,
}) => {
  const broken = createServer((socket) => socket.destroy());
  await once(broken.listen(0, "127.0.0.1").unref(), "listening");
  const brokers = `127.0.0.1:${(broken.address() as AddressInfo).port}`;
  const databus = await start("dev");
  const to = [{ destination: "broken", topic: "growth.all" }];
  await databus.apply(
    { kind: "Destination", name: "broken", kafka: { brokers }, teams: ["growth"] },
    { kind: "Rule", team: "growth", name: "stuck", source: "firehose", to },
  );

  await signIn(page, databus);
  const troubles = card(page, "Needs attention");
  await expect(troubles).toContainText("1 rule held on the way to broken");
  await card(page, "Routes")
    .getByRole("link", { name: /broken.*1 held/ })
    .click();
  await expect(heading(page)).toHaveText("broken");
  await expect(troubles).toContainText(brokers);
  await expectAccessible(page);

  await troubles.getByRole("link").click();
  await expect(card(page, "Lag")).toContainText(/Events waiting [1-9]/);
});
