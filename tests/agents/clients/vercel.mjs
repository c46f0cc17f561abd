// An agent that compacts by the recipe in the SDK's own guide, prompts included.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import process from "node:process";
import { openai } from "@ai-sdk/openai";
import { createSummaryMessage, generateText, splitMessages, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [mode, prompt] = process.argv.slice(2);
const model = openai("gpt-5.2");
const file = `${process.env.HOME}/history.json`;
const state = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : { messages: [], tokens: 0 };
const stopWhen = stepCountIs(30);

const read_notes = tool({
  description: "Read a file of notes.",
  inputSchema: z.object({ path: z.string() }),
  execute: ({ path }) => readFileSync(path, "utf8"),
});
const researcher = tool({
  description: "Hand a task to a sub-agent.",
  inputSchema: z.object({ task: z.string() }),
  execute: async ({ task }) => (await generateText({ model, prompt: task, tools: { read_notes }, stopWhen })).text,
});

async function compact(messages) {
  const { older, recent } = splitMessages({ messages, keepRecentExchanges: 2, keepCurrentTurn: false });
  const { text } = await generateText({
    model,
    instructions: "Summarize the conversation concisely.",
    messages: [...older, { role: "user", content: "Update the conversation summary." }],
  });
  return [createSummaryMessage(text), ...recent];
}

const result = streamText({
  model,
  tools: { read_notes, researcher },
  stopWhen,
  messages: [...state.messages, { role: "user", content: prompt }],
  prepareStep: async ({ messages }) => {
    state.messages = state.tokens > 100_000 ? await compact(messages) : messages;
    return { messages: state.messages };
  },
  onStepEnd: ({ usage }) => {
    state.tokens = usage.inputTokens;
  },
  onError: () => {
    process.exitCode = 1;
  },
});
const last = (await result.steps).at(-1);
state.messages = [...state.messages, last.response.messages.at(-1)];
// A fork saves nothing, so the next start resumes the original.
if (mode !== "fork") writeFileSync(file, JSON.stringify(state));
