import assert from "node:assert/strict";
import { becomes, browserTests, says } from "./world.js";

const test = browserTests();

async function create(world, name, items) {
  await world.field("Name").fill(name);
  await world.field("Items").fill(items);
  await world.button("Create").click();
}

test(
  "a plan is written beforehand, and the page follows the agent that takes it",
  async (world) => {
    const { page } = world;
    await world.open();
    await world.button("Write a plan first").click();
    await create(world, "export", "Read the spec\n- Write the parser");
    await world.box("Write the parser").waitFor();
    const waiting = page.getByRole("region", { name: "Waiting for its agent" });
    await says(waiting, /OPENAI_BASE_URL=\S+\/s\/export\/v1/);

    const agent = world.agent({ name: "export" });
    await agent.step();
    assert.match(world.upstream.lastText, /Write the parser/);
    await agent.write("[x] Read the spec", "[>] Write the parser");
    await world.ticked("Read the spec");
    assert.equal(await waiting.count(), 0);

    await world.button("New plan").click();
    await create(world, "export", "Something else");
    await says(page.getByRole("dialog"), /There is a session of this name already/);
    assert.deepEqual(await agent.plan(), ["[x] Read the spec", "[>] Write the parser"]);
  },
  { failures: /412/ },
);

test("a session is renamed, and deleted only after a confirmation", async (world) => {
  await world.agent({ name: "other" }).write("[>] Something else");
  await world.openPlan("[>] Read the spec");
  await world.button("Rename").click();
  await world.field("Title").fill("Billing export");
  await world.field("Name").fill("export");
  await world.button("Save").click();
  await becomes(() => world.titles(), ["Billing export", "other"]);
  await says(world.page.locator(".facts"), /export .*scripted/);

  await world.button("Delete").click();
  await world.button("Cancel").click();
  assert.equal((await world.plantail.api("GET", "sessions/export")).title, "Billing export");
  await world.button("Delete").click();
  await world.button("Delete session").click();
  await world.box("Something else").waitFor();
  assert.equal((await world.plantail.api("GET", "sessions")).sessions.length, 1);
});

test("the timeline names notes, old wordings, moves, restores and who made them", async (world) => {
  await world.openPlan("[>] Read", "[ ] Write", "[ ] Test");
  await world.edit("Test");
  await world.field("Move").selectOption("After Read");
  await world.field("Item text").fill("Test it");
  await world.field("Note").fill("Twice");
  await world.button("Save").click();
  await says(
    world.timeline,
    /A person admin .*Reworded Test it \(was “Test”\) Note on Test it: “Twice” Moved Test it/,
  );
  await world.button("View or restore #1").click();
  await world.button("Restore this plan").click();
  await says(world.timeline, /Restored #1 .*The model agent-\w+, node/);
});

test(
  "on a gateway it shows owners and the right set-up, and signs out a revoked key",
  async (world) => {
    const { page, plantail } = world;
    const key = await plantail.command("keys", "add", "alice", "--requests-per-minute", "1");
    await world.open();
    await world.button("Write a plan first").click();
    await world.field("Owner").selectOption("alice");
    await create(world, "export", "Read");
    await says(world.list, /export .*alice/);

    await says(page.getByRole("article"), /OWNERS_GATEWAY_KEY.*a gateway key of alice’s/);
    await says(page.getByRole("banner"), /Signed in as admin/);

    await world.button("Sign out").click();
    await world.open({ token: key });
    await says(page.getByRole("banner"), /Signed in as alice/);
    await world.box("Read").waitFor();
    await world.button("Connect").click();
    await says(page.getByRole("dialog"), /OPENAI_API_KEY=YOUR_GATEWAY_KEY/);
    // The page has made many requests, and the agent's one is still there.
    await world.agent({ name: "export", key }).step();

    await plantail.command("keys", "revoke", "alice");
    await says(page.getByRole("main"), /Sign in .*unknown or revoked/);
    assert.equal(await page.getByRole("dialog").count(), 0);
  },
  { failures: /401/ },
);

test(
  "a token that is mistyped, cut short or only for metrics is signed out with the reason",
  async ({ page, home, plantail }) => {
    await page.goto(`${home}#token=${plantail.adminToken.slice(0, -1)}z`);
    await says(page.getByRole("main"), /Sign in .*This is not the admin token/);

    const key = await plantail.command("keys", "add", "alice");
    const forMetrics = await plantail.command("keys", "add", "scraper", "--metrics-only");
    for (const [token, reason] of [
      [plantail.adminToken.slice(0, -1), /cut short: it has 51 of its 52/],
      [key.slice(0, 30), /cut short: it has 30 of its 52/],
      [plantail.adminToken.slice(2), /The admin token begins with pta_/],
      [forMetrics, /This key is for \/metrics only\./],
    ]) {
      await page.getByLabel("Token or key").fill(token);
      await page.keyboard.press("Enter");
      await says(page.locator("#sign-in-error"), reason);
    }
  },
  { failures: /401|403/ },
);
