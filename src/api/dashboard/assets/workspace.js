// The page once signed in: the list, and the session that the address names.

import { linkedSession } from "./address.js";
import { messageOf, statusOf } from "./api.js";
import { arrange, byId, fill, setText } from "./dom.js";
import { refreshTimes } from "./format.js";
import { firstListed, SessionList } from "./session-list.js";
import { SessionView } from "./session-view.js";
import { Store } from "./store.js";

/** @import { Api } from "./api.js" */

const CLOCK_MS = 15_000;

export class Workspace {
  #list = new SessionList();
  /** @type {SessionView | null} */
  #view = null;
  /** @type {Map<string, SessionView>} Views that were left with an edit unfinished. */
  #drafts = new Map();
  /** @type {string | null | undefined} The link that the page has acted on. */
  #link;
  /** Why the linked session cannot be shown. */
  #missing = "";
  #scheduled = false;
  #signal;

  /**
   * @param {Api} api
   * @param {AbortSignal} signal Aborts on signing out.
   */
  constructor(api, signal) {
    this.#signal = signal;
    this.store = new Store(api, () => this.#schedule());
    fill(byId("session-list"), this.#list.element);
    byId("older").addEventListener("click", () => this.#loadOlder(), { signal });
    const clock = setInterval(() => this.#tick(), CLOCK_MS);
    signal.addEventListener("abort", () => {
      clearInterval(clock);
      fill(byId("session-list"));
      fill(byId("session"));
    });
  }

  /** Shows what the address now names. */
  async navigate() {
    if (!this.store.loaded) return;
    const link = linkedSession();
    const byPerson = this.#link !== undefined;
    this.#link = link;
    this.#missing = "";
    try {
      const known = !link || this.store.sessions.has(link);
      const id = known ? link : (await this.store.take(this.store.api.session(link))).id;
      if (link !== this.#link) return;
      if (id) this.#open(id);
    } catch (error) {
      if (link !== this.#link) return;
      this.#open(null);
      this.#missing =
        statusOf(error) === 404
          ? `This token can see no session “${link}”. It will open here if it starts.`
          : messageOf(error);
    }
    this.#draw();
    if (!byPerson) return;
    scrollTo(0, 0);
    if (link) this.#view?.focus();
    else byId("session-list").querySelector("a")?.focus();
  }

  /** @param {string | null} id */
  #open(id) {
    if (id === this.#view?.id) return;
    if (this.#view?.hasDraft) this.#drafts.set(this.#view.id, this.#view);
    this.#view = id ? (this.#drafts.get(id) ?? new SessionView(this.store, id)) : null;
    if (id) this.#drafts.delete(id);
    this.store.pinned = id;
  }

  /** A link can be followed before its agent has started. */
  #openIfArrived() {
    const session = [...this.store.sessions.values()].find(({ id, name }) =>
      [id, name].includes(this.#link ?? ""),
    );
    if (!session) return;
    this.#missing = "";
    this.#open(session.id);
  }

  /** However many events arrive, the page is drawn once a frame. */
  #schedule() {
    if (this.#scheduled) return;
    this.#scheduled = true;
    requestAnimationFrame(() => {
      this.#scheduled = false;
      if (this.#link === undefined) this.navigate();
      else this.#draw();
    });
  }

  #draw() {
    if (this.#signal.aborted) return;
    const { sessions, hasOlder } = this.store;
    if (this.#missing) this.#openIfArrived();
    const gone = this.#view && !sessions.has(this.#view.id) && !this.#view.hasDraft;
    if (!this.#link && (!this.#view || gone)) this.#open(firstListed(sessions));
    const empty = sessions.size === 0 && !this.#link && !this.#view;
    byId("welcome").hidden = !empty;
    byId("workspace").hidden = empty;
    byId("workspace").dataset.pane = this.#link ? "session" : "list";
    byId("older").hidden = !hasOlder;
    byId("missing").hidden = !this.#missing;
    setText(byId("missing-reason"), this.#missing);
    this.#list.update(sessions, this.#view?.id ?? null);
    arrange(byId("session"), this.#view ? [this.#view.element] : []);
    if (this.#view) this.#view.update();
    else document.title = "plantail";
  }

  #tick() {
    refreshTimes();
    this.#schedule();
  }

  async #loadOlder() {
    const errorLine = byId("list-error");
    setText(errorLine, "");
    await this.store.loadOlder().catch((error) => setText(errorLine, messageOf(error)));
  }
}
