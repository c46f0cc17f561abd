// One entry of the timeline: who changed what, what the guard noticed, and the way back to it.

import { messageOf } from "./api.js";
import { button, fill, h, hasFocus, setText } from "./dom.js";
import { itemLine, time, who } from "./format.js";

/** @import { Revision } from "./types.js" */

/** @type {Record<string, string | undefined>} */
const AUTHORS = {
  model: "The model",
  person: "A person",
  keeper: "The keeper",
  client_tool: "The agent’s todo tool",
  check: "A check",
  copy: "Copied at the fork",
  branch: "A retry, rewind or fork",
};

const CHANGES = {
  ticked: "Ticked",
  started: "Started",
  added: "Added",
  reworded: "Reworded",
  blocked: "Blocked",
  cancelled: "Cancelled",
  reopened: "Reopened",
  dropped: "Dropped",
  reset: "Put back",
  noted: "Note on",
  moved: "Moved",
  gated: "Has a check",
  claimed: "Claimed",
  checking: "Checking",
  verified: "Verified",
  failed: "Check failed",
  found: "Found",
  revised: "Revised",
};

/** @type {Record<string, string | undefined>} */
const CONCERNS = {
  dropped: "Dropped while still open",
  reopened: "Reopened after completion",
  several_in_progress: "Several in progress at once",
  skipped: "Skipped while still open",
};

const MAX_NAMED = 3;

export class RevisionView {
  #current = h("span", { class: "badge" }, "Current");
  #toggle = button({ class: "quiet", "aria-expanded": "false" }, () => this.#expand(this.#preview.hidden));
  #preview = h("div", { class: "preview card", hidden: "" });
  #error = h("p", { class: "error", role: "alert" });
  #confirm = button({ class: "button" }, () => this.#restore(), "Restore this plan");
  #busy = false;
  #revision;
  #onRestore;

  /**
   * @param {Revision} revision
   * @param {() => Promise<void>} onRestore
   */
  constructor(revision, onRestore) {
    this.#revision = revision;
    this.#onRestore = onRestore;
    this.#toggle.textContent = `#${revision.revision}`;
    this.#toggle.ariaLabel = this.#toggle.title = `View or restore #${revision.revision}`;
    const author = h("strong", {}, AUTHORS[revision.author] ?? revision.author);
    const name = who(revision.agent, revision.by);
    const by = name !== "" && h("span", { class: "by text", title: name }, name);
    this.element = h(
      "li",
      { class: "revision", "data-author": revision.author },
      h("div", { class: "byline" }, author, by, time(revision.at), this.#current, this.#toggle),
      revision.restores !== null && h("p", {}, `Restored #${revision.restores}`),
      changes(revision),
      ...revision.concerns.map(({ kind, items }) =>
        h("div", { class: "callout" }, h("strong", {}, CONCERNS[kind] ?? kind), ...named("p", items)),
      ),
      this.#preview,
    );
  }

  get inUse() {
    return !this.#preview.hidden || hasFocus(this.element);
  }

  /** @param {boolean} current */
  setCurrent(current) {
    this.#current.hidden = !current;
    this.#confirm.hidden = current;
  }

  /** @param {boolean} open */
  #expand(open) {
    if (hasFocus(this.#preview)) this.#toggle.focus();
    this.#toggle.ariaExpanded = String(open);
    this.#preview.hidden = !open;
    if (!open) return fill(this.#preview);
    const { todos } = this.#revision;
    const plan = todos.length
      ? h("ol", {}, ...todos.map(itemLine))
      : h("p", { class: "muted" }, "An empty plan.");
    setText(this.#error, "");
    fill(this.#preview, plan, this.#confirm, this.#error);
  }

  async #restore() {
    if (this.#busy) return;
    this.#busy = true;
    try {
      await this.#onRestore();
      this.#expand(false);
    } catch (error) {
      setText(this.#error, `Not restored. ${messageOf(error)}`);
    }
    this.#busy = false;
  }
}

/** @param {Revision} revision */
function changes(revision) {
  const groups = Object.entries(CHANGES).flatMap(([kind, verb]) => {
    const items = (revision.changes[kind] ?? []).map((item, at) => item + detail(revision, kind, at));
    return items.length ? [h("div", {}, h("dt", {}, verb), ...named("dd", items))] : [];
  });
  if (groups.length) return h("dl", {}, ...groups);
  return h("p", { class: "muted" }, "Changed the order, a note or a status");
}

/**
 * What follows the text of a changed item: its old wording, or its note.
 * @param {Revision} revision
 * @param {string} kind
 * @param {number} at
 */
function detail({ changes, todos }, kind, at) {
  const old = kind === "reworded" && changes.old_wordings?.[at];
  if (old) return ` (was “${old}”)`;
  if (kind !== "noted") return "";
  const note = todos.find(({ content }) => content === changes.noted?.[at])?.note;
  return note ? `: “${note}”` : " (removed)";
}

/**
 * @param {"p" | "dd"} tag
 * @param {string[]} items
 */
function named(tag, items) {
  const shown = items.length > MAX_NAMED ? items.slice(0, MAX_NAMED - 1) : items;
  const lines = shown.map((item) => h(tag, { class: "text clamped" }, item));
  const more = items.length - shown.length;
  return more ? [...lines, h(tag, { class: "muted" }, `and ${more} more`)] : lines;
}
