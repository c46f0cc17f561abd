import assert from "node:assert/strict";
import { audit, becomes, browserTests, DEVICES, says } from "./world.js";

const test = browserTests();
const LONG = `model-${"x".repeat(70)}`;

for (const [where, device] of DEVICES) {
  test(
    `usage has a total, a chart, any dates and each grouping, and a key sees its own, ${where}`,
    async (world) => {
      const { page, plantail } = world;
      const keys = {};
      for (const owner of ["alice", "<b>bob</b>"]) {
        keys[owner] = await plantail.command("keys", "add", owner);
        await world.agent({ name: "work", key: keys[owner] }).write("[ ] Read");
      }
      await world.agent({ key: keys.alice, model: LONG }).step();
      const { total, to } = await plantail.api("GET", "usage");
      const [prompt, all] = [0, total.completion_tokens].map((more) =>
        (total.prompt_tokens + more).toLocaleString("en"),
      );
      const dialog = page.getByRole("dialog");
      const names = async () => (await dialog.getByRole("rowheader").allTextContents()).sort();
      await world.open();
      await world.button("Usage").press("Enter");
      await becomes(names, ["<b>bob</b>", "Total", "alice"]);
      await says(dialog, new RegExp(`Tokens in all ${all} 3 requests .*Total 3 ${prompt} `));
      const bars = await dialog
        .locator(".bars span")
        .evaluateAll((bars) => bars.map((bar) => bar.offsetHeight > 0));
      assert.deepEqual(bars, [...Array(29).fill(false), true]);

      await page.keyboard.press("ArrowDown");
      await becomes(names, ["Total", LONG, "scripted"]);
      await page.keyboard.press("ArrowDown");
      await becomes(names, ["<b>bob</b> · scripted", "Total", `alice · ${LONG}`, "alice · scripted"]);
      assert.ok(await dialog.locator(".rows").evaluate((rows) => rows.scrollWidth <= rows.clientWidth));
      await audit(page);
      await world.field("Whose").selectOption("<b>bob</b>");
      await becomes(names, ["<b>bob</b> · scripted", "Total"]);
      await world.field("Group").selectOption("day");
      await becomes(names, [to, "Total"]);

      await world.field("From").fill("2020-01-01");
      await says(dialog, /At most \S+ tokens in \d+ days 2020-01-01/);
      await world.field("To").fill("2020-01-31");
      await says(dialog, /No usage from 2020-01-01 to 2020-01-31/);
      await world.field("To").fill("2019-01-31");
      await says(dialog, /The first day is after the last/);

      await page.keyboard.press("Escape");
      await world.button("Sign out").click();
      await world.open({ token: keys.alice });
      await world.button("Usage").click();
      await becomes(names, ["Total", "alice"]);
    },
    { device },
  );
}
