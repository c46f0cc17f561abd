import assert from "node:assert/strict";
import { audit, becomes, browserTests, DEVICES, PHONE, says } from "./world.js";

const test = browserTests();
const MAX_TABS = 40;

const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);

async function tabTo(page, locator) {
  for (let tabs = 0; !(await hasFocus(locator)); tabs++) {
    assert.ok(tabs < MAX_TABS, `Tab does not reach ${locator}`);
    await page.keyboard.press("Tab");
  }
}

test("everything is done by keyboard alone", async (world) => {
  const { page, plan } = world;
  const { keyboard } = page;
  const opener = (text) => plan.getByRole("button", { name: `Edit ${text}` });
  const agent = world.agent({ name: "work" });
  await agent.write("[>] Read", "[ ] Write", "[ ] Test");
  await world.agent({ name: "newer" }).write("[>] Something else");
  await page.goto(world.home);
  await becomes(() => hasFocus(world.field("Token or key")), true);
  await keyboard.type(`${world.plantail.adminToken}\n`);

  await tabTo(page, world.list.getByRole("link", { name: "work" }));
  await keyboard.press("Enter");
  await becomes(() => hasFocus(page.getByRole("heading", { name: "work" })), true);
  await tabTo(page, world.box("Read"));
  await keyboard.press("Space");
  await world.ticked("Read");

  await tabTo(page, opener("Write"));
  await keyboard.press("Enter");
  await keyboard.type(" nothing");
  await keyboard.press("Escape");
  await keyboard.press("Tab");
  await keyboard.press("Enter");
  await keyboard.press("Enter");
  await keyboard.type(" it");
  await keyboard.press("Tab");
  await keyboard.type("Briefly\n");
  await becomes(() => hasFocus(opener("Write it")), true);
  await keyboard.press("Alt+ArrowDown");
  await says(plan, /Test .*Write it/);
  assert.equal(await hasFocus(opener("Write it")), true);

  await tabTo(page, world.field("Add an item"));
  await keyboard.type("Ship\nRest\n");
  await world.box("Rest").waitFor();
  assert.deepEqual(await agent.plan(), [
    "[x] Read",
    "[ ] Test",
    "[ ] Write it | Briefly",
    "[ ] Ship",
    "[ ] Rest",
  ]);

  await keyboard.press("Shift+Tab");
  await keyboard.press("Enter");
  await tabTo(page, world.button("Remove"));
  await keyboard.press("Enter");
  await becomes(() => hasFocus(opener("Ship")), true);

  await tabTo(page, world.button("View or restore #1"));
  await keyboard.press("Enter");
  await tabTo(page, world.button("Restore this plan"));
  await keyboard.press("Enter");
  await becomes(() => agent.plan(), ["[>] Read", "[ ] Write", "[ ] Test"]);
});

for (const [name, device] of DEVICES) {
  test(
    `axe finds no fault ${name}, in light or dark`,
    async (world) => {
      const { page } = world;
      await page.goto(world.home);
      await world.field("Token or key").waitFor();
      await audit(page);
      await world.open();
      await page.getByRole("heading", { name: "Connect an agent" }).waitFor();
      await audit(page);

      const agent = world.agent({ name: "work" });
      await agent.write("[x] Read", "[ ] Write", "[>] Test", "[!] Ship", "[-] Rest");
      await agent.step();
      await says(world.list, /Blocked Ship/);
      await audit(page);
      await world.list.getByRole("link").click();
      await world.edit("Write");
      await world.button("View or restore #1").click();
      await world.lastShown.locator("pre").waitFor();
      await audit(page);
      await world.button("Rename").click();
      await audit(page);
      await world.button("Cancel").last().click();
      await world.button("Delete").click();
      await audit(page);
      await page.keyboard.press("Escape");
      await world.button("Connect").click();
      await audit(page);
    },
    { device },
  );
}

test(
  "a phone shows the list or a session, and the way back",
  async (world) => {
    await world.agent({ name: "work" }).write("[>] Read");
    await world.open();
    await world.list.waitFor();
    assert.equal(await world.plan.isVisible(), false);
    await world.list.getByRole("link").tap();
    await world.box("Read").tap();
    await world.ticked("Read");
    assert.equal(await world.list.isVisible(), false);
    await world.page.getByRole("link", { name: "All sessions" }).tap();
    await says(world.list, /Finished 1\/1/);
  },
  { device: PHONE },
);

test("nothing moves for someone who asks for less motion", async (world) => {
  await world.openPlan("[>] Read");
  const moving = () =>
    [...document.querySelectorAll("*")].some((element) =>
      parseFloat(getComputedStyle(element).transitionDuration),
    );
  assert.equal(await world.page.evaluate(moving), true);
  await world.page.emulateMedia({ reducedMotion: "reduce" });
  assert.equal(await world.page.evaluate(moving), false);
});

/** What runs out of the window, or lies over its neighbour. */
function misplaced() {
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility());
  const textOf = (element) => {
    const range = document.createRange();
    range.selectNodeContents(element);
    return (element.matches("dt, strong") ? range : element).getBoundingClientRect();
  };
  const parts = shown(".bar > *, .byline > *, .revision :is(dt, dd), .heading > *, #filter > *");
  const overlaps = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
  const covered = parts.filter((a) => parts.some((b) => a !== b && overlaps(textOf(a), textOf(b))));
  const outside = shown("body :is(a, button, input, select, td, time, h1, dt, dd, code)").filter(
    (element) => element.getBoundingClientRect().right > 320.5,
  );
  return [...covered, ...outside].map((element) => element.outerHTML.slice(0, 120));
}

for (const size of ["100%", "200%"]) {
  test(
    `at 320 pixels with text at ${size}, nothing overlaps or leaves the window`,
    async (world) => {
      const { page, plantail } = world;
      const key = await plantail.command("keys", "add", `someone-${"with-a-long-name-".repeat(6)}`);
      const agent = world.agent({ name: "work", key, headers: { "user-agent": "a-long-client-name/1" } });
      await agent.write("[>] Read the spec", "[ ] Write the parser");
      await agent.write("[x] Read the spec", "[!] Write the whole parser");
      await world.open({ token: key });
      await page.evaluate((size) => (document.documentElement.style.fontSize = size), size);
      await world.list.getByRole("link").waitFor();
      assert.deepEqual(await page.evaluate(misplaced), []);
      await world.list.getByRole("link").tap();
      await world.edit("Read the spec");
      await world.button("View or restore #1").tap();
      assert.deepEqual(await page.evaluate(misplaced), []);
      await world.button("Usage").tap();
      await page.getByRole("rowheader", { name: "Total" }).waitFor();
      assert.deepEqual(await page.evaluate(misplaced), []);
    },
    { device: { ...PHONE, viewport: { width: 320, height: 640 } } },
  );
}
