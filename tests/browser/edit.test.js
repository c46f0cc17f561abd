import assert from "node:assert/strict";
import { becomes, browserTests, says } from "./world.js";

const test = browserTests();
const PLAN = ["[>] Read the spec", "[ ] Write the parser", "[ ] Add tests"];

/** Lets the agent write after the page has sent its next edit, and before the server has seen it. */
async function loseRace({ page }, write) {
  const overtake = async (route) => {
    await write();
    await route.continue();
  };
  await page.route(/\/api\/sessions\/\w+$/, overtake, { times: 1 });
  return { refused: page.waitForResponse((response) => response.status() === 412) };
}

test("an edit in the page is in the next upstream request", async (world) => {
  const agent = await world.openPlan(...PLAN);
  await world.edit("Write the parser");
  await world.field("Item text").fill("Write the parser without recursion");
  await world.button("Save").click();
  await world.editorClosed();
  await says(world.timeline, /A person .*Reworded Write the parser without recursion/);

  await agent.step();
  assert.match(world.upstream.lastText, /<plan-status>[^]*Write the parser without recursion/);
  await says(world.lastShown, /Write the parser without recursion/);
});

test("items are ticked, added, annotated, moved and removed in place", async (world) => {
  const agent = await world.openPlan(...PLAN);
  await world.box("Read the spec").click();
  await world.field("Add an item").fill("Ship it");
  await world.button("Add").click();

  await world.edit("Ship it");
  await world.field("Status").selectOption("Blocked");
  await world.field("Note").fill("Needs a review");
  await world.field("Move").selectOption("After Write the parser");
  await world.button("Save").click();
  await world.editorClosed();

  await world.edit("Write the parser");
  await world.button("Remove").click();
  await world.editorClosed();
  assert.deepEqual(await agent.plan(), [
    "[x] Read the spec",
    "[!] Ship it | Needs a review",
    "[ ] Add tests",
  ]);
  await says(world.plan, /Read the spec .*Ship it Blocked Needs a review .*Add tests/);

  await world.edit("Ship it");
  await world.field("Note").clear();
  await world.button("Save").click();
  await becomes(() => agent.plan(), ["[x] Read the spec", "[!] Ship it", "[ ] Add tests"]);
});

test("an event that is older than the page's own write does not make the next one stale", async (world) => {
  const agent = await world.openPlan(...PLAN);
  const turnFirst = async (route) => {
    await world.box("Add tests").click();
    await agent.step();
    await says(world.lastShown, /<plan-status>/);
    await route.continue();
  };
  await world.page.route(/\/api\/sessions\/\w+$/, turnFirst, { times: 1 });
  await world.box("Read the spec").click();
  await becomes(() => agent.plan(), ["[x] Read the spec", "[ ] Write the parser", "[x] Add tests"]);
});

test("typing goes on undisturbed while the agent reorders and renumbers the plan", async (world) => {
  const agent = await world.openPlan(...PLAN);
  await world.edit("Add tests");
  await world.page.keyboard.type(" for the");
  await agent.write("[>] Add tests", "[x] Read the spec", "[ ] Write the parser");
  await world.ticked("Read the spec");
  await world.page.keyboard.type(" lexer\n");
  await becomes(
    () => agent.plan(),
    ["[>] Add tests for the lexer", "[x] Read the spec", "[ ] Write the parser"],
  );
});

test("an edit survives its item being dropped", async (world) => {
  const agent = await world.openPlan(...PLAN);
  await world.edit("Add tests");
  await world.page.keyboard.type(" first");
  await agent.write("[x] Read the spec", "[>] Write the parser");
  await says(world.plan, /This item has left the plan/);
  await world.page.keyboard.press("Enter");
  await world.editorClosed();
  assert.deepEqual(await agent.plan(), ["[x] Read the spec", "[>] Write the parser", "[ ] Add tests first"]);
  assert.equal(await world.plan.getByRole("listitem").count(), 3);
});

test("an edit survives a look at another session", async (world) => {
  await world.agent({ name: "other" }).write("[>] Something else");
  await world.openPlan(...PLAN);
  await world.edit("Add tests");
  await world.page.keyboard.type(" first");
  await world.list.getByRole("link", { name: "other" }).click();
  await world.box("Something else").waitFor();
  await world.page.goBack();
  assert.equal(await world.field("Item text").inputValue(), "Add tests first");
});

test(
  "after a 412, both the agent's write and the person's edit stand",
  async (world) => {
    const agent = await world.openPlan(...PLAN);
    await world.edit("Write the parser");
    const { refused } = await loseRace(world, () =>
      agent.write("[x] Read the spec", "[>] Write the parser", "[ ] Add tests"),
    );
    await world.page.keyboard.type(" by hand\n");
    await refused;
    await world.editorClosed();
    assert.deepEqual(await agent.plan(), [
      "[x] Read the spec",
      "[>] Write the parser by hand",
      "[ ] Add tests",
    ]);
  },
  { failures: /412/ },
);

