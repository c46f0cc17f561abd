// The page once signed in: the list, and the session that the address names.

import { claimAddress, linkedSession } from "./address.js";
import { messageOf, statusOf } from "./api.js";
import { connectionSteps } from "./connect.js";
import { closeDialogs, dialogHasDraft, openDialog } from "./dialog.js";
import { arrange, byId, fill, setText } from "./dom.js";
import { FilterForm } from "./filter.js";
import { refreshTimes } from "./format.js";
import { askToCreate } from "./manage.js";
import { firstListed, SessionList } from "./session-list.js";
import { SessionView } from "./session-view.js";
import { Store } from "./store.js";
import { showUsage } from "./usage.js";

/** @import { Api } from "./api.js" */

const CLOCK_MS = 15_000;
/** A plan stalls with no event, so the list is read again this often. */
const RELOAD_MS = 60_000;
/** The parts of the page that hold anything of the person's. */
const FILLED = ["session-list", "session", "welcome-steps", "missing-reason", "list-error", "announcer"];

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
  /** How far a phone had scrolled the list when it left it. */
  #listPlace = 0;
  #scheduled = false;
  #filter;
  #signal;

  /**
   * @param {Api} api
   * @param {AbortSignal} signal Aborts on signing out.
   */
  constructor(api, signal) {
    this.#signal = signal;
    this.#filter = new FilterForm(() => this.#load(this.store.search(this.#filter.value)), signal);
    this.store = new Store(api, this.#filter.value, () => this.#schedule());
    fill(byId("session-list"), this.#list.element);
    const clicks = {
      older: () => this.#load(this.store.loadOlder()),
      skip: () => this.#view?.focus(),
      connect: () => openDialog("Connect an agent", [connectionSteps(this.store.access, null)]),
      usage: () => showUsage(api),
      "new-plan": () => askToCreate(this.store),
      "first-plan": () => askToCreate(this.store),
    };
    for (const [id, onClick] of Object.entries(clicks))
      byId(id).addEventListener("click", onClick, { signal });
    const clocks = [
      setInterval(() => this.#tick(), CLOCK_MS),
      setInterval(() => document.hidden || this.#load(this.store.load()), RELOAD_MS),
    ];
    signal.addEventListener("abort", () => {
      clocks.forEach(clearInterval);
      closeDialogs();
      for (const id of FILLED) fill(byId(id));
    });
  }

  /** Whether the person has typed anything that is not saved. */
  get hasDraft() {
    return dialogHasDraft() || [this.#view, ...this.#drafts.values()].some((view) => view?.hasDraft);
  }

  /** Shows what the address now names. */
  async navigate() {
    if (!this.store.loaded || this.#signal.aborted) return;
    claimAddress();
    const link = linkedSession();
    const byPerson = this.#link !== undefined;
    if (!this.#link) this.#listPlace = scrollY;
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
    scrollTo(0, link ? 0 : this.#listPlace);
    if (link) this.#view?.focus();
    else this.#list.focus(this.#view?.id);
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
    const { sessions, listed, hasOlder, hasAny, access } = this.store;
    if (this.#missing) this.#openIfArrived();
    const gone = this.#view && !sessions.has(this.#view.id) && !this.#view.hasDraft;
    if (!this.#link && (!this.#view || gone)) this.#open(firstListed(listed));
    const empty = !hasAny && !this.#link && !this.#view;
    if (empty && byId("welcome").hidden) fill(byId("welcome-steps"), connectionSteps(access, null));
    byId("welcome").hidden = !empty;
    byId("workspace").hidden = empty;
    byId("workspace").dataset.pane = this.#link ? "session" : "list";
    byId("older").hidden = !hasOlder;
    byId("missing").hidden = !this.#missing;
    setText(byId("missing-reason"), this.#missing);
    setText(
      byId("no-match"),
      listed.size ? "" : "No plan to show. Try another search, or “With no plan too”.",
    );
    this.#filter.offerProjectsOf(sessions.values());
    this.#list.update(listed, this.#view?.id ?? null);
    arrange(byId("session"), this.#view ? [this.#view.element] : []);
    if (this.#view) this.#view.update();
    else document.title = "plantail";
  }

  #tick() {
    refreshTimes();
    this.#schedule();
  }

  /** @param {Promise<void>} loading */
  async #load(loading) {
    const errorLine = byId("list-error");
    setText(errorLine, "");
    await loading.catch((error) => setText(errorLine, messageOf(error)));
  }
}
