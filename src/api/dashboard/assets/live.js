// Keeps the store in step with the server's event stream, reconnecting for as long as it takes.

import { messageOf, statusOf } from "./api.js";

/** @import { Store } from "./store.js" */

const FIRST_DELAY_MS = 500;
const LONGEST_DELAY_MS = 15_000;
/** A stream that has been silent for this long may be dead without anyone having said so. */
const SILENCE_MS = 60_000;
/** Well above the largest plan. */
const MAX_EVENT_CHARS = 32 << 20;

/**
 * Follows until `signal` aborts.
 * @param {Store} store
 * @param {AbortSignal} signal
 * @param {(trouble: string | null) => void} report Why the page is not live, or null once it is.
 */
export async function follow(store, signal, report) {
  let delay = FIRST_DELAY_MS;
  while (!signal.aborted) {
    await untilVisible();
    const began = Date.now();
    try {
      await readStream(store, signal, () => report(null));
      continue;
    } catch (error) {
      if (signal.aborted) return;
      report(statusOf(error) ? messageOf(error) : "plantail cannot be reached.");
    }
    if (Date.now() - began > LONGEST_DELAY_MS) delay = FIRST_DELAY_MS;
    await new Promise((resolve) => setTimeout(resolve, delay * (0.5 + Math.random() / 2)));
    delay = Math.min(delay * 2, LONGEST_DELAY_MS);
  }
}

/**
 * Returns if we chose to end the stream, and throws if it ended by itself.
 * @param {Store} store
 * @param {AbortSignal} signal
 * @param {() => void} onLive
 */
async function readStream(store, signal, onLive) {
  const connection = new AbortController();
  const close = () => connection.abort();
  // Browsers allow six connections to a host, so streams in background tabs would starve the one in front.
  document.addEventListener("visibilitychange", close, { signal: connection.signal });
  let watchdog = setTimeout(close, SILENCE_MS);
  let live = false;
  try {
    // The stream is opened before the list is read, so that no change falls between the two.
    const response = await store.api.events(AbortSignal.any([signal, connection.signal]));
    await store.refresh();
    signal.throwIfAborted();
    live = true;
    onLive();
    for await (const event of events(response)) {
      clearTimeout(watchdog);
      watchdog = setTimeout(close, SILENCE_MS);
      if (event.name === "session") store.changed(JSON.parse(event.data));
      if (event.name === "deleted") store.deleted(JSON.parse(event.data).id);
    }
    throw new Error("the stream ended");
  } catch (error) {
    const chosen = connection.signal.aborted && (live || document.hidden);
    if (!chosen) throw error;
  } finally {
    clearTimeout(watchdog);
    close();
  }
}

/**
 * A keep-alive comment comes out as an event with no name.
 * @param {Response} response
 */
async function* events(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  while (reader) {
    const { value, done } = await reader.read();
    if (done) return;
    const blocks = (buffer + value).split(/\r?\n\r?\n/);
    buffer = blocks.pop() ?? "";
    if (buffer.length > MAX_EVENT_CHARS) throw new Error("an event is too large");
    for (const block of blocks) yield { name: field(block, "event").trim(), data: field(block, "data") };
  }
}

/**
 * @param {string} block
 * @param {string} name
 */
function field(block, name) {
  const lines = block.split("\n").filter((line) => line.startsWith(`${name}:`));
  return lines.map((line) => line.slice(name.length + 1)).join("\n");
}

async function untilVisible() {
  if (!document.hidden) return;
  await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}