test(
  "after a 412 over the same text, the person sees both and decides",
  async (world) => {
    const agent = await world.openPlan(...PLAN);
    await world.edit("Write the parser");
    const theirs = ["[>] Read the spec", "[ ] Generate the parser", "[ ] Add tests"];
    const { refused } = await loseRace(world, () => agent.write(...theirs));
    await world.page.keyboard.type(" by hand\n");
    await refused;
    await says(world.plan, /this item became “Generate the parser”\. Not saved/);
    assert.equal(await world.field("Item text").inputValue(), "Write the parser by hand");
    assert.deepEqual(await agent.plan(), theirs);

    await world.button("Save").click();
    await becomes(() => agent.plan(), theirs.with(1, "[ ] Write the parser by hand"));
  },
  { failures: /412/ },
);

test(
  "an item that the server refuses comes back with the reason",
  async (world) => {
    const agent = await world.openPlan(...PLAN);
    const tooLong = "Explain every decision at very great length";
    await world.field("Add an item").fill(tooLong);
    await world.button("Add").click();
    await says(world.plan, /Not saved\..*limit of 30/);
    assert.equal(await world.field("Item text").inputValue(), tooLong);

    await world.field("Item text").fill("Explain briefly");
    await world.button("Save").click();
    await world.editorClosed();
    assert.deepEqual(await agent.plan(), [...PLAN, "[ ] Explain briefly"]);
    assert.equal(await world.plan.getByRole("listitem").count(), 4);
  },
  { config: "limits.item_chars = 30", failures: /422/ },
);

test(
  "a save shows that it is under way, and a retry of one whose answer was lost adds nothing twice",
  async (world) => {
    const { page } = world;
    const agent = await world.openPlan(...PLAN);
    // With no events, the page cannot learn that its first try was stored.
    await page.route("**/api/events", (route) => route.abort());
    await world.plantail.kill();
    await world.plantail.launch();
    const loseAnswer = async (route) => {
      await says(world.plan, /Saving…/);
      await route.fetch();
      await route.abort();
    };
    await page.route(/\/api\/sessions\/\w+$/, loseAnswer, { times: 1 });
    await world.field("Add an item").fill("Ship it");
    await world.button("Add").click();
    await says(world.plan, /Not saved/);
    await world.button("Save").click();
    await world.editorClosed();
    assert.deepEqual(await agent.plan(), [...PLAN, "[ ] Ship it"]);
  },
  { failures: /net::ERR_|412/ },
);

test("an editor whose item the model replaced can keep both", async (world) => {
  const agent = await world.openPlan(...PLAN);
  await world.edit("Write the parser");
  await world.page.keyboard.type(" by hand");
  const theirs = PLAN.with(1, "[ ] Generate a lexer");
  await agent.write(...theirs);
  await world.button("Keep both").click();
  await becomes(() => agent.plan(), [...theirs, "[ ] Write the parser by hand"]);
});

test("a reload warns of unsaved text", async (world) => {
  const { page } = world;
  await world.openPlan(...PLAN);
  await world.edit("Add tests");
  await page.keyboard.type(" first");
  const warning = page.waitForEvent("dialog");
  await page.evaluate(() => void setTimeout(() => window.location.reload()));
  assert.equal((await warning).type(), "beforeunload");
  await (await warning).dismiss();
  assert.equal(await world.field("Item text").inputValue(), "Add tests first");
});

test("the brief and the findings are edited, and a finding that arrives meanwhile is kept", async (world) => {
  const agent = await world.openPlan(...PLAN);
  await world.field("Brief").fill("Never touch the <b>migrations</b>");
  await world.button("Save").click();
  await says(world.timeline, /Revised brief/);

  await world.field("Findings").fill("Typed by a person");
  await world.plantail.api("PUT", `sessions/${agent.session}`, { body: { findings: ["Found meanwhile"] } });
  await says(world.timeline, /Found Found meanwhile/);
  await world.button("Save").click();
  await becomes(() => world.field("Findings").inputValue(), "Typed by a person\nFound meanwhile");

  await agent.step();
  assert.match(world.upstream.lastText, /Brief: Never touch the <b>migrations[^]*Finding: Typed by a person/);
});

test("sections and sub-items are shown, and an item moves with its steps", async (world) => {
  const agent = await world.openPlan(...PLAN);
  const todos = [
    { id: "a", content: "Export", section: "Invoices" },
    { id: "b", content: "Quote commas", parent: "a" },
    { id: "c", content: "Docs" },
  ];
  await world.plantail.api("PUT", `sessions/${agent.session}`, {
    body: { todos, sections: [{ title: "Invoices", text: "In cents" }] },
  });
  await becomes(() => world.field("Invoices").inputValue(), "In cents");
  await world.edit("Export");
  await world.field("Move").selectOption("To the bottom");
  await world.button("Save").click();
  const places = () =>
    world.page
      .locator(".plan .row")
      .evaluateAll((rows) => rows.map((row) => `${row.dataset.heading ?? ""}${row.ariaLevel}`));
  await becomes(places, ["Invoices1", "1", "2"]);
});
