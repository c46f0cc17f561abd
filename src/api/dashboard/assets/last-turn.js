// What the model was last shown, and how the last request was recognised.

import { fill, h, section, setText } from "./dom.js";
import { count, time } from "./format.js";
import { refresher } from "./refresher.js";

/** @import { Api } from "./api.js" */
/** @import { Session, Turn } from "./types.js" */

/** @type {Record<string, string | undefined>} */
const RECOGNITION = {
  link: "was recognised by the response or conversation that it links to",
  call_id: "was recognised by the id of an earlier tool call",
  history: "was recognised by its message history",
  summary: "was recognised by the summary that replaced its history",
  reply_text: "was recognised by the text of an earlier reply",
  quote: "was recognised by the replies that it quotes",
  name: "was recognised by its session name",
  copy: "continued another session’s conversation, so this one began as a copy",
  sub_agent: "was recognised as the start of a sub-agent",
  tie: "fitted several sessions equally well, so it began a new one",
  new: "matched no earlier turn, so it began a new session",
};

/** @type {Record<string, string | undefined>} */
const APIS = { chat: "Chat Completions", responses: "Responses", messages: "Messages" };

/** How far back to look for a listing: a little way first, then as far as the API lists at once. */
const DEPTHS = [10, 500];

export class LastTurn {
  #when = h("p", { class: "aside" });
  #listing = h("pre", { class: "text", hidden: "" });
  #nothing = h("p", { class: "muted" });
  #request = h("p", { class: "muted" });
  #error = h("p", { class: "error", role: "alert" });
  #refresh = refresher(() => this.#load(), this.#error);
  /** @type {number | null} */
  #turns = null;
  #api;
  #id;
  element = section(
    "Last shown to the model",
    "last-turn",
    this.#when,
    this.#listing,
    this.#nothing,
    this.#request,
    this.#error,
  );

  /**
   * @param {Api} api
   * @param {string} id
   */
  constructor(api, id) {
    this.#api = api;
    this.#id = id;
  }

  /** @param {Session} session */
  update({ last_turn, usage }) {
    if (usage.turns === this.#turns && !this.#error.textContent) return;
    this.#turns = usage.turns;
    setText(this.#request, last_turn ? describe(last_turn) : "");
    this.#refresh();
  }

  async #load() {
    for (const depth of DEPTHS) {
      const { turns, next } = await this.#api.turns(this.#id, depth);
      const turn = turns.find(({ shown }) => shown !== null);
      if (turn) return this.#show(turn, "");
      if (!turns.length) return this.#show(null, "No agent has used this session yet.");
      if (next === null) return this.#show(null, "Nothing yet.");
    }
    this.#show(null, `Nothing in the last ${DEPTHS.at(-1)} requests.`);
  }

  /**
   * @param {Turn | null} turn
   * @param {string} otherwise
   */
  #show(turn, otherwise) {
    this.#listing.hidden = !turn;
    setText(this.#listing, turn?.shown ?? "");
    setText(this.#nothing, otherwise);
    fill(this.#when, turn && time(turn.at));
  }
}

/** @param {Turn} turn */
function describe({ api, recognised_by, side, tool_offered, rung, hidden_rounds, keeper_failures }) {
  const how = RECOGNITION[recognised_by] ?? `was recognised by ${recognised_by}`;
  return [
    `The last request (${APIS[api] ?? api}) ${how}.`,
    side && "It was the agent’s own housekeeping, such as a summary.",
    !side && !tool_offered && "The planning tool was not added to it.",
    !["full", "no_trail", "shed", "no_tool"].includes(rung) && "It went upstream without the plan.",
    hidden_rounds > 0 && `It took ${count(hidden_rounds, "hidden round")}.`,
    keeper_failures > 0 && "The keeper’s last question failed. The log says why.",
  ]
    .filter(Boolean)
    .join(" ");
}
