// What plantail added to a session's prompts, beside what the upstream billed.

import { fill, h, section, setText } from "./dom.js";
import { count, number } from "./format.js";

/** @import { Footprint, Session } from "./types.js" */

export class Tokens {
  #turns = h("p", { class: "aside" });
  #figures = h("dl", { class: "card" });
  element = section("Tokens", "tokens", this.#turns, this.#figures);

  /** @param {Session} session */
  update({ usage, last_turn }) {
    const { recited_tokens: recited, tool_tokens: tool } = usage;
    this.element.hidden = usage.turns === 0;
    setText(this.#turns, `${count(usage.turns, "request")}, ${count(usage.rounds, "upstream call")}`);
    fill(
      this.#figures,
      last_turn?.context ? inContext(last_turn.context) : null,
      figure("Added by plantail", recited + tool, `${number(recited)} recited, ${number(tool)} for the tool`),
      figure("Prompt", usage.prompt_tokens, `${number(usage.cached_tokens)} cached`),
      figure("Completion", usage.completion_tokens, "hidden rounds included"),
      usage.estimated_tokens ? figure("Estimated", usage.estimated_tokens, "the upstream did not say") : null,
    );
  }
}

/** @param {Footprint} footprint */
function inContext({ tool, recitations, writes, trail }) {
  const detail = `${number(recitations)} recited, ${number(writes)} in writes, ${number(tool)} for the tool`;
  const putBack = trail ? `, ${number(trail)} in calls put back` : "";
  return figure("In the current context", tool + recitations + writes + trail, detail + putBack);
}

/**
 * @param {string} name
 * @param {number} value
 * @param {string} detail
 */
export function figure(name, value, detail) {
  return h("div", {}, h("dt", {}, name), h("dd", { class: "figure" }, number(value)), h("dd", {}, detail));
}
