// The plan as a list that follows the agent and can be edited at the same time.

import { messageOf } from "./api.js";
import { announce, arrange, h, hasFocus, section, setText } from "./dom.js";
import { add } from "./edits.js";
import { STATUS_NAMES } from "./format.js";
import { Mover } from "./mover.js";
import { Row } from "./row.js";
import { Preview, readItems } from "./typed.js";

/** @import { Edit } from "./edits.js" */
/** @import { Item, Session } from "./types.js" */

/**
 * How a row finds its item in a new plan, best first. Models renumber, so text beats an id.
 * @type {((a: Item, b: Item) => boolean)[]}
 */
const LIKENESSES = [
  (a, b) => a.id === b.id && a.content === b.content,
  (a, b) => a.content === b.content,
  (a, b) => a.id === b.id,
];
const MAX_ANNOUNCED = 3;
const AT_REST = "The model sees your edits on its next request";

export class Checklist {
  /** @type {Row[]} */
  #rows = [];
  #list = h("ol");
  #input = h("textarea", {
    rows: "1",
    placeholder: "Add an item",
    "aria-label": "Add an item",
    enterkeyhint: "done",
  });
  #preview = new Preview();
  /** @type {Item[]} What the field holds. Their ids last while it is unchanged, so a second try adds nothing twice. */
  #typed = [];
  /** @type {Pick<Session, "todos" | "taken">} */
  #plan = { todos: [], taken: [] };
  mover = new Mover(this);
  #error = h("p", { class: "error", role: "alert" });
  #remark = h("p", { class: "aside", role: "status" }, AT_REST);
  #savesUnderWay = 0;
  #save;

  /** @param {(edit: Edit, moved?: Item) => Promise<void>} save */
  constructor(save) {
    this.#save = save;
    const form = h("form", { class: "add" }, this.#input, h("button", { class: "button" }, "Add"));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#add();
    });
    this.#input.addEventListener("input", () => this.#read());
    this.#input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#add();
    });
    this.element = section(
      "Plan",
      "plan",
      this.#remark,
      h("div", { class: "card" }, this.#list, form, this.#preview.element),
      this.#error,
    );
  }

  get hasDraft() {
    const isUnsaved = this.#input.value !== "" || this.#savesUnderWay > 0 || this.mover.hasDraft;
    return isUnsaved || this.#rows.some((row) => row.editing);
  }

  /** As the server has them. */
  get todos() {
    return this.#plan.todos;
  }

  /**
   * @param {Edit} edit
   * @param {Item} [moved]
   */
  async save(edit, moved) {
    this.#savesUnderWay++;
    setText(this.#remark, "Saving…");
    try {
      await this.#save(edit, moved);
    } finally {
      if (--this.#savesUnderWay === 0) setText(this.#remark, AT_REST);
    }
  }

  /** @param {Session} session */
  update(session) {
    this.#plan = session;
    this.redraw();
  }

  redraw() {
    const { taken } = this.#plan;
    const todos = this.mover.arranged(this.todos);
    const unpaired = [...this.#rows];
    /** @type {(Row | undefined)[]} */
    const paired = [];
    for (const alike of LIKENESSES) {
      for (const [index, item] of todos.entries()) {
        const at = paired[index] ? -1 : unpaired.findIndex((row) => alike(row.item, item));
        if (at >= 0) [paired[index]] = unpaired.splice(at, 1);
      }
    }
    const news = todos.filter((item, index) => paired[index] && paired[index].item.status !== item.status);
    const spoken = news
      .slice(0, MAX_ANNOUNCED)
      .map((item) => `${STATUS_NAMES[item.status]}: ${item.content}`);
    if (spoken.length) announce(spoken.join(". "));

    /** @type {Map<string | undefined, number>} */
    const depths = new Map();
    const rows = todos.map((item, index) => {
      const row = paired[index] ?? new Row(this, item);
      const holder = taken.find(({ id }) => id === item.id);
      const depth = (depths.get(item.parent) ?? -1) + 1;
      depths.set(item.id, depth);
      row.update(item, holder);
      row.place(depth, item.section === todos[index - 1]?.section ? "" : (item.section ?? "No section"));
      return row;
    });
    for (const row of unpaired.filter((row) => row.editing)) {
      row.orphan();
      rows.splice(this.#rows.indexOf(row), 0, row);
    }
    this.#draw(rows);
  }

  /**
   * Saves an edit that holds no typed text, and says if that fails.
   * @param {Edit} edit
   * @param {Item} [moved]
   */
  async apply(edit, moved) {
    setText(this.#error, "");
    try {
      await this.save(edit, moved);
      return true;
    } catch (error) {
      setText(this.#error, `Not saved. ${messageOf(error)}`);
      return false;
    }
  }

  /** @param {Row} row */
  discard(row) {
    this.#draw(this.#rows.filter((other) => other !== row));
  }

  /** @param {Row} row */
  announcePlace(row) {
    announce(`Item ${this.#rows.indexOf(row) + 1} of ${this.#rows.length}`);
  }

  /** @param {Item} item */
  boundsOf({ id }) {
    return (this.#rows.find((row) => row.item.id === id)?.element ?? this.#list).getBoundingClientRect();
  }

  /** @param {Row[]} rows */
  #draw(rows) {
    const focused = this.#rows.findIndex((row) => hasFocus(row.element));
    this.#rows = rows;
    arrange(
      this.#list,
      rows.map((row) => row.element),
    );
    if (focused >= 0 && !hasFocus(this.#list)) (rows[focused] ?? rows.at(-1) ?? this.#input).focus();
  }

  /** One item that is just as it was typed needs no preview. */
  #read() {
    this.#typed = readItems(this.#input.value);
    const isAsTyped = this.#typed[0]?.content === this.#input.value.trim();
    this.#preview.show(isAsTyped ? [] : this.#typed);
  }

  /** The field is free for the next item at once. One that cannot be saved comes back in an editor. */
  async #add() {
    if (this.#typed.length > 1) return this.#addSeveral();
    const [item] = this.#typed;
    if (!item) return;
    this.#clear();
    try {
      await this.save(add(item));
      announce(`Added: ${item.content}`);
    } catch (error) {
      // Only the answer was lost.
      if (this.#rows.some((row) => row.item.id === item.id)) return;
      const row = new Row(this, item);
      this.#draw([...this.#rows, row]);
      row.edit().fail(error);
    }
  }

  /** They stay in the field until they are saved. */
  async #addSeveral() {
    if (this.#input.readOnly) return;
    this.#input.readOnly = true;
    if (await this.apply(add(...this.#typed))) {
      announce(`Added ${this.#typed.length} items`);
      this.#clear();
    }
    this.#input.readOnly = false;
  }

  #clear() {
    this.#input.value = "";
    this.#read();
  }
}
