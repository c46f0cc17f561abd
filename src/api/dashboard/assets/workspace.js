// The page once signed in: the list, and the session that the address names.

import { claimAddress, linkedSession, linkTo } from "./address.js";
import { messageOf, statusOf } from "./api.js";
import { connectionSteps } from "./connect.js";
import { closeDialogs, dialogHasDraft, openDialog } from "./dialog.js";
import { arrange, byId, fill, h, setText } from "./dom.js";
import { FilterForm } from "./filter.js";
import { refreshTimes, time, titleOf } from "./format.js";
import { askToCreate } from "./manage.js";
import { firstListed, SessionList } from "./session-list.js";
import { SessionView } from "./session-view.js";
import { Store } from "./store.js";
import { showUsage } from "./usage.js";
import { drawWelcome } from "./welcome.js";

/** @import { Api } from "./api.js" */
/** @import { Session } from "./types.js" */

const CLOCK_MS = 15_000;
const MAX_NAMESAKES = 100;
/** A plan stalls with no event, so the list is read again this often. */
const RELOAD_MS = 60_000;
/** The parts of the page that hold anything of the person's. */
const FILLED = [
  "session-list",
  "session",
  "welcome-steps",
  "missing-reason",
  "namesakes",
  "who",
  "list-error",
  "announcer",
];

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
  /** @type {Set<string>} The sessions that had the linked name when it could not be shown. */
  #namesakes = new Set();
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
      usage: () => showUsage(this.store),
      "new-plan": () => this.#create(),
      "first-plan": () => this.#create(),
    };
    for (const [id, onClick] of Object.entries(clicks))
      byId(id).addEventListener("click", onClick, { signal });
    const clocks = [
      setInterval(() => this.#tick(), CLOCK_MS),
      setInterval(() => document.hidden || this.#load(this.store.refresh()), RELOAD_MS),
    ];
    signal.addEventListener("abort", () => {
      clocks.forEach(clearInterval);
      closeDialogs();
      for (const id of FILLED) fill(byId(id));
      byId("connected-link").removeAttribute("href");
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
    fill(byId("namesakes"));
    try {
      const known = !link || this.store.sessions.has(link);
      const id = known ? link : (await this.store.take(this.store.api.session(link))).id;
      if (link !== this.#link) return;
      if (id) this.#open(id);
    } catch (error) {
      const namesakes = link && statusOf(error) === 400 ? await this.#sessionsNamed(link) : [];
      if (link !== this.#link) return;
      this.#open(null);
      this.#namesakes = new Set(this.#linkedSessions.map(({ id }) => id));
      fill(byId("namesakes"), ...namesakes.map(choice));
      this.#missing =
        statusOf(error) === 404
          ? `This token can see no session “${link}”. It will open here if it starts.`
          : messageOf(error);
      if (namesakes.length) this.#missing = `Several sessions are called “${link}”. Choose one.`;
    }
    this.#draw();
    if (!byPerson) return;
    scrollTo(0, link ? 0 : this.#listPlace);
    if (link) this.#view?.focus();
    else this.#list.focus(this.#view?.id);
  }

  /** @param {string | null} id */
  #open(id) {
    this.store.pinned = id;
    if (id === this.#view?.id) return;
    if (this.#view?.hasDraft) this.#drafts.set(this.#view.id, this.#view);
    this.#view = id ? (this.#drafts.get(id) ?? new SessionView(this.store, id)) : null;
    if (id) this.#drafts.delete(id);
  }

  /** A link can be followed before its agent has started. Only the server knows whether a newcomer is the one. */
  get #linkedSessions() {
    return [...this.store.sessions.values()].filter(({ id, name }) => [id, name].includes(this.#link ?? ""));
  }

  /** @param {string} name */
  async #sessionsNamed(name) {
    const found = await this.store.api.sessions({ q: name }, MAX_NAMESAKES).catch(() => null);
    return found?.sessions.filter((session) => session.name === name) ?? [];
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
    const { sessions, listed, hasOlder, hasNoPlans, access, owners, projects } = this.store;
    if (this.#missing && this.#linkedSessions.some(({ id }) => !this.#namesakes.has(id))) this.navigate();
    const gone = this.#view && !sessions.has(this.#view.id) && !this.#view.hasDraft;
    if (!this.#link && (!this.#view || gone)) this.#open(firstListed(listed));
    const empty = hasNoPlans && !this.#link && !this.#view;
    if (empty) drawWelcome(this.store);
    byId("connect").hidden = byId("usage").hidden = false;
    setText(
      byId("who"),
      `Signed in ${access.is_admin ? "as admin" : access.owner ? `as ${access.owner}` : "with an API key"}`,
    );
    byId("welcome").hidden = !empty;
    byId("workspace").hidden = empty;
    byId("workspace").dataset.pane = this.#link ? "session" : "list";
    byId("older").hidden = !hasOlder;
    byId("missing").hidden = !this.#missing;
    setText(byId("missing-reason"), this.#missing);
    setText(
      byId("no-match"),
      listed.size
        ? ""
        : hasNoPlans
          ? "No plans yet."
          : "No plan fits. Try another search, or “With no plan too”.",
    );
    this.#filter.offer(projects, owners);
    this.#list.update(listed, this.#view?.id ?? null, owners);
    arrange(byId("session"), this.#view ? [this.#view.element] : []);
    if (this.#view) this.#view.update();
    else document.title = "plantail";
  }

  /** A key may have been made a moment ago. */
  async #create() {
    if (this.store.access.needs_tenant) await this.#load(this.store.loadOwners());
    if (!document.querySelector("dialog")) askToCreate(this.store);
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

/** @param {Session} session */
function choice(session) {
  const label = `${session.owner ?? session.id}: ${session.title ?? titleOf(session)}`;
  return h(
    "li",
    {},
    h("a", { class: "text", href: linkTo(session.id) }, label),
    " ",
    time(session.active_at),
  );
}
