import assert from "node:assert/strict";
import { becomes, browserTests, DEVICES, says } from "./world.js";

const test = browserTests();

const opener = (world, text) => world.plan.getByRole("button", { name: `Edit ${text}` });
const shown = async (world) => (await world.plan.locator(".content").allTextContents()).join("");
const open = (world, letters) => world.openPlan(...[...letters].map((letter) => `[ ] ${letter}`));

/** Waits for the stored plan to have this order, as this revision. */
function stored(world, order, revision) {
  return becomes(async () => {
    const session = await world.plantail.api("GET", "sessions/work");
    return [session.todos.map(({ content }) => content).join(""), session.revision];
  }, [order, revision]);
}

/** Takes a row by its handle to just above the bottom of another, and gives the way to let go. */
async function dragBelow(world, text, other, byTouch) {
  const { page } = world;
  const row = (text) => world.plan.getByRole("listitem").filter({ hasText: `Edit ${text}` });
  const [from, to] = [await row(text).locator(".handle").boundingBox(), await row(other).boundingBox()];
  const [x, start, end] = [from.x + from.width / 2, from.y + from.height / 2, to.y + to.height - 3];
  if (!byTouch) {
    await page.mouse.move(x, start);
    await page.mouse.down();
    await page.mouse.move(x, end, { steps: 3 });
    return () => page.mouse.up();
  }
  const screen = await page.context().newCDPSession(page);
  const touch = (type, ...touchPoints) => screen.send("Input.dispatchTouchEvent", { type, touchPoints });
  await touch("touchStart", { x, y: start });
  await touch("touchMove", { x, y: end });
  return () => touch("touchEnd");
}

for (const [where, device] of DEVICES) {
  test(
    `a drag is one revision, which names the item that was dragged, ${where}`,
    async (world) => {
      const agent = await open(world, "ABCD");
      await (
        await dragBelow(world, "A", "B", !!device)
      )();
      await stored(world, "BACD", 2);
      await says(world.timeline, /#2 Moved A /);

      const drop = await dragBelow(world, "B", "D", !!device);
      await agent.step({ merge: true, todos: [{ id: "3", status: "completed" }] });
      await world.ticked("C");
      await drop();
      await becomes(() => agent.plan(), ["[ ] A", "[x] C", "[ ] D", "[ ] B"]);
    },
    { device },
  );

  test(
    `the editor moves an item only when it is saved, ${where}`,
    async (world) => {
      await open(world, "ABCD");
      await world.edit("D");
      await world.field("Move").selectOption("After A");
      await world.button("Cancel").click();
      await world.edit("C");
      await world.field("Move").focus();
      const before = await world.field("Move").boundingBox();
      await world.page.keyboard.type("To the t");
      assert.deepEqual(await world.field("Move").boundingBox(), before);
      await world.button("Save").press("Enter");
      await stored(world, "CABD", 2);
    },
    { device },
  );
}

test("a long move by keyboard is one revision, and Esc calls a move off", async (world) => {
  const { keyboard } = world.page;
  await open(world, "ABCDEFGHIJKLMNOPQR");
  await opener(world, "A").focus();
  await keyboard.down("Alt");
  for (let step = 0; step < 16; step++) await keyboard.press("ArrowDown");
  assert.equal(await shown(world), "BCDEFGHIJKLMNOPQAR");
  await keyboard.up("Alt");
  await stored(world, "BCDEFGHIJKLMNOPQAR", 2);
  await says(world.timeline, /#2 Moved A /);

  await keyboard.down("Alt");
  await keyboard.press("ArrowUp");
  await keyboard.press("Escape");
  await keyboard.up("Alt");
  assert.equal(await shown(world), "BCDEFGHIJKLMNOPQAR");
  const drop = await dragBelow(world, "B", "D");
  await keyboard.press("Escape");
  await drop();

  await opener(world, "R").focus();
  await keyboard.press("Alt+Shift+ArrowUp");
  await stored(world, "RBCDEFGHIJKLMNOPQA", 3);
});

test("an item takes its steps into another section, and is the one that is named", async (world) => {
  await open(world, "A");
  const todos = [
    { id: "a", content: "A", section: "One" },
    { id: "b", content: "B", parent: "a" },
    { id: "c", content: "C", parent: "a" },
    { id: "d", content: "D", section: "Two" },
  ];
  await world.plantail.api("PUT", "sessions/work", { body: { todos } });
  await world.box("D").waitFor();
  await opener(world, "A").press("Alt+Shift+ArrowDown");
  await stored(world, "DABC", 3);
  await says(world.timeline, /#3 Moved A A person/);
  const saved = await world.plantail.api("GET", "sessions/work");
  assert.deepEqual(saved.todos.at(-1), {
    id: "c",
    content: "C",
    status: "pending",
    section: "Two",
    parent: "a",
  });
});

test("a drag to the edge of the window scrolls a long plan", async (world) => {
  const { page } = world;
  const agent = await world.openPlan(...Array.from({ length: 40 }, (_, at) => `[ ] Step ${at}`));
  const handle = await world.plan.locator(".handle").first().boundingBox();
  await page.mouse.move(handle.x + 5, handle.y + 5);
  await page.mouse.down();
  await page.mouse.move(handle.x + 5, page.viewportSize().height - 10);
  await becomes(async () => (await world.field("Add an item").boundingBox()).y < 800, true);
  await page.mouse.up();
  await becomes(async () => (await agent.plan()).at(-1), "[ ] Step 0");
});
