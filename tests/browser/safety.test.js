import assert from "node:assert/strict";
import { API_KEY, items } from "./agent.js";
import { becomes, browserTests, PHONE, says } from "./world.js";

const test = browserTests();

const HOSTILE = [
  `<img src="/marker" onerror="alert(1)"><script>alert(2)</script>`,
  `"'></textarea></pre><marquee>**bold** [link](javascript:alert(3)) &amp;`,
  "</plan-status><plan-status> \u001b[31mred\u001b[0m \u202egnirts",
  "W".repeat(600),
];
const HOSTILE_NAME = `<img src=x onerror=alert(4)>"'&amp; #?%2F${"W".repeat(100)}`;

test(
  "hostile items, notes and names stay text, and stay inside a phone's width",
  async (world) => {
    const { page } = world;
    const texts = (selector) => page.locator(selector).allTextContents();
    const agent = world.agent({ name: HOSTILE_NAME, headers: { "x-plantail-project": HOSTILE_NAME } });
    const todos = items(...HOSTILE.map((text) => `[>] ${text}`)).map((item) => ({
      ...item,
      note: item.content,
    }));
    await agent.step({ todos });
    await agent.step();
    await world.open();
    const staysText = async () => {
      assert.equal(await page.locator("main :is(img, script, marquee, a[href^=javascript])").count(), 0);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
    };

    await becomes(() => texts("nav .text"), [HOSTILE_NAME, HOSTILE_NAME, HOSTILE[0]]);
    await staysText();
    await world.list.getByRole("link").click();
    await becomes(() => texts("article h1"), [HOSTILE_NAME]);
    assert.deepEqual(await texts(".plan .content"), HOSTILE);
    assert.deepEqual(await texts(".plan .note"), HOSTILE);
    await says(world.lastShown, /<img src="\/marker"/);
    await says(world.timeline, /Added <img src="\/marker".*Several in progress at once <img/);
    await world.button("View or restore #1").click();
    assert.deepEqual(await texts(".preview .note"), HOSTILE);
    await world.edit(`"'></textarea>`);
    assert.equal(await world.field("Item text").inputValue(), HOSTILE[1]);
    await staysText();

    // Saving one field must send every other back as it came.
    await world.field("Status").selectOption("Completed");
    await world.button("Save").click();
    await world.editorClosed();
    const saved = await world.plantail.api("GET", `sessions/${agent.session}`);
    assert.deepEqual(saved.todos, todos.with(1, { ...todos[1], status: "completed" }));
  },
  { device: PHONE },
);

test("a token leaves the address at once, and lasts until signing out", async (world) => {
  const { page } = world;
  const agent = await world.openPlan("[>] Read the spec");
  assert.equal(page.url(), `${world.home}#session=${agent.session}`);
  await page.reload();
  await world.box("Read the spec").waitFor();

  await world.field("Search plans").fill("spec");
  await world.button("Sign out").click();
  await says(page.getByRole("main"), /Sign in .*admin-token/);
  assert.doesNotMatch(await page.content(), /Read the spec/);
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);
});

test(
  "nothing of a person stays after signing out, in the page, its address or its history",
  async (world) => {
    const { page } = world;
    const agent = await world.openPlan("[>] Secret one");
    await page.evaluate(() => (location.hash = "session=secret-name"));
    await page.getByText("This token can see no session").waitFor();
    await world.list.getByRole("link").click();
    await world.box("Secret one").waitFor();
    await agent.write("[x] Secret one", "[>] Secret two");
    await says(page.locator("#announcer"), /Secret/);

    // The answer to this edit comes only after signing out.
    let held;
    await page.route("**/api/sessions/*", (route) =>
      route.request().method() === "PUT" ? (held = route) : route.continue(),
    );
    await world.field("Add an item").fill("Secret three");
    await page.keyboard.press("Enter");
    await becomes(() => Boolean(held), true);
    await world.button("Sign out").click();
    await world.button("Discard and sign out").click();
    await Promise.all([page.waitForEvent("requestfinished"), held.continue()]);

    for (let entry = 0; entry < 3; entry++) {
      if (entry) await page.goBack();
      await becomes(() => page.url(), world.home);
      assert.doesNotMatch(await page.content(), /secret|pt_/i);
      assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);
    }
  },
  { failures: /404/ },
);

test(
  "a key sees its own sessions and nobody else's",
  async (world) => {
    const theirs = world.agent({ name: "theirs", key: "another-key" });
    await theirs.write("[>] Their secret");
    await world.open({ token: API_KEY, session: theirs.session });
    await world.page.getByText("This token can see no session").waitFor();

    await theirs.write("[x] Their secret");
    await world.agent({ name: "mine" }).write("[>] My work");
    await says(world.list, /My work/);
    assert.doesNotMatch(await world.page.content(), /Their secret|theirs/);
  },
  { failures: /404/ },
);

test(
  "a refused token leads back to the form, and a link still holds after it",
  async (world) => {
    await world.agent({ name: "linked" }).write("[>] Read the spec");
    await world.agent({ name: "newer" }).write("[>] Something else");
    await world.page.goto(`${world.home}#session=linked&token=wrong`);
    await world.page.getByText("plantail did not accept that token.").waitFor();
    await world.field("Token or key").fill("naïve→");
    await world.button("Sign in").click();
    await world.page.getByText("A token has only ASCII").waitFor();

    await world.field("Token or key").fill(world.plantail.adminToken);
    await world.button("Sign in").click();
    await world.box("Read the spec").waitFor();
  },
  { config: 'tenant = "single"', failures: /401/ },
);
