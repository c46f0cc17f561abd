// What stands in for the list while there is no plan: how to connect an agent, or that one is connected.

import { linkTo } from "./address.js";
import { connectionSteps } from "./connect.js";
import { byId, fill, h, setText } from "./dom.js";
import { count, time, who } from "./format.js";

/** @import { Store } from "./store.js" */

/** What it shows. Drawing that again would drop a selection. */
let drawn = "";

/** @param {Store} store */
export function drawWelcome({ access, lastConnected: session }) {
  const sheet = byId("welcome");
  const state = JSON.stringify([access, session?.id, session?.usage.turns]);
  if (!sheet.hidden && drawn === state) return;
  drawn = state;
  setText(byId("welcome-title"), session ? "An agent is connected" : "Connect an agent");
  byId("whose-sessions").hidden = access.is_admin;
  const link = /** @type {HTMLAnchorElement} */ (byId("connected-link"));
  link.hidden = !session;
  link.href = session ? linkTo(session.id) : "#";
  if (!session) {
    const advice =
      "There are no plans. Point an agent’s base URL here, and its plan will appear as it works.";
    return fill(byId("welcome-steps"), h("p", {}, advice), connectionSteps(access, null));
  }
  const agent = who(session.client, session.model);
  const requests = ` has made ${count(session.usage.turns, "request")}, the last `;
  fill(
    byId("welcome-steps"),
    h("p", { class: "text" }, agent ? `The agent (${agent})` : "It", requests, time(session.active_at), "."),
    h(
      "p",
      {},
      "It has no plan yet. One will appear here when its model writes it; a short task may need none.",
    ),
  );
}
