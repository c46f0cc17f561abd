import assert from "node:assert/strict";
import { writeCrowd } from "./crowd.js";
import { becomes, browserTests, PHONE, says } from "./world.js";

const test = browserTests();

test("one plan is found among many, and every one can be reached", async (world) => {
  const shown = () => world.list.getByRole("link").count();
  await writeCrowd(world.plantail, 520);
  await world.open();
  await world.field("Search plans").fill("BILLING export");
  await becomes(() => world.titles(), ["Export invoices as CSV"]);
  await world.field("Search plans").fill("nothing of the kind");
  await says(world.list, /No plan fits/);

  await world.field("Search plans").clear();
  for (const count of [50, 100, 200, 400]) {
    await becomes(shown, count);
    await world.list.locator("#older").click();
  }
  await becomes(shown, 520);
});

test("the menus filter the list, and it goes on following", async (world) => {
  const agent = (name, project) => world.agent({ name, headers: { "x-plantail-project": project } });
  const [invoices, colours] = [agent("invoices", "/src/billing"), agent("colours", "/src/website")];
  await invoices.write("[!] Get the keys");
  await colours.write("[>] Pick");
  await agent("chat", "/src/website").step();
  await world.open();
  await becomes(() => world.titles(), ["colours", "invoices"]);
  await says(world.list, /invoices .*billing Blocked/);

  await world.field("Show").selectOption("With no plan too");
  await becomes(() => world.titles(), ["chat", "colours", "invoices"]);
  await world.field("In project").selectOption("website");
  await becomes(() => world.titles(), ["chat", "colours"]);
  await world.field("Show").selectOption("Blocked");
  await becomes(() => world.titles(), []);
  await invoices.step();
  await colours.write("[!] Pick");
  await becomes(() => world.titles(), ["colours"]);
});

test("the keyboard can skip the list", async (world) => {
  await writeCrowd(world.plantail, 20);
  await world.open();
  await world.plan.waitFor();
  await world.button("Sign out").focus();
  await world.page.keyboard.press("Tab");
  await world.page.keyboard.press("Enter");
  assert.equal(await world.page.locator("article h1:focus").count(), 1);
});

test(
  "Back keeps the list's place",
  async ({ page, plantail, list, plan, ...world }) => {
    await writeCrowd(plantail, 40);
    await page.goto(`${world.home}#token=${plantail.adminToken}`);
    const entry = list.getByRole("link").nth(30);
    await entry.scrollIntoViewIfNeeded();
    const place = await page.evaluate(() => window.scrollY);
    assert.ok(place > 1000);
    await entry.tap();
    await plan.waitFor();
    await page.goBack();
    await becomes(() => page.evaluate(() => window.scrollY), place);
    assert.equal(await entry.evaluate((link) => link === document.activeElement), true);
  },
  { device: PHONE },
);

test(
  "every touch target is 44 pixels each way",
  async (world) => {
    const tooSmall = () =>
      [...document.querySelectorAll("a, button, input, select, textarea")]
        .filter((control) => control.checkVisibility())
        .filter((control) => Math.min(control.offsetWidth, control.offsetHeight) < 44)
        .map((control) => control.outerHTML);
    await world.openPlan("[>] Read", "[ ] Write");
    await world.edit("Write");
    await world.button("Rename").tap();
    assert.deepEqual(await world.page.evaluate(tooSmall), []);
    await world.page.keyboard.press("Escape");
    await world.page.getByRole("link", { name: "All sessions" }).tap();
    await world.list.waitFor();
    assert.deepEqual(await world.page.evaluate(tooSmall), []);
  },
  { device: PHONE },
);
