// An agent on the official Node SDKs: `driver.js ORIGIN API MODE`. ../client.py describes the protocol.

import process from "node:process";
import { createInterface } from "node:readline";

import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const model = "scripted";
const system = "You are a careful engineer.";
const tool = { name: "read_file", description: "Reads a file." };
const schema = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };
// A retry would hide a failed turn.
const options = { apiKey: "test-key", maxRetries: 0, timeout: 30_000 };

class Chat {
  history = [{ role: "system", content: system }];

  constructor(origin) {
    this.api = new OpenAI({ baseURL: `${origin}/v1`, ...options }).chat.completions;
  }

  addResults(results) {
    this.history.push(...results.map(({ id, output }) => ({ role: "tool", tool_call_id: id, content: output })));
  }

  async turn(mode) {
    const tools = [{ type: "function", function: { ...tool, parameters: schema } }];
    const request = { model, messages: this.history, tools };
    const withUsage = { ...request, stream_options: { include_usage: true } };
    let events = [];
    let reply;
    if (mode === "helper") {
      const stream = this.api.stream(withUsage);
      events = await collect(stream);
      reply = await stream.finalChatCompletion();
    } else if (mode === "raw") {
      events = await collect(await this.api.create({ ...withUsage, stream: true }));
      reply = { choices: [{ message: Chat.assemble(events) }], usage: events.at(-1).usage };
    } else {
      reply = await this.api.create(request);
    }
    this.history.push(reply.choices[0].message);
    return { events, reply };
  }

  static assemble(chunks) {
    let text = "";
    const calls = [];
    for (const { delta } of chunks.flatMap((chunk) => chunk.choices)) {
      text += delta.content ?? "";
      for (const { index, id, function: piece } of delta.tool_calls ?? []) {
        calls[index] ??= { id, type: "function", function: { name: piece.name, arguments: "" } };
        calls[index].function.arguments += piece.arguments ?? "";
      }
    }
    return { role: "assistant", content: text || null, ...(calls.length > 0 && { tool_calls: calls }) };
  }
}

class Responses {
  history = [];

  constructor(origin, { chained }) {
    this.api = new OpenAI({ baseURL: `${origin}/v1`, ...options }).responses;
    this.chained = chained;
    this.state = chained ? {} : { store: false, include: ["reasoning.encrypted_content"] };
  }

  addResults(results) {
    this.history.push(...results.map(({ id, output }) => ({ type: "function_call_output", call_id: id, output })));
  }

  async turn(mode) {
    const tools = [{ type: "function", ...tool, parameters: schema, strict: false }];
    const request = { model, instructions: system, input: this.history, tools, ...this.state };
    let events = [];
    let reply;
    if (mode === "helper") {
      const stream = this.api.stream(request);
      events = await collect(stream);
      reply = await stream.finalResponse();
    } else if (mode === "raw") {
      events = await collect(await this.api.create({ ...request, stream: true }));
      reply = events.at(-1).response;
    } else {
      reply = await this.api.create(request);
    }
    if (this.chained) {
      this.state = { previous_response_id: reply.id };
      this.history = [];
    } else {
      this.history.push(...reply.output);
    }
    return { events, reply };
  }
}

class Messages {
  history = [];

  constructor(origin) {
    this.api = new Anthropic({ baseURL: origin, ...options }).messages;
  }

  addResults(results) {
    const content = results.map(({ id, output }) => ({ type: "tool_result", tool_use_id: id, content: output }));
    this.history.push({ role: "user", content });
  }

  async turn(mode) {
    const tools = [{ ...tool, input_schema: schema }];
    const request = { model, max_tokens: 4096, system, messages: this.history, tools };
    let events = [];
    let reply;
    if (mode === "helper") {
      const stream = this.api.stream(request);
      events = await collect(stream);
      reply = await stream.finalMessage();
    } else if (mode === "raw") {
      events = await collect(await this.api.create({ ...request, stream: true }));
      const usage = { ...events[0].message.usage, ...events.at(-2).usage };
      reply = { content: Messages.assemble(events), usage };
    } else {
      reply = await this.api.create(request);
    }
    this.history.push({ role: "assistant", content: reply.content });
    return { events, reply };
  }

  static assemble(events) {
    const blocks = [];
    for (const { type, index, content_block: start, delta } of events) {
      if (type === "content_block_start") {
        blocks.push({ ...start });
      } else if (type === "content_block_delta") {
        for (const [field, piece] of Object.entries(delta).filter(([field]) => field !== "type")) {
          blocks[index][field] = (blocks[index][field] ?? "") + piece;
        }
      }
    }
    return blocks.map(({ partial_json: json, ...block }) => (json ? { ...block, input: JSON.parse(json) } : block));
  }
}

async function collect(stream) {
  const events = [];
  for await (const event of stream) {
    events.push(event);
  }
  return events;
}

const [origin, api, mode] = process.argv.slice(2);
const agent = {
  chat: () => new Chat(origin),
  responses: () => new Responses(origin, { chained: false }),
  "responses-chained": () => new Responses(origin, { chained: true }),
  messages: () => new Messages(origin),
}[api]();

for await (const line of createInterface({ input: process.stdin })) {
  const step = JSON.parse(line);
  if ("user" in step) {
    agent.history.push({ role: "user", content: step.user });
  } else {
    agent.addResults(step.results);
  }
  process.stdout.write(`${JSON.stringify(await agent.turn(mode))}\n`);
}
