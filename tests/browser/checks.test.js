import assert from "node:assert/strict";
import { browserTests, says } from "./world.js";

const test = browserTests();

test("a tick that is checked shows as claimed, then as failed, and at last as verified", async (world) => {
  const { plan, plantail } = world;
  // The address and the reports are those of `plantail run --verify --server`.
  const agent = world.agent({ name: "job" });
  agent.url = agent.url.replace("/v1/", "/run/7.verify/v1/");
  const report = (result) =>
    plantail.api("PUT", `sessions/${agent.session}/checks`, { body: { results: [{ id: "2", ...result }] } });

  await agent.write("[x] Write it", "[>] Test it");
  await agent.write("[x] Write it", "[x] Test it");
  await world.open({ session: agent.session });
  await says(plan, /Test it Claimed, not verified/);
  assert.equal(await world.box("Test it").isChecked(), false);

  await report({
    failure: { command: "make test", ending: "exited with status 2", output: "<b>1</b> failed" },
  });
  await says(plan, /Test it Check failed: make test exited with status 2 <b>1<\/b> failed/);
  await says(world.timeline, /A check .*Check failed Test it/);

  await agent.write("[x] Write it", "[x] Test it");
  await report({ passed: ["make test"] });
  await world.ticked("Test it");
  await says(plan, /Write it Edit Test it Verified by make test/);

  await world.box("Test it").click();
  await plan.getByText("Verified by").waitFor({ state: "hidden" });
});
