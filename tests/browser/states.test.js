import assert from "node:assert/strict";
import { items } from "./agent.js";
import { audit, becomes, browserTests, DEVICES, says } from "./world.js";

const test = browserTests();

for (const [where, device] of DEVICES) {
  test(
    `an agent with no plan is said to be connected, also after the last plan is deleted, ${where}`,
    async (world) => {
      const { page } = world;
      const main = page.getByRole("main");
      const deleteOnlyPlan = async () => {
        await world.list.getByRole("link").press("Enter");
        await world.button("Delete").press("Enter");
        await world.button("Delete session").press("Enter");
      };
      await world.open();
      await world.agent({ name: "first" }).write("[>] Read");
      await deleteOnlyPlan();
      await says(main, /^Connect an agent There are no plans/);

      await world.agent({ name: "chat" }).step();
      await says(main, /^An agent is connected .*scripted\) has made 1 request.* It has no plan yet/);
      await page.reload();
      await says(main, /^An agent is connected/);
      await audit(page);
      await world.agent({ name: "second" }).write("[>] Read");
      await deleteOnlyPlan();
      await says(main, /^An agent is connected/);
      await page.getByRole("link", { name: "Show its session" }).press("Enter");
      await page.getByRole("heading", { name: "chat" }).waitFor();
    },
    { device },
  );

  test(
    `the list says why a plan is not moving, ${where}`,
    async (world) => {
      const { plantail, list } = world;
      const entry = (name) => list.getByRole("link").filter({ hasText: name });
      const key = await plantail.command("keys", "add", "alice");
      const body = { todos: items("[ ] Read") };
      await plantail.api("PUT", "sessions/early", { body, token: key });
      await world.agent({ name: "slow", key }).write("[>] Read");
      const todos = items("[>] Read", "[!] Deploy");
      todos[1].note = "No access to staging";
      await world.agent({ name: "stuck", key }).step({ todos });
      const scant = await plantail.command("keys", "add", "bob", "--tokens-per-day", "1");
      await world.open();
      await says(entry("early"), /Waiting Next: Read/);
      await says(entry("slow"), /Stalled No progress for a long time/);
      await says(entry("stuck"), /Blocked Deploy — No access to staging/);

      await world.agent({ name: "costly", key: scant }).write("[>] Read");
      await says(entry("costly"), /Stopped Its key has used today’s tokens/);
      await audit(world.page);
      await entry("costly").press("Enter");
      await says(world.page.getByRole("article"), /Stopped: Its key has used today’s tokens/);
      await audit(world.page);
      await plantail.command("keys", "revoke", "bob");
      await world.page.reload();
      await says(world.page.getByRole("article"), /Stopped: bob has no valid key/);
    },
    { device, config: '[stalled]\nafter = "1us"' },
  );
}

test("a renaming elsewhere is shown, and is no activity", async (world) => {
  const agent = await world.openPlan("[>] Read");
  const activeAt = () => world.list.locator("time").getAttribute("datetime");
  const before = await activeAt();
  await world.plantail.api("PATCH", `sessions/${agent.session}`, { body: { title: "Billing" } });
  await becomes(() => world.titles(), ["Billing"]);
  assert.equal(await activeAt(), before);
});
