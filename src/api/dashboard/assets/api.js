// The plan API.

/** @import { Access, Filter, Item, Owner, Parts, Revision, Session, Turn, UsageReport } from "./types.js" */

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

/** @param {string} message */
function sentence(message) {
  const text = message.replace(/^plantail: /, "");
  return text.charAt(0).toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
}

export class Api {
  #token;
  #signedOut;
  #onRefused;

  /**
   * @param {string} token
   * @param {AbortSignal} signedOut
   * @param {(reason: string) => void} onRefused Called when any request shows that the token is no good.
   */
  constructor(token, signedOut, onRefused) {
    this.#token = token;
    this.#signedOut = signedOut;
    this.#onRefused = onRefused;
  }

  get isSignedOut() {
    return this.#signedOut.aborted;
  }

  /** @returns {Promise<Access>} */
  access() {
    return this.#json("access");
  }

  /** @returns {Promise<{owners: Owner[]}>} */
  owners() {
    return this.#json("owners");
  }

  /** @returns {Promise<{projects: string[]}>} */
  projects() {
    return this.#json("projects");
  }

  /**
   * @param {Record<string, string>} query
   * @returns {Promise<UsageReport>}
   */
  usage(query) {
    return this.#json(`usage?${new URLSearchParams(query)}`);
  }

  /**
   * @param {Partial<Filter>} filter
   * @param {number} limit
   * @returns {Promise<{sessions: Session[], next: string | null}>}
   */
  sessions(filter, limit, cursor = "") {
    return this.#json(`sessions?${new URLSearchParams({ ...filter, limit: String(limit), cursor })}`);
  }

  /**
   * Fails with 412 if there is a session of this name.
   * @param {string} name
   * @param {string} tenant Empty for the token's own.
   * @param {Item[]} todos
   * @returns {Promise<Session>}
   */
  create(name, tenant, todos) {
    const options = { method: "PUT", headers: { "if-none-match": "*" }, body: JSON.stringify({ todos }) };
    return this.#json(`${sessionPath(name)}?${new URLSearchParams({ tenant })}`, options);
  }

  /**
   * @param {string} id
   * @param {{name?: string, title?: string, project?: string}} labels
   * @returns {Promise<Session>}
   */
  relabel(id, labels) {
    return this.#json(sessionPath(id), { method: "PATCH", body: JSON.stringify(labels) });
  }

  /** @param {string} id */
  async delete(id) {
    await this.#send(sessionPath(id), { method: "DELETE" });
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
   * @param {Parts} parts
   * @returns {Promise<Session>}
   */
  write(session, { moved, ...parts }) {
    const headers = { "content-type": "application/json", "if-match": session.etag };
    const query = moved ? `?${new URLSearchParams({ moved })}` : "";
    // An item whose section is left out would stay in the one that it had.
    const todos = parts.todos?.map((item) => ({ ...item, section: item.section ?? "" }));
    const body = JSON.stringify({ ...parts, todos });
    return this.#json(sessionPath(session.id) + query, { method: "PUT", headers, body });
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
  async #json(path, options = {}) {
    return this.#whileSignedIn((await this.#send(path, options)).json());
  }

  /**
   * @param {string} path
   * @param {RequestInit} options
   */
  async #send(path, options) {
    const headers = { ...options.headers, authorization: `Bearer ${this.#token}` };
    const signal = options.signal ?? AbortSignal.timeout(TIMEOUT_MS);
    const sending = fetch(`api/${path}`, { ...options, headers, signal, cache: "no-store" });
    const response = await this.#whileSignedIn(sending).catch(() => {
      throw new ApiError(0, "plantail cannot be reached.");
    });
    if (response.ok) return response;
    const body = await this.#whileSignedIn(response.json()).catch(() => null);
    const message = sentence(body?.error?.message ?? `The server answered ${response.status}`);
    if (response.status === 401 || (path === "events" && response.status === 403)) this.#onRefused(message);
    throw new ApiError(response.status, message);
  }

  /**
   * Never settles after signing out, so that a late answer puts nothing back on the page.
   * @template T
   * @param {Promise<T>} answer
   */
  #whileSignedIn(answer) {
    return answer.finally(() => this.#signedOut.aborted && new Promise(() => {}));
  }
}
