// The sessions that the page knows, each as the server last described it.

import { statusOf } from "./api.js";

/** @import { Api } from "./api.js" */
/** @import { Session } from "./types.js" */

const PAGE = 50;
/** The most that the API lists at once. */
const MAX_SESSIONS = 500;

export class Store {
  /** @type {Map<string, Session>} */
  sessions = new Map();
  /** @type {string | null} The session on show, which is kept even when it is too old for the list. */
  pinned = null;
  loaded = false;
  #limit = PAGE;
  #truncated = false;
  #onChange;

  /**
   * @param {Api} api
   * @param {() => void} onChange
   */
  constructor(api, onChange) {
    this.api = api;
    this.#onChange = onChange;
  }

  get hasOlder() {
    return this.#truncated && this.#limit < MAX_SESSIONS;
  }

  loadOlder() {
    this.#limit = Math.min(this.#limit * 2, MAX_SESSIONS);
    return this.load();
  }

  async load() {
    const before = new Map(this.sessions);
    const { sessions, next } = await this.api.sessions(this.#limit);
    const fresh = new Map(sessions.map((session) => [session.id, session]));
    const pinned = this.pinned;
    if (pinned && !fresh.has(pinned)) {
      try {
        fresh.set(pinned, await this.api.session(pinned));
      } catch (error) {
        if (statusOf(error) !== 404) throw error;
      }
    }
    // One that was pinned while we waited has not been asked for, so its absence means nothing.
    const unlisted = [...before.keys()].filter(
      (id) => !fresh.has(id) && (id !== this.pinned || id === pinned),
    );
    for (const id of [...fresh.keys(), ...unlisted]) this.#settle(id, before, fresh.get(id));
    this.#truncated = next !== null;
    this.loaded = true;
    this.#onChange();
  }

  /**
   * Takes in the session that a request gives, and returns it.
   * @param {Promise<Session>} request
   */
  async take(request) {
    const before = new Map(this.sessions);
    const session = await request;
    this.#settle(session.id, before, session);
    this.#onChange();
    return session;
  }

  /** @param {Session} session */
  changed(session) {
    this.sessions.set(session.id, session);
    if (this.sessions.size > this.#limit) {
      const others = [...this.sessions.values()].filter(({ id }) => id !== this.pinned);
      this.sessions.delete(others.reduce((a, b) => (a.active_at <= b.active_at ? a : b)).id);
      this.#truncated = true;
    }
    this.#onChange();
  }

  /** @param {string} id */
  deleted(id) {
    this.sessions.delete(id);
    this.#onChange();
  }

  /**
   * An event that came during a request may be newer than its answer, and so it stands. If it is older,
   * another event is on its way.
   * @param {string} id
   * @param {Map<string, Session>} before
   * @param {Session | undefined} answer
   */
  #settle(id, before, answer) {
    if (this.sessions.get(id) !== before.get(id)) return;
    if (answer) this.sessions.set(id, answer);
    else this.sessions.delete(id);
  }
}
