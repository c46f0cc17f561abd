// What plantail added to a session's prompts, beside what the upstream billed.

import { fill, h, section, setText } from "./dom.js";
import { count, number } from "./format.js";

/** @import { Session } from "./types.js" */

export class Tokens {
  #turns = h("p", { class: "aside" });
  #figures = h("dl", { class: "card" });
  element = section("Tokens", "tokens", this.#turns, this.#figures);

  /** @param {Session} session */
  update({ usage }) {
    const { recited_tokens: recited, tool_tokens: tool } = usage;
    this.element.hidden = usage.turns === 0;
    setText(this.#turns, `${count(usage.turns, "request")}, ${count(usage.rounds, "upstream call")}`);
    fill(
      this.#figures,
      figure("Added by plantail", recited + tool, `${number(recited)} recited, ${number(tool)} for the tool`),
      figure("Prompt", usage.prompt_tokens, `${number(usage.cached_tokens)} cached`),
      figure("Completion", usage.completion_tokens, "hidden rounds included"),
    );
  }
}

/**
 * @param {string} name
 * @param {number} value
 * @param {string} detail
 */
function figure(name, value, detail) {
  return h("div", {}, h("dt", {}, name), h("dd", { class: "figure" }, number(value)), h("dd", {}, detail));
}
