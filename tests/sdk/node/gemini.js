// Reads one stream with Google's SDK: `gemini.js PACKAGE ORIGIN`. Prints its text, its calls and any error.

import process from "node:process";

const [name, baseUrl] = process.argv.slice(2);
const { GoogleGenAI } = await import(name);
const { models } = new GoogleGenAI({ apiKey: "test-key", vertexai: false, httpOptions: { baseUrl } });
const config = { tools: [{ functionDeclarations: [{ name: "read_file", description: "Reads a file." }] }] };

const read = { text: "", calls: [], finishes: [], error: null };
try {
  for await (const chunk of await models.generateContentStream({ model: "m", contents: "Go", config })) {
    const [{ content, finishReason }] = chunk.candidates;
    read.text += content.parts.map((part) => part.text ?? "").join("");
    read.calls.push(...(chunk.functionCalls ?? []).map((call) => call.name));
    if (finishReason) read.finishes.push(finishReason);
  }
} catch (error) {
  read.error = error.status ?? String(error);
}
process.stdout.write(JSON.stringify(read));
