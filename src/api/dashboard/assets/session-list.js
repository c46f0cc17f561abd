// The list of sessions, with sub-agents under their parents.

import { linkTo } from "./address.js";
import { arrange, fill, h, hasFocus, setText } from "./dom.js";
import { folderOf, stateOf, time, titleOf } from "./format.js";
import { Progress } from "./progress.js";

/** @import { Owner, Session } from "./types.js" */
/** @typedef {{session: Session, children: Family[], activeAt: number}} Family */

const ACTIVE_MS = 5 * 60_000;

export class SessionList {
  #active = new Group("Recent");
  #earlier = new Group("Earlier");
  /** @type {Map<string, Entry>} */
  #entries = new Map();
  element = h("div", {}, this.#active.element, this.#earlier.element);

  /**
   * Focuses the entry of `id`, or else the first, without moving the page.
   * @param {string | undefined} id
   */
  focus(id) {
    (this.#entries.get(id ?? "")?.element ?? this.element).querySelector("a")?.focus({ preventScroll: true });
  }

  /**
   * @param {Map<string, Session>} sessions
   * @param {string | null} selected
   * @param {Owner[]} owners
   */
  update(sessions, selected, owners) {
    const focused = hasFocus(this.element) ? document.activeElement : null;
    for (const id of this.#entries.keys()) if (!sessions.has(id)) this.#entries.delete(id);

    /** @type {(family: Family) => HTMLElement} */
    const draw = ({ session, children }) => {
      const entry = this.#entries.get(session.id) ?? new Entry(session.id);
      this.#entries.set(session.id, entry);
      entry.update(session, session.id === selected, children.map(draw), stateOf(session, owners));
      return entry.element;
    };
    const { active, earlier } = grouped(sessions);
    this.#active.update(active.map(draw));
    this.#earlier.update(earlier.map(draw));
    // An entry loses the focus when it changes groups.
    if (focused instanceof HTMLElement && !hasFocus(focused)) focused.focus({ preventScroll: true });
  }
}

/**
 * The session at the top of the list.
 * @param {Map<string, Session>} sessions
 * @returns {string | null}
 */
export function firstListed(sessions) {
  const { active, earlier } = grouped(sessions);
  return (active.at(0) ?? earlier.at(0))?.session.id ?? null;
}

/**
 * Active sessions are ordered by when they began, or they would trade places on every turn.
 * @param {Map<string, Session>} sessions
 */
function grouped(sessions) {
  const oldestFirst = [...sessions.values()].sort((a, b) => a.created_at.localeCompare(b.created_at));
  const byParent = Map.groupBy(oldestFirst, ({ parent }) => (parent && sessions.has(parent) ? parent : null));
  /** @type {(session: Session) => Family} */
  const familyOf = (session) => {
    const children = (byParent.get(session.id) ?? []).map(familyOf);
    const activeAt = Math.max(Date.parse(session.active_at), ...children.map((child) => child.activeAt));
    return { session, children, activeAt };
  };
  const families = (byParent.get(null) ?? []).map(familyOf).reverse();
  const since = Date.now() - ACTIVE_MS;
  return {
    active: families.filter(({ activeAt }) => activeAt >= since),
    earlier: families.filter(({ activeAt }) => activeAt < since).sort((a, b) => b.activeAt - a.activeAt),
  };
}

class Group {
  #list = h("ul");

  /** @param {string} title */
  constructor(title) {
    this.element = h("div", { class: "group" }, h("h2", {}, title), this.#list);
  }

  /** @param {HTMLElement[]} entries */
  update(entries) {
    this.element.hidden = entries.length === 0;
    arrange(this.#list, entries);
  }
}

class Entry {
  #title = h("span", { class: "title text" });
  #when = h("span", { class: "when" });
  #current = h("span", { class: "current text" });
  #where = h("span", { class: "where text" });
  #state = h("span", { class: "badge state" });
  #count = h("span", { class: "count", "aria-hidden": "true" });
  #progress = new Progress();
  #link = h(
    "a",
    {},
    this.#title,
    this.#when,
    this.#where,
    this.#state,
    this.#current,
    this.#count,
    this.#progress.element,
  );
  #children = h("ul", { class: "children", "aria-label": "Sub-agents" });
  /** @type {Session | null} */
  #drawn = null;
  element = h("li", { class: "entry" }, this.#link, this.#children);

  /** @param {string} id */
  constructor(id) {
    this.#link.href = linkTo(id);
  }

  /**
   * @param {Session} session
   * @param {boolean} selected
   * @param {HTMLElement[]} children
   * @param {{name: string, reason: string}} state
   */
  update(session, selected, children, state) {
    this.#link.ariaCurrent = selected ? "page" : null;
    this.#children.hidden = children.length === 0;
    arrange(this.#children, children);
    setText(this.#state, session.status === "finished" ? "" : state.name);
    this.#state.dataset.state = state.name;
    setText(this.#current, state.reason || currentItem(session));
    this.#current.classList.toggle("clamped", state.reason !== "");
    if (session === this.#drawn) return;
    this.#drawn = session;
    const { completed, total } = session.summary;
    setText(this.#title, titleOf(session));
    setText(this.#where, [folderOf(session.project ?? ""), session.owner].filter(Boolean).join(" · "));
    setText(this.#count, total ? `${completed}/${total}` : "");
    fill(this.#when, time(session.active_at));
    this.#progress.update(session);
  }
}

/** @param {Session} session */
function currentItem({ todos }) {
  const prefixes = { in_progress: "", pending: "Next: " };
  for (const [status, prefix] of Object.entries(prefixes)) {
    const item = todos.find((item) => item.status === status);
    if (item) return prefix + item.content;
  }
  return todos.length ? "Finished" : "No plan yet";
}
