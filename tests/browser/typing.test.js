import assert from "node:assert/strict";
import { linesOf } from "./agent.js";
import { audit, becomes, browserTests, DEVICES, says } from "./world.js";

const test = browserTests();

/** What is typed, and the items that it makes. */
const SAMPLES = [
  ["#412 crashes on start\n#413", ["[ ] #412 crashes on start", "[ ] #413"]],
  ["- [ ] Read\n\nShip it\nand tell Ann", ["[ ] Read", "[ ] Ship it", "[ ] and tell Ann"]],
  ["[x] Fix login\nadd tests\n2. Deploy", ["[x] Fix login", "[ ] add tests", "[ ] Deploy"]],
  [
    "Drop the <!-- TODO --> marks\nMatch \\* &amp; ~~a~~",
    ["[ ] Drop the <!-- TODO --> marks", "[ ] Match \\* &amp; ~~a~~"],
  ],
  [
    "> 5 ms is slow\n[?] Why\n[x](url)\n---\n# Last",
    ["[ ] > 5 ms is slow", "[ ] [?] Why", "[ ] [x](url)", "[ ] ---", "[ ] # Last"],
  ],
  [
    "Same\nSame\n[ ] [x] Twice\n-5 degrees (blocked)",
    ["[ ] Same", "[ ] Same", "[ ] [x] Twice", "[ ] -5 degrees (blocked)"],
  ],
];

test("a new plan has every line that was typed, as its preview showed", async (world) => {
  await world.open();
  for (const [at, [typed, made]] of SAMPLES.entries()) {
    await world.button(at ? "New plan" : "Write a plan first").click();
    await world.field("Name").fill(`plan-${at}`);
    await world.field("Items").fill(typed);
    const shown = await world.page.locator("dialog .typed li").allTextContents();
    assert.deepEqual(
      shown,
      made.map((line) => line.slice(4)),
    );
    await world.button("Create").click();
    await world.page.getByRole("heading", { name: `plan-${at}` }).waitFor();
    assert.deepEqual(linesOf((await world.plantail.api("GET", `sessions/plan-${at}`)).todos), made);
  }
});

test("a name that no URL can carry is refused in plain words", async (world) => {
  await world.open();
  for (const name of ["  ", ".."]) {
    await world.button("Write a plan first").click();
    await world.field("Name").fill(name);
    await world.page.keyboard.press("Enter");
    await says(world.page.getByRole("dialog"), /The name needs more than spaces or dots/);
    await world.button("Cancel").click();
    await world.button("Discard").click();
  }
});

