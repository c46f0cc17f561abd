// The sessions that the page knows, each as the server last described it.

import { statusOf } from "./api.js";
import { fits, isOfAllPlans } from "./filter.js";

/** @import { Api } from "./api.js" */
/** @import { Access, Filter, Owner, Parts, Session } from "./types.js" */

const PAGE = 50;
/** The most that the API lists at once. */
const MAX_PAGE = 500;
/** More writes than can be made while one event is on its way. */
const MAX_REPLACED = 100;
/** While sessions are changing, their owners are read again this often. */
const OWNERS_MS = 3000;

/** @param {Session} session */
const versionOf = ({ id, etag }) => id + etag;

export class Store {
  /** @type {Map<string, Session>} */
  sessions = new Map();
  /** @type {string | null} The session on show, which is kept even when it is too old for the list. */
  pinned = null;
  loaded = false;
  /** Whether it is known that the token can see no plan at all. */
  hasNoPlans = false;
  /** @type {Session | null} While there is no plan, the session that an agent last used. */
  lastConnected = null;
  /** @type {Owner[]} */
  owners = [];
  /** @type {string[]} */
  projects = [];
  /** @type {Access} */
  access = { is_gateway: false, needs_tenant: false, is_admin: false, owner: null };
  #filter;
  /** Counts the loads, so that the answer to an earlier search is not shown for a later one. */
  #loads = 0;
  #limit = PAGE;
  #truncated = false;
  #ownersAreDue = false;
  /** @type {string[]} The plans that this page has written over. Events and answers may still describe them. */
  #replaced = [];
  #onChange;

  /**
   * @param {Api} api
   * @param {Filter} filter
   * @param {() => void} onChange
   */
  constructor(api, filter, onChange) {
    this.api = api;
    this.#filter = filter;
    this.#onChange = onChange;
  }

  /** Those that the list shows. */
  get listed() {
    return new Map([...this.sessions].filter(([, session]) => fits(session, this.#filter)));
  }

  get hasOlder() {
    return this.#truncated;
  }

  loadOlder() {
    this.#limit *= 2;
    return this.load();
  }

  /** @param {Filter} filter */
  search(filter) {
    this.#filter = filter;
    this.#limit = PAGE;
    return this.load();
  }

  /** Reads everything again. The choices come first, so that nothing is drawn without them. */
  async refresh() {
    const { api } = this;
    const [access, { projects }] = await Promise.all([api.access(), api.projects(), this.loadOwners()]);
    this.access = access;
    this.projects = projects;
    await this.load();
  }

  async loadOwners() {
    this.owners = (await this.api.owners()).owners;
    if (this.loaded) this.#onChange();
  }

  async load() {
    const load = ++this.#loads;
    const before = new Map(this.sessions);
    const { sessions, next } = await this.#list();
    const hasNoPlans = sessions.length === 0 && isOfAllPlans(this.#filter);
    const planless = hasNoPlans ? (await this.api.sessions({}, PAGE)).sessions : [];
    const fresh = new Map(sessions.map((session) => [session.id, session]));
    const pinned = this.pinned;
    if (pinned && !fresh.has(pinned)) {
      try {
        fresh.set(pinned, await this.api.session(pinned));
      } catch (error) {
        if (statusOf(error) !== 404) throw error;
      }
    }
    if (load !== this.#loads) return;
    // One that was pinned while we waited has not been asked for, so its absence means nothing.
    const unlisted = [...before.keys()].filter(
      (id) => !fresh.has(id) && (id !== this.pinned || id === pinned),
    );
    for (const id of [...fresh.keys(), ...unlisted]) this.#settle(id, before, fresh.get(id));
    this.#truncated = next !== null;
    this.hasNoPlans = hasNoPlans && this.listed.size === 0;
    this.lastConnected = planless.find(({ usage }) => usage.turns > 0) ?? null;
    this.loaded = true;
    this.#onChange();
  }

  async #list() {
    const [filter, limit] = [this.#filter, this.#limit];
    /** @type {Session[]} */
    const sessions = [];
    /** @type {string | null} */
    let next = "";
    while (next !== null && sessions.length < limit) {
      const page = await this.api.sessions(filter, Math.min(limit - sessions.length, MAX_PAGE), next);
      sessions.push(...page.sessions);
      next = page.next;
    }
    return { sessions, next };
  }

  /**
   * Takes in the session that a request gives, and returns it.
   * @param {Promise<Session>} request
   */
  async take(request) {
    const before = new Map(this.sessions);
    const session = await request;
    this.#settle(session.id, before, session);
    this.#notice(session);
    this.#onChange();
    return session;
  }

  /**
   * Fails with 412 if the plan is no longer that of `session`.
   * @param {Session} session
   * @param {Parts} parts
   */
  write(session, parts) {
    const writing = this.api.write(session, parts).then((written) => {
      if (written.etag !== session.etag)
        this.#replaced = [...this.#replaced, versionOf(session)].slice(-MAX_REPLACED);
      return written;
    });
    return this.take(writing);
  }

  /** @param {Session | undefined} session */
  #isReplaced(session) {
    return session !== undefined && this.#replaced.includes(versionOf(session));
  }

  /** @param {Session} session */
  changed(session) {
    if (this.#isReplaced(session)) return;
    this.#notice(session);
    if (session.id === this.pinned || fits(session, this.#filter)) this.sessions.set(session.id, session);
    else this.sessions.delete(session.id);
    if (this.sessions.size > this.#limit + 1) {
      const others = [...this.sessions.values()].filter(({ id }) => id !== this.pinned);
      this.sessions.delete(others.reduce((a, b) => (a.active_at <= b.active_at ? a : b)).id);
      this.#truncated = true;
    }
    this.#onChange();
  }

  /** @param {string} id */
  deleted(id) {
    const wasShown = this.sessions.delete(id) || id === this.lastConnected?.id;
    if (id === this.pinned) this.pinned = null;
    this.#onChange();
    // A failure is the stream's to report.
    if (wasShown && this.listed.size === 0) this.load().catch(() => {});
  }

  /** @param {Session} session */
  #notice(session) {
    if (session.status) this.hasNoPlans = false;
    else if (session.usage.turns > 0) this.lastConnected = session;
    if (session.project && !this.projects.includes(session.project))
      this.projects = [...this.projects, session.project];
    // No event tells that a turn has taken a key to its limit, or that a header has named someone new.
    if (session.owner === null || this.#ownersAreDue) return;
    this.#ownersAreDue = true;
    setTimeout(() => {
      this.#ownersAreDue = false;
      if (!this.api.isSignedOut) this.loadOwners().catch(() => {});
    }, OWNERS_MS);
  }

  /**
   * An event that came during a request may be newer than its answer, and so it stands, unless this page
   * has written over its plan. If it is older, another event is on its way.
   * @param {string} id
   * @param {Map<string, Session>} before
   * @param {Session | undefined} answer
   */
  #settle(id, before, answer) {
    const known = this.sessions.get(id);
    if (this.#isReplaced(answer) || (known !== before.get(id) && !this.#isReplaced(known))) return;
    if (answer) this.sessions.set(id, answer);
    else this.sessions.delete(id);
  }
}
