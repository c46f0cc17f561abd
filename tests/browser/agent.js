// A Chat Completions agent whose model says what the test tells it to.

import assert from "node:assert/strict";
import { WAIT_MS } from "./servers.js";

export const API_KEY = "scripted-key";

const SHELL = {
  type: "function",
  function: { name: "shell", parameters: { type: "object", properties: { command: { type: "string" } } } },
};
const STATUSES = { " ": "pending", ">": "in_progress", x: "completed", "!": "blocked", "-": "cancelled" };

/** Items from lines such as "[x] Read the spec", numbered from 1. */
export function items(...lines) {
  return lines.map((line, at) => ({ id: `${at + 1}`, status: STATUSES[line[1]], content: line.slice(4) }));
}

/** The reverse of `items`, with any note after a bar. */
export function linesOf(todos) {
  const mark = (status) => Object.keys(STATUSES).find((key) => STATUSES[key] === status);
  return todos.map(({ status, content, note }) => `[${mark(status)}] ${content}${note ? ` | ${note}` : ""}`);
}

export class Agent {
  messages = [{ role: "user", content: "Do the work." }];

  constructor(plantail, upstream, { name, key = API_KEY, headers = {}, model = "scripted" } = {}) {
    this.model = model;
    this.plantail = plantail;
    this.upstream = upstream;
    this.url = `${plantail.origin}${name ? `/s/${encodeURIComponent(name)}` : ""}/v1/chat/completions`;
    this.headers = { authorization: `Bearer ${key}`, "content-type": "application/json", ...headers };
  }

  /** A turn in which the model replaces its plan and goes on working. */
  write(...lines) {
    return this.step({ todos: items(...lines) });
  }

  /** A turn in which the model calls the shell, after `todo_write` if there are arguments for it. */
  async step(write) {
    // The same call again and again would be a circle.
    const parts = [{ call: { name: "shell", arguments: { command: `make ${this.messages.length}` } } }];
    if (write) parts.unshift({ call: { name: "todo_write", arguments: write } });
    this.upstream.replies.push({ parts });
    const response = await fetch(this.url, {
      method: "POST",
      headers: this.headers,
      body: JSON.stringify({ model: this.model, messages: this.messages, tools: [SHELL] }),
      signal: AbortSignal.timeout(WAIT_MS),
    });
    const body = await response.text();
    assert.equal(response.status, 200, body);
    this.session = response.headers.get("x-plantail-session");
    const { message } = JSON.parse(body).choices[0];
    this.messages.push(message, { role: "tool", tool_call_id: message.tool_calls[0].id, content: "ok" });
  }

  /** The plan as the server holds it. */
  async plan() {
    return linesOf((await this.plantail.api("GET", `sessions/${this.session}`)).todos);
  }
}
