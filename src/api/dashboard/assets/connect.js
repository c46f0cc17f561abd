// How to point an agent at this plantail. No key is ever shown.

import { proxyUrl } from "./address.js";
import { h } from "./dom.js";

/** @import { Access, Session } from "./types.js" */

/**
 * @param {Access} access
 * @param {Session | null} session A plan that the agent is to take over.
 */
export function connectionSteps({ is_gateway, is_admin, needs_tenant, owner }, session) {
  // The escape leaves out these, which a shell would read.
  const escaped = encodeURIComponent(session?.name ?? session?.id ?? "").replace(
    /[!'()*]/g,
    (c) => `%${c.charCodeAt(0).toString(16)}`,
  );
  const base = proxyUrl() + (session ? `/s/${escaped}` : "");
  const other = is_admin ? session?.owner : null;
  const key = other ? "OWNERS_GATEWAY_KEY" : is_admin ? "A_GATEWAY_KEY" : "YOUR_GATEWAY_KEY";
  /** @type {(title: string, vendor: string, variable: string, url: string) => HTMLElement[]} */
  const step = (title, vendor, variable, url) => [
    h("p", {}, h("strong", {}, title)),
    h("pre", {}, `export ${variable}=${url}`, is_gateway && `\nexport ${vendor}_API_KEY=${key}`),
  ];
  let advice =
    "The agent keeps its own API key. For a provider other than the API’s maker, start plantail with --upstream URL.";
  if (is_gateway && other)
    advice = `Only an agent with a gateway key of ${other}’s gets this plan. The admin token will not do.`;
  else if (is_gateway && is_admin)
    advice =
      "A gateway key takes the place of the provider’s. Make one for each person with plantail keys add NAME.";
  else if (is_gateway)
    advice =
      "Your gateway key takes the place of the provider’s. It also works for the commands, as PLANTAIL_KEY with --server.";
  else if (needs_tenant || owner)
    advice = `The agent has to come through the auth proxy, as ${other ?? owner ?? "its user"}.`;
  return h(
    "div",
    { class: "steps" },
    ...step("OpenAI-compatible agents", "OPENAI", "OPENAI_BASE_URL", `${base}/v1`),
    ...step("Anthropic-compatible agents", "ANTHROPIC", "ANTHROPIC_BASE_URL", base),
    ...step("Gemini agents", "GEMINI", "GOOGLE_GEMINI_BASE_URL", base),
    h("p", { class: "muted text" }, advice),
  );
}
