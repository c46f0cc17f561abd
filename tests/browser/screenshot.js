// Takes the manual's picture: the built proxy, with scripted agents and a scripted model.

import { items } from "./agent.js";
import { launchBrowser, says, World } from "./world.js";

const [path] = process.argv.slice(2);
const STEPS = [
  "Find every call to the old client",
  "Write the new client, with retries",
  "Move checkout and refunds",
  "Move the webhook handlers",
  "Rotate the staging keys",
  "Run the integration suite",
];
const marked = (marks, steps = STEPS) => steps.map((step, at) => `[${marks[at] ?? " "}] ${step}`);

async function play(world) {
  const named = (name, parent) =>
    world.agent({ headers: { "x-session-id": name, ...(parent && { "x-parent-session-id": parent }) } });
  await named("docs-refresh").write(...marked("xxxx", ["List", "Rewrite", "Check links", "Publish"]));
  const bisect = ["Reproduce", "Bisect the upload timeout", "Fix", "Add a test", "Rerun"];
  await named("flaky-upload-test").write(...marked("x>", bisect));

  const lead = named("payments-migration");
  await lead.write(...marked(">"));
  await lead.write(...marked("x>"));
  await named("audit-call-sites", "payments-migration").write(...marked("xx", ["Search", "Report"]));
  await lead.write(...marked("xx>"));

  await world.open({ session: lead.session });
  await world.edit("Rotate the staging keys");
  await world.field("Status").selectOption("Blocked");
  await world.field("Note").fill("Wait until the release is out");
  await world.button("Save").click();
  await world.editorClosed();

  await lead.step();
  await lead.step({ merge: true, todos: items(...marked("xxx>")).slice(2, 4) });
  const webhooks = ["Read the handlers", "Port signature checks", "Replay old events"];
  await named("port-webhooks", "payments-migration").write(...marked("x>", webhooks));
  await lead.step();
  await lead.step();
  await says(world.lastShown, /<plan-status>.*▶ Move the webhook handlers/);
  await says(world.timeline, /Started Move the webhook handlers/);
}

// Subpixel text has coloured fringes, which show when the picture is scaled.
const browser = await launchBrowser(["--disable-lcd-text"]);
const world = new World();
try {
  await world.start(browser, { device: { viewport: { width: 1280, height: 925 }, deviceScaleFactor: 1.5 } });
  await play(world);
  await world.page.getByRole("heading", { name: "payments-migration" }).click();
  await world.page.screenshot({ path, animations: "disabled" });
} finally {
  await world.stop();
  await browser.close();
}
