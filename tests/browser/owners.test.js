import assert from "node:assert/strict";
import { items } from "./agent.js";
import { writeCrowd } from "./crowd.js";
import { audit, becomes, browserTests, DEVICES, says } from "./world.js";

const test = browserTests();

const optionsOf = (menu) => menu.locator("option").allTextContents();

for (const [where, device] of DEVICES) {
  test(
    `a link by a name that several owners have asks which, ${where}`,
    async (world) => {
      const { page, plantail } = world;
      for (const owner of ["alice", "bob"]) {
        const key = await plantail.command("keys", "add", owner);
        await world.agent({ name: "job", key }).write(`[>] Work of ${owner}`);
      }
      await world.open({ session: "job" });
      await says(page.getByRole("main"), /Several sessions are called “job”\. .*bob: Work .*alice: Work/);
      assert.equal(await world.plan.count(), 0);
      await audit(page);
      await page.getByRole("link", { name: "alice: Work" }).press("Enter");
      await world.box("Work of alice").waitFor();
    },
    { device, failures: /400/ },
  );

  test(
    `plans are found by owner, id and any project, and a reload keeps the search, ${where}`,
    async (world) => {
      const { page, plantail } = world;
      const [alice, bob] = [
        await plantail.command("keys", "add", "alice"),
        await plantail.command("keys", "add", "bob"),
      ];
      const oldest = world.agent({
        name: "oldest",
        key: alice,
        headers: { "x-plantail-project": "/src/attic" },
      });
      await oldest.write("[>] Sweep");
      const planless = world.agent({ name: "chat", key: bob });
      await planless.step();
      await writeCrowd(plantail, 51, [bob]);
      await world.open();
      await world.list.waitFor();
      assert.ok((await optionsOf(world.field("In project"))).includes("attic"));

      await world.field("Search plans").fill(planless.session.slice(0, 9));
      await becomes(() => world.titles(), ["chat"]);
      await world.field("Search plans").fill("e");
      await world.field("Of owner").press("a");
      await becomes(() => world.titles(), ["oldest"]);
      await world.field("In project").selectOption("attic");
      await page.reload();
      await becomes(() => world.titles(), ["oldest"]);
      const kept = ["Search plans", "Of owner", "In project"].map((name) => world.field(name).inputValue());
      assert.deepEqual(await Promise.all(kept), ["e", "key:alice", "attic"]);
    },
    { device },
  );

  test(
    `behind an auth proxy, a new plan reaches the agent of the owner that was chosen, ${where}`,
    async (world) => {
      const agentOf = (user, name) => world.agent({ name, headers: { "x-user": user } });
      await agentOf("alice", "earlier").write("[>] Read");
      for (const [name, user] of [
        ["known", "alice"],
        ["fresh", "o'brien"],
      ]) {
        await world.open();
        await world.button("New plan").press("Enter");
        await world.field("Name").fill(name);
        assert.deepEqual(await optionsOf(world.field("Owner")), ["Choose…", "alice", "Someone new…"]);
        await world.field("Owner").press(name === "known" ? "a" : "s");
        if (name === "fresh") await world.field("New owner").fill(user);
        await world.field("Items").fill(`Greet ${name}`);
        if (name === "fresh") await audit(world.page);
        await world.button("Create").press("Enter");
        await says(world.page.getByRole("article"), new RegExp(`Greet ${name}.* through the auth proxy`));
        await agentOf(user, name).step();
        assert.match(world.upstream.lastText, new RegExp(`Greet ${name}`));
      }
    },
    { device, config: 'tenant = "header:x-user"\ntrusted_proxies = ["127.0.0.1"]' },
  );
}

test("only owners with a key that works are offered, and Connect waits to know of keys", async (world) => {
  const { page, plantail } = world;
  for (const owner of [["alice"], ["gone"], ["scraper", "--metrics-only"]])
    await plantail.command("keys", "add", ...owner);
  await plantail.command("keys", "revoke", "gone");
  const held = new Promise((resolve) => page.route("**/api/access", resolve, { times: 1 }));
  await page.goto(`${world.home}#token=${plantail.adminToken}`);
  const route = await held;
  assert.equal(await world.button("Connect").isVisible(), false);
  await route.continue();
  await world.button("Connect").click();
  await says(page.getByRole("dialog"), /A_GATEWAY_KEY.*plantail keys add NAME/);
  await page.keyboard.press("Escape");
  await world.button("Write a plan first").click();
  await becomes(() => optionsOf(world.field("Owner")), ["Choose…", "alice"]);
});

test(
  "a waiting plan is not renamed to a name in use",
  async (world) => {
    await world.agent({ name: "taken" }).write("[>] Read");
    await world.plantail.api("PUT", "sessions/early", { body: { todos: items("[ ] Wait") } });
    await world.open({ session: "early" });
    await world.button("Rename").click();
    await world.field("Name").fill("taken");
    await world.page.keyboard.press("Enter");
    await says(world.page.getByRole("dialog"), /Another session has this name/);
  },
  { failures: /409/ },
);
