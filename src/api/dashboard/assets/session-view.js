// One session: its heading, and the panels under it.

import { linkTo } from "./address.js";
import { Checklist } from "./checklist.js";
import { connectionSteps } from "./connect.js";
import { button, fill, h, section, setText } from "./dom.js";
import { saver } from "./edits.js";
import { folderOf, isWaiting, progressText, stateOf, time, titleOf } from "./format.js";
import { LastTurn } from "./last-turn.js";
import { askToDelete, askToRename } from "./manage.js";
import { Progress } from "./progress.js";
import { Prose } from "./prose.js";
import { Timeline } from "./timeline.js";
import { Tokens } from "./tokens.js";

/** @import { Store } from "./store.js" */
/** @import { Session } from "./types.js" */

export class SessionView {
  #title = h("h1", { class: "text", tabindex: "-1" });
  #parent = h("a", { class: "text" });
  #origin = h("a", { class: "text" });
  #id = h("code");
  #tenant = h("span", { class: "text" });
  #labels = h("span", { class: "labels" });
  #state = h("span", { class: "badge state" });
  #when = h("span");
  #steps = h("div");
  #waiting = section("Waiting for its agent", "waiting", this.#steps);
  #manage = h(
    "div",
    { class: "manage" },
    button({ class: "quiet" }, () => this.#drawn && askToRename(this.#store, this.#drawn), "Rename"),
    button({ class: "quiet" }, () => this.#drawn && askToDelete(this.#store, this.#drawn), "Delete"),
  );
  #summary = h("p", { class: "summary" });
  #reason = h("p", { class: "callout text" });
  #deleted = h("p", { class: "callout", role: "alert" });
  #progress = new Progress();
  #store;
  #checklist;
  #prose;
  #panels;
  /** @type {Session | null} */
  #drawn = null;

  /**
   * @param {Store} store
   * @param {string} id
   */
  constructor(store, id) {
    this.id = id;
    this.#store = store;
    this.#id.textContent = id;
    const save = saver(store, id);
    this.#checklist = new Checklist((edit, moved) =>
      save(({ todos }) => ({ todos: edit(todos), moved: moved?.id })),
    );
    this.#prose = new Prose(save);
    const [lastTurn, tokens, timeline] = [new LastTurn(store.api, id), new Tokens(), new Timeline(store, id)];
    this.#panels = [this.#progress, this.#checklist, this.#prose, lastTurn, tokens, timeline];
    this.element = h(
      "article",
      { class: "session" },
      h(
        "header",
        {},
        h("a", { class: "back", href: "#" }, "All sessions"),
        h("div", { class: "heading" }, this.#title, this.#manage),
        h(
          "p",
          { class: "facts" },
          this.#state,
          this.#labels,
          this.#id,
          this.#tenant,
          this.#when,
          this.#parent,
          this.#origin,
        ),
        this.#summary,
        this.#progress.element,
        this.#reason,
        this.#deleted,
      ),
      h(
        "div",
        { class: "column" },
        this.#checklist.element,
        this.#prose.element,
        this.#waiting,
        lastTurn.element,
        tokens.element,
      ),
      timeline.element,
    );
  }

  /** Whether it holds something that the person has typed and not saved. */
  get hasDraft() {
    return this.#checklist.hasDraft || this.#prose.hasDraft;
  }

  focus() {
    this.#title.focus({ preventScroll: true });
  }

  update() {
    const session = this.#store.sessions.get(this.id);
    setText(this.#deleted, session ? "" : "This session has been deleted.");
    this.#manage.hidden = !session;
    if (!session) return;
    this.#link(this.#parent, "Sub-agent of", session.parent);
    this.#link(this.#origin, "Forked from", session.origin);
    const isOnlyTenant = [...this.#store.sessions.values()].every(({ tenant }) => tenant === session.tenant);
    this.#tenant.hidden = isOnlyTenant || session.owner !== null;
    const { completed, total } = session.summary;
    document.title = `${total ? `${completed}/${total} ` : ""}${titleOf(session)} · plantail`;
    const { name, reason } = stateOf(session, this.#store.owners);
    setText(this.#state, name);
    this.#state.dataset.state = name;
    setText(this.#reason, reason && `${name}: ${reason}`);
    if (session === this.#drawn) return;
    this.#drawn = session;
    setText(this.#title, titleOf(session));
    setText(this.#tenant, `Tenant ${session.tenant.replace(/^(credential:.{8}).+/, "$1…")}`);
    this.#tenant.title = session.tenant;
    setText(this.#summary, progressText(session.summary));
    fill(this.#when, session.usage.turns > 0 ? "Active " : "Written ", time(session.active_at));
    fill(this.#labels, ...labelsOf(session));
    this.#waiting.hidden = !isWaiting(session);
    fill(this.#steps, !this.#waiting.hidden && connectionSteps(this.#store.access, session));
    for (const panel of this.#panels) panel.update(session);
  }

  /**
   * @param {HTMLAnchorElement} link
   * @param {string} relation
   * @param {string | null} id
   */
  #link(link, relation, id) {
    link.hidden = !id;
    if (!id) return;
    const other = this.#store.sessions.get(id);
    link.href = linkTo(id);
    setText(link, `${relation} ${other ? titleOf(other) : id}`);
  }
}

/** @param {Session} session */
function labelsOf(session) {
  const { name, project, owner, client, model } = session;
  /** @type {(kind: string, text: string | null, whole?: string | null) => HTMLElement | false} */
  const label = (kind, text, whole = text) =>
    !!text && h("span", { class: "text", title: `${kind}: ${whole}` }, text);
  return [
    label("Project", project && folderOf(project), project),
    label("Name", name === titleOf(session) ? null : name),
    label("Owner", owner),
    label("Client", client),
    label("Model", model),
  ];
}
