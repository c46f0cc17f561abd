// The plan as a list that follows the agent and can be edited at the same time.

import { messageOf } from "./api.js";
import { announce, arrange, h, hasFocus, section, setText } from "./dom.js";
import { add, newId } from "./edits.js";
import { STATUS_NAMES } from "./format.js";
import { Row } from "./row.js";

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
  #input = h("input", { placeholder: "Add an item", "aria-label": "Add an item", autocomplete: "off" });
  #error = h("p", { class: "error", role: "alert" });
  #remark = h("p", { class: "aside", role: "status" }, AT_REST);
  #savesUnderWay = 0;
  #save;

  /** @param {(edit: Edit) => Promise<void>} save */
  constructor(save) {
    this.#save = save;
    const form = h("form", { class: "add" }, this.#input, h("button", { class: "button" }, "Add"));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#add();
    });
    this.element = section(
      "Plan",
      "plan",
      this.#remark,
      h("div", { class: "card" }, this.#list, form),
      this.#error,
    );
  }

  get hasDraft() {
    return this.#input.value !== "" || this.#savesUnderWay > 0 || this.#rows.some((row) => row.editing);
  }

  /** @param {Edit} edit */
  async save(edit) {
    this.#savesUnderWay++;
    setText(this.#remark, "Saving…");
    try {
      await this.#save(edit);
    } finally {
      if (--this.#savesUnderWay === 0) setText(this.#remark, AT_REST);
    }
  }

  /** @param {Session} session */
  update({ todos, taken }) {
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
   */
  async apply(edit) {
    setText(this.#error, "");
    try {
      await this.save(edit);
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

  /** The field is free for the next item at once. One that cannot be saved comes back in an editor. */
  async #add() {
    /** @type {Item} */
    const item = { id: newId(), content: this.#input.value.trim(), status: "pending" };
    if (!item.content) return;
    this.#input.value = "";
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
}
