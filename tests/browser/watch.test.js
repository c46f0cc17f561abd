import assert from "node:assert/strict";
import { API_KEY, items } from "./agent.js";
import { becomes, browserTests, says } from "./world.js";

const test = browserTests();

test("a first visit says how to connect, and then follows the agent without a reload", async (world) => {
  const { page, plantail, list } = world;
  await world.open();
  await page.getByText(`export OPENAI_BASE_URL=${plantail.origin}/v1`, { exact: true }).waitFor();
  await page.getByText(`export ANTHROPIC_BASE_URL=${plantail.origin}`, { exact: true }).waitFor();
  await page.evaluate(() => (window.sameDocument = true));

  const agent = world.agent({ name: "parser" });
  await agent.write("[>] Read the spec", "[ ] Write the parser");
  await says(list, /parser .*Read the spec 0\/2/);
  assert.equal(await world.box("Read the spec").isChecked(), false);

  await agent.write("[x] Read the spec", "[>] Write the parser");
  await world.ticked("Read the spec");
  await says(list, /parser .*Write the parser 1\/2/);
  assert.equal(await list.getByRole("progressbar").getAttribute("aria-valuenow"), "1");
  await says(world.timeline, /The model .*#2 Ticked Read the spec Started Write the parser/);
  assert.equal(
    await page.locator("[aria-live]").textContent(),
    "Completed: Read the spec. In progress: Write the parser",
  );
  assert.equal(await page.evaluate(() => window.sameDocument), true);
});

test("it shows what the model last saw, how it was recognised, and the tokens added", async (world) => {
  const agent = world.agent();
  await agent.write("[>] Read the spec", "[ ] Write the parser");
  await world.open();
  await says(world.lastShown, /matched no earlier turn/);

  await agent.step();
  await agent.step();
  const [recitation] = world.upstream.lastText.match(/<plan-status>[^]*<\/plan-status>/);
  await becomes(() => world.lastShown.locator("pre").textContent(), recitation);
  await says(world.lastShown, /recognised by the id of an earlier tool call/);
  const { usage, last_turn } = await world.plantail.api("GET", `sessions/${agent.session}`);
  assert.ok(usage.recited_tokens > 0 && usage.tool_tokens > 0);
  const added = (usage.recited_tokens + usage.tool_tokens).toLocaleString("en");
  await says(world.page.getByRole("region", { name: "Tokens" }), new RegExp(`Added by plantail ${added} `));
  const { tool, recitations, writes } = last_turn.context;
  assert.ok(tool > 0 && writes > 0);
  const held = (tool + recitations + writes).toLocaleString("en");
  await says(
    world.page.getByRole("region", { name: "Tokens" }),
    new RegExp(`In the current context ${held} `),
  );
});

test("the last listing is found behind turns that showed none", async (world) => {
  const agent = world.agent();
  await agent.write("[>] Read the spec");
  await agent.step();
  await agent.write("[x] Read the spec");
  for (let turn = 0; turn < 12; turn++) await agent.step();
  await world.open();
  await says(world.lastShown.locator("pre"), /Read the spec/);
});

test("a sub-agent is listed under its parent, and links back to it", async (world) => {
  await world.agent({ headers: { "x-session-id": "lead" } }).write("[>] Delegate");
  await world.agent({ name: "bystander" }).write("[>] Something else");
  await world.open();
  const headers = { "x-session-id": "scout", "x-parent-session-id": "lead" };
  await world.agent({ headers }).write("[>] Search the logs");

  const parent = world.list.getByRole("listitem").filter({ hasText: "Delegate" });
  await parent.getByRole("list", { name: "Sub-agents" }).getByText("Search the logs").click();
  await world.box("Search the logs").waitFor();
  await world.page.getByRole("link", { name: "Sub-agent of lead" }).click();
  await world.box("Delegate").waitFor();
});

test("the timeline names the guard's concerns, and restores a revision", async (world) => {
  const agent = await world.openPlan("[>] Read the spec", "[ ] Write the parser", "[ ] Add tests");
  await agent.write("[x] Read the spec", "[>] Write the parser");
  await says(world.timeline, /Dropped while still open Add tests/);

  await world.button("View or restore #1").click();
  await world.button("Restore this plan").click();
  await says(world.timeline, /A person .*Current #3/);
  await world.box("Add tests").waitFor();
  assert.deepEqual(await agent.plan(), ["[>] Read the spec", "[ ] Write the parser", "[ ] Add tests"]);
});

test("older sessions and revisions are a click away", async (world) => {
  const put = (name, line) =>
    world.plantail.api("PUT", `sessions/${name}`, { body: { todos: items(line) }, token: API_KEY });
  for (let draft = 1; draft <= 12; draft++) await put("oldest", `[ ] Draft ${draft}`);
  for (let other = 1; other <= 55; other++) await put(`other-${other}`, "[ ] Wait");
  await world.open({ session: "oldest" });
  await world.box("Draft 12").waitFor();
  await world.button("Show older revisions").click();
  await world.button("View or restore #1").waitFor();
  await world.button("Show older sessions").click();
  await becomes(() => world.list.getByRole("link").count(), 56);
  assert.equal(await world.button("Show older sessions").count(), 0);
});

test(
  "a link to a name opens once its agent starts",
  async (world) => {
    await world.open({ session: "later" });
    await world.page.getByText("This token can see no session “later”").waitFor();
    await world.agent({ name: "later" }).write("[>] Read the spec");
    await world.box("Read the spec").waitFor();
  },
  { failures: /404/ },
);

test("a deleted session leaves the list, and its page says so", async (world) => {
  const agent = await world.openPlan("[>] Read the spec");
  await world.plantail.api("DELETE", `sessions/${agent.session}`);
  await world.page.getByText("This session has been deleted.").waitFor();
  assert.equal(await world.list.getByRole("link").count(), 0);
});

test("a tab in the background gives up its stream, and catches up on return", async (world) => {
  const agent = await world.openPlan("[>] Read the spec");
  // Headless Chromium never hides a page by itself.
  const setHidden = (value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  };
  const closed = world.page.waitForEvent("requestfailed", (request) => request.url().endsWith("/events"));
  await world.page.evaluate(setHidden, true);
  await closed;
  await agent.write("[x] Read the spec");
  await world.page.evaluate(setHidden, false);
  await world.ticked("Read the spec");
});

test(
  "it says when it is not live, and catches up after a restart",
  async (world) => {
    const agent = await world.openPlan("[>] Read the spec", "[ ] Write the parser");
    await world.page.route("**/api/events", (route) => route.abort());
    await world.plantail.kill();
    await world.page.getByText("Not live").waitFor();
    await world.plantail.launch();
    await agent.write("[x] Read the spec", "[>] Write the parser");

    await world.page.unrouteAll();
    await world.page.getByText("Live", { exact: true }).waitFor();
    await world.ticked("Read the spec");
    await agent.write("[x] Read the spec", "[x] Write the parser");
    await world.ticked("Write the parser");
  },
  { failures: /net::ERR_/ },
);

test("it says which agent has an item, and which wrote each revision", async (world) => {
  const [first, second] = ["claude-cli/2.1", "codex/0.9"].map((client) =>
    world.agent({ name: "job", headers: { "user-agent": client } }),
  );
  await first.write("[>] Schema", "[ ] Backfill");
  await second.step({ merge: true, todos: [{ id: "2", status: "in_progress" }] });
  const { taken } = await world.plantail.api("GET", `sessions/${first.session}`);
  const [one, other] = taken.map(({ agent }) => agent);
  assert.notEqual(one, other);

  await world.open();
  const plan = world.page.getByRole("region", { name: "Plan", exact: true });
  await says(plan, new RegExp(`Schema.*Taken by ${one}, claude-cli.*Backfill.*Taken by ${other}, codex`));
  await says(world.timeline, new RegExp(`${other}, codex .*#2 .*${one}, claude-cli .*#1`));

  await first.step({ merge: true, todos: [{ id: "1", status: "completed" }] });
  await world.ticked("Schema");
  await becomes(() => plan.getByText("Taken by").count(), 1);
});