for (const [where, device] of DEVICES) {
  test(
    `Esc asks before it throws a typed plan away, ${where}`,
    async (world) => {
      const { page } = world;
      const { keyboard } = page;
      await world.open();
      await world.button("Write a plan first").press("Enter");
      await world.field("Name").waitFor();
      await keyboard.type("job");
      await keyboard.press("Tab");
      await keyboard.type("# API\n[/] Export\n  Quote commas\n  > See the RFC");
      for (let round = 0; round < 3; round++) {
        await keyboard.press("Escape");
        await says(page.getByRole("dialog"), /This makes 2 items: API Export .* Discard what you typed\?/);
        if (round === 0) await audit(page);
        await keyboard.press(round ? "Escape" : "Enter");
      }
      await keyboard.type(" first");
      await world.button("Create").press("Enter");
      await world.box("Quote commas").waitFor();
      const { todos } = await world.plantail.api("GET", "sessions/job");
      assert.deepEqual(linesOf(todos), ["[>] Export", "[ ] Quote commas | See the RFC first"]);
      assert.deepEqual([todos[1].section, todos[1].parent], ["API", todos[0].id]);

      await world.button("Rename").press("Enter");
      await keyboard.type("Unwanted");
      await keyboard.press("Escape");
      await keyboard.press("Tab");
      await keyboard.press("Enter");
      await page.getByRole("dialog").waitFor({ state: "detached" });
      assert.equal((await world.plantail.api("GET", "sessions/job")).has_own_title, false);
    },
    { device },
  );

  test(
    `Esc asks before it throws away what was typed in an item, ${where}`,
    async (world) => {
      const { keyboard } = world.page;
      const editor = world.page.getByRole("form", { name: "Edit item" });
      const items = async () => linesOf((await world.plantail.api("GET", "sessions/job")).todos);
      await world.open();
      await world.button("Write a plan first").click();
      await world.field("Name").fill("job");
      await world.field("Items").fill("Export");
      await world.button("Create").click();
      await world.edit("Export");
      await keyboard.press("Escape");
      await editor.waitFor({ state: "detached" });

      await world.edit("Export");
      await world.field("Note").fill("Unwanted");
      await world.button("Cancel").click();
      await world.button("Discard").click();
      await world.edit("Export");
      await keyboard.type(" as");
      await keyboard.press("Escape");
      await world.button("Keep editing").waitFor();
      await audit(world.page);
      await keyboard.press("Escape");
      await keyboard.type(" CSV\n");
      await becomes(items, ["[ ] Export as CSV"]);
    },
    { device },
  );

  test(
    `neither Esc on a refused item nor signing out throws text away unasked, ${where}`,
    async (world) => {
      const { page } = world;
      await world.openPlan("[>] Read");
      await world.field("Add an item").fill("Longer than the limit");
      await page.keyboard.press("Enter");
      await world.field("Item text").press("Escape");
      await world.button("Keep editing").press("Enter");
      await world.button("Sign out").press("Enter");
      await says(page.getByRole("dialog"), /an edit that is not saved/);
      await audit(page);
      await page.keyboard.press("Escape");
      assert.equal(await world.field("Item text").inputValue(), "Longer than the limit");

      await world.button("Sign out").press("Enter");
      await world.button("Discard and sign out").press("Enter");
      await world.field("Token or key").waitFor();
      assert.doesNotMatch(await page.content(), /Read|<dialog/);
    },
    { device, config: "limits.item_chars = 10", failures: /422/ },
  );

  test(
    `a brief is not cut, thrown away or saved over another's without a word, ${where}`,
    async (world) => {
      const panel = world.page.getByRole("region", { name: "Brief and findings" });
      const brief = panel.getByRole("textbox", { name: "Brief" });
      const agent = await world.openPlan("[>] Read");
      const long = "A rule. ".repeat(2001);
      await brief.fill(long);
      await world.button("Save").press("Enter");
      await says(panel, /Not saved\. The brief is over the limit of 16000 characters/);
      await world.button("Cancel").press("Enter");
      await world.button("Keep editing").press("Enter");
      assert.equal(await brief.inputValue(), long);

      await brief.fill("Mine");
      await world.plantail.api("PUT", `sessions/${agent.session}`, { body: { brief: "Theirs" } });
      await says(panel, /Meanwhile, this became “Theirs”\. Saving replaces that/);
      await world.button("Cancel").press("Enter");
      await audit(world.page);
      await world.button("Discard").press("Enter");
      assert.equal(await brief.inputValue(), "Theirs");
      await world.page.keyboard.type(" and mine");
      await world.button("Save").press("Enter");
      await says(panel, /^Brief and findings Brief Findings$/);
    },
    { device, failures: /422/ },
  );

  test(
    `a checklist that is pasted as an item becomes its items, and stays if it is refused, ${where}`,
    async (world) => {
      const { page, plan } = world;
      const agent = await world.openPlan("[>] Read");
      const pasted = "- [x] Write\n- [ ] Test\n#412";
      await world.field("Add an item").focus();
      await page.keyboard.insertText(`${pasted}\nOne too many`);
      await says(plan, /This makes 4 items: Write Test #412 One too many/);
      await audit(page);
      await page.keyboard.press("Enter");
      await says(plan, /Not saved\./);
      assert.equal(await world.field("Add an item").inputValue(), `${pasted}\nOne too many`);

      await world.field("Add an item").fill(pasted);
      await page.keyboard.press("Enter");
      await becomes(() => agent.plan(), ["[>] Read", "[x] Write", "[ ] Test", "[ ] #412"]);
      await becomes(() => world.field("Add an item").inputValue(), "");
    },
    { device, config: "limits.items = 4", failures: /422/ },
  );
}
