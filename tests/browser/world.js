// A proxy, its upstream and a browser page, with a watch on everything that the page does.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { Agent } from "./agent.js";
import { eventually, Plantail, Upstream, WAIT_MS } from "./servers.js";

export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

export const DEVICES = [["on a desktop"], ["on a phone", PHONE]];

export function launchBrowser(args = []) {
  return chromium.launch({ args, executablePath: process.env.CHROMIUM_BIN, timeout: WAIT_MS });
}

/** Returns a `test` whose body gets a new world, and which also fails on anything in `world.faults`. */
export function browserTests() {
  let browser;
  before(async () => (browser = await launchBrowser()));
  after(() => browser?.close());
  return (name, body, options = {}) =>
    test(name, { timeout: 5 * WAIT_MS }, async (context) => {
      const world = new World();
      context.after(() => world.stop());
      await world.start(browser, options);
      await body(world);
      assert.deepEqual(world.faults, []);
    });
}

export class World {
  upstream = new Upstream();
  plantail = new Plantail();
  /** Console errors, exceptions, dialogs, and requests that go elsewhere or show the token. */
  faults = [];

  /** Chromium logs every failed request as an error; `failures` matches those that the test causes. */
  async start(browser, { config, failures, device = { viewport: { width: 1360, height: 900 } } } = {}) {
    await this.upstream.start();
    await this.plantail.start(this.upstream.url, config);
    this.home = `${this.plantail.origin}/plantail/`;
    const page = (this.page = await browser.newPage(device));
    page.setDefaultTimeout(WAIT_MS);
    page.on("pageerror", (error) => this.faults.push(`exception: ${error.stack}`));
    page.on("dialog", (dialog) => {
      if (dialog.type() !== "beforeunload") this.faults.push(`dialog: ${dialog.message()}`);
    });
    page.on("console", (message) => {
      const text = message.text();
      const caused = text.startsWith("Failed to load resource") && failures?.test(text);
      if (["error", "warning"].includes(message.type()) && !caused) this.faults.push(`console: ${text}`);
    });
    page.on("request", (request) => {
      const [url] = request.url().split("#");
      const stray = !url.startsWith(this.home) || url.includes(this.plantail.adminToken);
      if (stray) this.faults.push(`request: ${url}`);
    });
    this.list = page.getByRole("navigation", { name: "Sessions" });
    this.plan = page.getByRole("region", { name: "Plan", exact: true });
    this.timeline = page.getByRole("region", { name: "Timeline" });
    this.lastShown = page.getByRole("region", { name: "Last shown to the model" });
  }

  agent(options) {
    return new Agent(this.plantail, this.upstream, options);
  }

  async open({ session, token = this.plantail.adminToken } = {}) {
    await this.page.goto(`${this.home}#token=${token}${session ? `&session=${session}` : ""}`);
    await this.page.getByText("Live", { exact: true }).waitFor();
  }

  /** Starts an agent with this plan, and opens its session. */
  async openPlan(...lines) {
    const agent = this.agent({ name: "work" });
    await agent.write(...lines);
    await this.open({ session: agent.session });
    await this.plan.getByRole("checkbox").first().waitFor();
    return agent;
  }

  /** The titles in the list, sorted. */
  async titles() {
    return (await this.list.locator(".title").allTextContents()).sort();
  }

  box(name) {
    return this.plan.getByRole("checkbox", { name, exact: true });
  }

  ticked(name) {
    return this.plan.getByRole("checkbox", { name, exact: true, checked: true }).waitFor();
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  field(name) {
    return this.page.getByLabel(name, { exact: true });
  }

  edit(text) {
    return this.plan.getByRole("button", { name: `Edit ${text}` }).click();
  }

  editorClosed() {
    return this.field("Item text").waitFor({ state: "detached" });
  }

  async stop() {
    await this.page?.close();
    await this.plantail.stop();
    await this.upstream.stop();
  }
}

/** Waits for `read` to give `expected`. */
export function becomes(read, expected) {
  return eventually(async () => assert.deepEqual(await read(), expected));
}

/** Waits for the visible text of `locator`, with its white space collapsed, to match. */
export function says(locator, pattern) {
  return eventually(async () => assert.match((await locator.innerText()).replace(/\s+/g, " "), pattern));
}

/** Fails on any fault that axe finds, however slight, in light or in dark. */
export async function audit(page) {
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
    const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
    assert.deepEqual(found, [], `in ${colorScheme}: ${found.join("\n")}`);
  }
}
