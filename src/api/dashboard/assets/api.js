// The plan API.

/** @import { Item, Revision, Session, Turn } from "./types.js" */

const TIMEOUT_MS = 20_000;

/** A failed request. Its message is for the person; its status is 0 if there was no answer. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof ApiError ? error.status : 0);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} id */
const sessionPath = (id) => `sessions/${encodeURIComponent(id)}`;

export class Api {
  #token;

  /** @param {string} token */
  constructor(token) {
    this.#token = token;
  }

  /**
   * @param {number} limit
   * @returns {Promise<{sessions: Session[], next: unknown}>}
   */
  sessions(limit) {
    return this.#json(`sessions?limit=${limit}`);
  }

  /**
   * @param {string} id
   * @returns {Promise<Session>}
   */
  session(id) {
    return this.#json(sessionPath(id));
  }

  /**
   * Fails with 412 if the plan is no longer that of `session`.
   * @param {Session} session
   * @param {Item[]} todos
   * @returns {Promise<Session>}
   */
  write(session, todos) {
    const headers = { "content-type": "application/json", "if-match": session.etag };
    return this.#json(sessionPath(session.id), { method: "PUT", headers, body: JSON.stringify({ todos }) });
  }

  /**
   * @param {string} id
   * @param {number} limit
   * @returns {Promise<{revisions: Revision[], next: unknown}>}
   */
  revisions(id, limit) {
    return this.#json(`${sessionPath(id)}/revisions?limit=${limit}`);
  }

  /**
   * @param {string} id
   * @param {number} revision
   * @returns {Promise<Session>}
   */
  restore(id, revision) {
    return this.#json(`${sessionPath(id)}/revisions/${revision}/restore`, { method: "POST" });
  }

  /**
   * @param {string} id
   * @param {number} limit
   * @returns {Promise<{turns: Turn[], next: unknown}>}
   */
  turns(id, limit) {
    return this.#json(`${sessionPath(id)}/turns?limit=${limit}`);
  }

  /**
   * EventSource cannot send the token, so the stream is a plain response.
   * @param {AbortSignal} signal
   */
  events(signal) {
    return this.#send("events", { signal });
  }

  /**
   * @param {string} path
   * @param {RequestInit} [options]
   */
  async #json(path, options) {
    return (await this.#send(path, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) })).json();
  }

  /**
   * @param {string} path
   * @param {RequestInit} options
   */
  async #send(path, options) {
    const headers = { ...options.headers, authorization: `Bearer ${this.#token}` };
    const response = await fetch(`api/${path}`, { ...options, headers, cache: "no-store" }).catch(() => {
      throw new ApiError(0, "plantail cannot be reached.");
    });
    if (response.ok) return response;
    const body = await response.json().catch(() => null);
    throw new ApiError(response.status, body?.error?.message ?? `The server answered ${response.status}.`);
  }
}
