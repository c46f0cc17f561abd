// How to point an agent at this plantail. No key is ever shown.

import { proxyUrl } from "./address.js";
import { h } from "./dom.js";

/** @import { Access } from "./types.js" */

/**
 * @param {Access} access
 * @param {string | null} session The name or the id of a plan that the agent is to take over.
 */
export function connectionSteps({ is_gateway }, session) {
  // The escape leaves out these, which a shell would read.
  const escaped = encodeURIComponent(session ?? "").replace(
    /[!'()*]/g,
    (c) => `%${c.charCodeAt(0).toString(16)}`,
  );
  const base = proxyUrl() + (session ? `/s/${escaped}` : "");
  /** @type {(title: string, vendor: string, variable: string, url: string) => HTMLElement[]} */
  const step = (title, vendor, variable, url) => [
    h("p", {}, h("strong", {}, title)),
    h("pre", {}, `export ${variable}=${url}`, is_gateway && `\nexport ${vendor}_API_KEY=YOUR_GATEWAY_KEY`),
  ];
  const advice = is_gateway
    ? "Your gateway key takes the place of the provider’s. It also works for the commands, as PLANTAIL_KEY with --server."
    : "The agent keeps its own API key. For a provider other than the API’s maker, start plantail with --upstream URL.";
  return h(
    "div",
    { class: "steps" },
    ...step("OpenAI-compatible agents", "OPENAI", "OPENAI_BASE_URL", `${base}/v1`),
    ...step("Anthropic-compatible agents", "ANTHROPIC", "ANTHROPIC_BASE_URL", base),
    ...step("Gemini agents", "GEMINI", "GOOGLE_GEMINI_BASE_URL", base),
    h("p", { class: "muted" }, advice),
  );
}
