// A session's revisions, newest first.

import { announce, arrange, button, h, section } from "./dom.js";
import { refresher } from "./refresher.js";
import { RevisionView } from "./revision.js";

/** @import { Store } from "./store.js" */
/** @import { Session } from "./types.js" */

const PAGE = 10;
/** The most that the API lists at once. */
const MAX_REVISIONS = 500;

export class Timeline {
  #list = h("ol");
  #empty = h("p", { class: "muted", hidden: "" }, "Nothing has been written yet.");
  #error = h("p", { class: "error", role: "alert" });
  #older = button({ class: "quiet", hidden: "" }, () => this.#showOlder(), "Show older revisions");
  #refresh = refresher(() => this.#load(), this.#error);
  /** @type {Map<number, RevisionView>} */
  #views = new Map();
  #limit = PAGE;
  #etag = "";
  #current = 0;
  #store;
  #id;
  element = section("Timeline", "timeline", this.#error, this.#empty, this.#list, this.#older);

  /**
   * @param {Store} store
   * @param {string} id
   */
  constructor(store, id) {
    this.#store = store;
    this.#id = id;
  }

  /** @param {Session} session */
  update({ etag, revision }) {
    if (etag === this.#etag && !this.#error.textContent) return;
    this.#etag = etag;
    this.#current = revision;
    this.#refresh();
  }

  #showOlder() {
    this.#limit = Math.min(this.#limit * 3, MAX_REVISIONS);
    this.#refresh();
  }

  async #load() {
    const { revisions, next } = await this.#store.api.revisions(this.#id, this.#limit);
    const views = new Map();
    for (const revision of revisions) {
      const number = revision.revision;
      views.set(number, this.#views.get(number) ?? new RevisionView(revision, () => this.#restore(number)));
    }
    // One that is being read stays, although newer ones have pushed it off the page.
    for (const [number, view] of this.#views) if (view.inUse) views.set(number, view);
    for (const [number, view] of views) view.setCurrent(number === this.#current);
    this.#views = views;
    arrange(
      this.#list,
      [...this.#views.values()].map((view) => view.element),
    );
    this.#empty.hidden = revisions.length > 0;
    this.#older.hidden = next === null || this.#limit === MAX_REVISIONS;
  }

  /** @param {number} revision */
  async #restore(revision) {
    await this.#store.take(this.#store.api.restore(this.#id, revision));
    announce(`Restored revision ${revision}`);
  }
}
