import { TOKEN } from "./databus";
import {
  button,
  card,
  dialog,
  expect,
  expectAccessible,
  field,
  heading,
  link,
  menu,
  save,
  signIn,
  test,
  visit,
} from "./kit";
import { CLIENT, startProvider } from "./provider";

const SIGN_ON = "Continue with single sign-on";

for (const secret of [undefined, "s3:cr/et"]) {
  test(`OIDC signs in a ${secret ? "confidential" : "public"} client, at the page that was asked for`, async ({
    page,
    start,
  }) => {
    const issuer = await startProvider(["developers"], secret);
    const options = secret ? ["--oidc-client-secret", secret] : [];
    const databus = await start(
      "api",
      "--oidc-issuer",
      issuer,
      "--oidc-audience",
      CLIENT,
      ...options,
    );
    await databus.call("POST apply", [
      { kind: "Team", name: "ours", groups: { editor: ["developers"] } },
      { kind: "Team", name: "theirs" },
    ]);

    await page.goto(`${databus.url}/?code=planted&state=planted`);
    await expect(page.getByRole("alert")).toContainText("did not start here");
    await page.goto(`${databus.url}/#/teams`);
    await button(page, SIGN_ON).click();

    await expect(page.getByText("oidc:ada")).toBeVisible();
    await expect(field(page, "Teams").getByRole("link")).toHaveText(["ours", "Its flow"]);
    expect(page.url()).toBe(`${databus.url}/#/teams`);
  });
}

test("a provider's refusal is shown", async ({ page, start }) => {
  const issuer = await startProvider([], "a secret that the server lacks");
  await page.goto((await start("api", "--oidc-issuer", issuer, "--oidc-audience", CLIENT)).url);
  await button(page, SIGN_ON).click();
  await expect(page.getByRole("alert")).toContainText("invalid_client");
});

test("away from loopback, a link's token is taken only with consent", async ({ page, start }) => {
  const databus = await start("dev", "--input", "-");
  const site = "http://databus.test";
  await page.context().route(`${site}/**`, async (route) => {
    const url = route.request().url().replace(site, databus.url);
    await route.fulfill({ response: await route.fetch({ url }) });
  });
  const linked = `${site}/#token=${await databus.tokenFor("demo", "viewer")}`;
  await page.goto(site);
  await field(page, "Token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await expect(menu(page, "Tokens")).toBeVisible();

  await page.goto(linked);
  await expect(page.getByRole("main")).toContainText("Its token is for demo");
  await expectAccessible(page);
  await button(page, "Cancel").click();
  await expect(menu(page, "Tokens")).toBeVisible();

  await page.goto(linked);
  await page.getByRole("button", { name: "Sign in as" }).click();
  await expect(heading(page)).toHaveText("Flow");
  await expect(menu(page, "Tokens")).toHaveCount(0);
  await page.context().unrouteAll({ behavior: "ignoreErrors" });
});

test("a viewer sees only its team and changes nothing, until its token is revoked", async ({
  page,
  start,
}) => {
  const databus = await start("dev");
  await page.goto(databus.url);
  await field(page, "Token").fill("mistyped");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("does not know that token");
  await field(page, "Token").fill(` ${await databus.tokenFor("growth", "viewer")} `);
  await page.keyboard.press("Enter");

  await expect(card(page, "Routes").getByRole("link")).toHaveText([
    /firehose/,
    /growth/,
    /analytics/,
  ]);
  await expect(link(page, "New rule").or(menu(page, "Tokens"))).toHaveCount(0);
  await visit(page, "/rules/growth/big-purchases");
  await expect(card(page, "Lanes")).toContainText("Live");
  await expect(link(page, "Edit").or(button(page, "Pause"))).toHaveCount(0);
  await visit(page, "/rules/safety/reports");
  await expect(page.getByRole("alert")).toContainText("not among the viewers");

  const [token] = await databus.call<{ id: string }[]>("GET teams/growth/tokens");
  await databus.call(`DELETE teams/growth/tokens/${token?.id}`);
  await expect(heading(page)).toHaveText("Sign in");
});

test("an operator adds a team, gives it a source, a destination and a token, all in forms", async ({
  page,
  start,
}) => {
  const databus = await start("dev", "--input", "-");
  await signIn(page, databus);

  await menu(page, "Teams").click();
  await button(page, "New team").click();
  await field(page, "Name").fill("payments");
  await save(page, "name: payments");

  await visit(page, "/sources/firehose");
  await button(page, "Edit").click();
  await field(dialog(page), "Teams").fill("demo\npayments");
  await save(page, "- payments");
  await expect(card(page, "Definition")).toContainText("- payments");

  await menu(page, "Destinations").click();
  await button(page, "New destination").click();
  await field(page, "Name").fill("lake");
  await field(dialog(page), "Teams").fill("payments");
  await field(page, "Kind").selectOption("files");
  await field(page, "URL").fill(`file://${databus.folder}/lake`);
  await save(page, "files:");

  await menu(page, "Tokens").click();
  await field(page, "Team").selectOption("payments");
  await button(page, "New token").click();
  await field(page, "Name").fill("ci");
  await field(page, "Role").selectOption("editor");
  await button(page, "Make the token").click();
  const token = await field(page, "Token").inputValue();
  await page.keyboard.press("Escape");
  await button(page, "New token").click();
  await field(page, "Name").fill("app");
  await field(page, "Role").selectOption("writer");
  await field(page, "Source").fill("firehose");
  await button(page, "Make the token").click();
  await expect(field(page, "Tokens")).toContainText("Writer to firehose");
  await page.keyboard.press("Escape");
  await menu(page, "Audit log").click();
  await expect(field(page, "Audit log")).toContainText("team payments");

  await button(page, "Sign out").click();
  await signIn(page, databus, token);
  await link(page, "New rule").click();
  await field(card(page, "Events"), "Name").fill("all");
  await save(page, "path: payments/all");
  await menu(page, "Tokens").click();
  await button(page.getByRole("row", { name: /Editor/ }), "Revoke").click();
  await button(dialog(page), "Revoke").click();
  await expect(heading(page)).toHaveText("Sign in");
});
