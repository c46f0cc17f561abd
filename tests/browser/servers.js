// The scripted upstream and the built proxy, each on a free loopback port.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

export const WAIT_MS = 60_000;

/** Runs `check` until it stops throwing, and gives its result or its last error. */
export async function eventually(check) {
  const deadline = Date.now() + WAIT_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(50);
    }
  }
}

/** Answers each request with the next of `replies`; scripted_upstream.rs gives the shapes. */
export class Upstream {
  replies = [];
  requests = [];

  async start() {
    this.child = spawn(process.env.SCRIPTED_UPSTREAM_BIN, { stdio: ["pipe", "pipe", "inherit"] });
    const lines = createInterface(this.child.stdout);
    const [first] = await once(lines, "line", { signal: AbortSignal.timeout(WAIT_MS) });
    this.url = JSON.parse(first).url;
    lines.on("line", (line) => {
      this.requests.push(JSON.parse(line));
      const reply = this.replies.shift() ?? { status: 400, body: "the script has no more replies" };
      this.child.stdin.write(`${JSON.stringify(reply)}\n`);
    });
  }

  /** The text that ended the last context. */
  get lastText() {
    return this.requests.at(-1).context.at(-1).text;
  }

  stop() {
    return kill(this.child);
  }
}

export class Plantail {
  async start(upstreamUrl, config = "") {
    this.directory = await mkdtemp(join(tmpdir(), "plantail-browser-"));
    const [dataDir, configFile] = ["data", "plantail.toml"].map((name) => join(this.directory, name));
    await writeFile(configFile, config);
    const address = `127.0.0.1:${await freePort()}`;
    this.origin = `http://${address}`;
    this.arguments = ["serve", "--listen", address, "--upstream", upstreamUrl];
    this.location = ["--data-dir", dataDir, "--config", configFile];
    this.arguments.push(...this.location);
    await this.launch();
    this.adminToken = (await readFile(join(dataDir, "admin-token"), "utf8")).trim();
  }

  /** Also starts it again after `kill`, on the same port and data. */
  async launch() {
    const options = { env: { PLANTAIL_LOG: "warn" }, stdio: ["ignore", "ignore", "pipe"] };
    this.child = spawn(process.env.PLANTAIL_BIN, this.arguments, options);
    let log = "";
    this.child.stderr.on("data", (text) => (log += text));
    await eventually(async () => {
      const response = await fetch(`${this.origin}/readyz`).catch(() => null);
      if (!response?.ok) throw new Error(`plantail is not ready: ${log}`);
    });
  }

  /** Runs a command on its store, and gives what that prints. */
  async command(...words) {
    const options = { env: {}, timeout: WAIT_MS };
    const { stdout } = await promisify(execFile)(
      process.env.PLANTAIL_BIN,
      [...words, ...this.location],
      options,
    );
    return stdout.trim();
  }

  /** Calls the plan API with `token`. */
  async api(method, path, { body, token = this.adminToken, headers } = {}) {
    const response = await fetch(`${this.origin}/plantail/api/${path}`, {
      method,
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json", ...headers },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(WAIT_MS),
    });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return response.status === 204 ? null : response.json();
  }

  kill() {
    return kill(this.child);
  }

  async stop() {
    await this.kill();
    if (this.directory) await rm(this.directory, { recursive: true });
  }
}

async function kill(child) {
  if (child?.kill("SIGKILL")) await once(child, "exit");
}

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}
