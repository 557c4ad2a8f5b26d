// A new user's first hour, on nothing but `databus dev` and the link that it prints.

import type { Api } from "../src/api/types";
import { PROBE, TOKEN } from "./databus";
import { button, card, dialog, expect, field, heading, link, menu, save, tab, test } from "./kit";

test("a new user writes a rule, adds a plugin, breaks the rule, finds the cause and redrives", async ({
  page,
  start,
}) => {
  const databus = await start("dev");
  const [routes, troubles] = [card(page, "Routes"), card(page, "Needs attention")];

  await test.step("the link opens the flow, signed in, and leaves no token in the address", async () => {
    expect(databus.output).not.toContain(TOKEN);
    await page.goto(/Console +(\S+)/.exec(databus.output)?.[1] ?? "");
    await expect(routes.getByRole("link", { name: /firehose/ })).toContainText(/[1-9][\d.]*\/s/);
    expect(page.url()).toBe(`${databus.url}/`);
  });

  await test.step("a click on a sampled event's field makes the condition", async () => {
    await link(page, "New rule").click();
    await field(page, "Name").fill("beats");
    await field(page, "Find in the events").fill("heartbeat");
    await button(page, 'event: "heartbeat"').click();
    await expect(field(page, "Condition")).toHaveValue("$.event == 'heartbeat'");
    await expect(field(page, "Clauses")).toContainText("Holds: $.event == 'heartbeat'");
    await expect(card(page, "Preview")).toContainText(/Matches [1-9]/);
    await save(page, "topic: growth.beats");
    await expect(heading(page)).toHaveText("growth/beats");
  });

  await test.step("it delivers", async () => {
    await expect(card(page, "Rate")).toContainText(/Delivered (0\.\d+|[1-9][\d.]*)\/s/);
    await expect.poll(() => databus.output).toMatch(/growth\.beats.*heartbeat/);
    await tab(page, "Tap").click();
    await expect(card(page, "Live tap")).toContainText("analytics → growth.beats");
  });

  await test.step("a plugin is uploaded, and tried on a sample", async () => {
    await menu(page, "Plugins").click();
    await button(page, "Upload a plugin").click();
    await field(page, "WebAssembly file").setInputFiles(PROBE);
    await expect(field(page, "Team")).toHaveValue("growth");
    await button(page, "Upload").click();
    await expect(heading(page)).toHaveText("growth/probe");
    await field(page, "Configuration").fill("{ do: tag, tag: tried }");
    await expect(card(page, "Try it on the latest events")).toContainText('"tag":"tried"');
  });

  await test.step("a step that rejects everything breaks the rule", async () => {
    await menu(page, "Rules").click();
    await link(page, "growth/beats").click();
    await link(page, "Edit").click();
    await button(page, "Add a step").click();
    await field(page, "Plugin").selectOption("probe");
    await field(page, "Configuration").fill("{ do: reject, reason: no pulse }");
    await expect(card(page, "Preview")).toContainText("no pulse");
    await save(page, "plugin: probe");
  });

  await test.step("the flow names the cause, and leads to the dead letters", async () => {
    await menu(page, "Flow").click();
    await expect(troubles).toContainText("rejected by step 1 (probe@1): no pulse");
    await link(troubles, "growth/beats").click();
    await expect(card(page, "Dead letters")).toContainText(/[1-9]\d* waiting/);
  });

  await test.step("the rule is fixed, and the redrive delivers what waited", async () => {
    await link(page, "Edit the rule").click();
    await field(page, "Configuration").fill("{ do: tag, tag: fixed }");
    await save(page, "do: tag");
    await tab(page, "Dead letters").click();
    await card(page, "Dead letters").getByText("no pulse").click();
    await button(page, "Inspect").first().click();
    await expect(dialog(page)).toContainText("Delivered");
    await page.keyboard.press("Escape");

    await button(page, "Redrive").click();
    await button(dialog(page), "Redrive").click();
    await expect(card(page, "Dead letters")).toContainText(/\D0 waiting/);
    await tab(page, "Replays").click();
    await expect(page.getByRole("row", { name: /Redrive/ })).toContainText(/Done([1-9]\d*) of \1/);
    await menu(page, "Flow").click();
    await expect(routes).toContainText("Nothing is wrong");
  });

  await test.step("each event that was a dead letter is in the topic, with the fix applied", async () => {
    const source = await databus.call<object>("GET sources/firehose");
    await databus.apply({ ...source, name: "delivered", topics: ["growth.beats"] });
    const sample = (name: string) =>
      databus.call<Api["Message"][]>(`GET sources/${name}/sample?events=10000`);
    const [events, delivered] = [await sample("firehose"), await sample("delivered")];
    const { letters } = await databus.call<{ letters: Api["DeadLetter"][] }>(
      "GET teams/growth/rules/beats/dead-letters",
    );
    expect(letters).not.toEqual([]);
    for (const { offset } of letters) {
      const { timestamp } = events.find(({ origin }) => origin.offset === offset) ?? {};
      expect(delivered.find((each) => each.timestamp === timestamp)?.value).toMatchObject({
        tag: "fixed",
      });
    }
  });
});
