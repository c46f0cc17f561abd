// One item of the checklist: a box to tick and its text, or an editor in their place.

import { button, fill, h, hasFocus, setText } from "./dom.js";
import { Editor } from "./editor.js";
import { add, change, move, newId, remove } from "./edits.js";
import { STATUS_NAMES, who } from "./format.js";

/** @import { Checklist } from "./checklist.js" */
/** @import { Check, Item, Taken } from "./types.js" */

/** @type {Record<string, number | undefined>} */
const STEPS = { ArrowUp: -1, ArrowDown: 1 };
const OUTPUT_LINES = 5;

/** @param {Check} check */
function describe({ state, passed = [], failure }) {
  if (state === "passed") return `Verified by ${passed.join(" and ")}`;
  if (state === "claimed" || state === "running") return "Claimed, not verified";
  if (!failure) return "";
  const lastLines = failure.output.split("\n").slice(-OUTPUT_LINES);
  return [`Check failed: ${failure.command} ${failure.ending}`, ...lastLines].join("\n").trim();
}

export class Row {
  #content = h("span", { class: "content text" });
  #note = h("span", { class: "note text" });
  #status = h("span", { class: "badge" });
  #holder = h("span", { class: "holder text" });
  #check = h("span", { class: "check text" });
  #box = button({ class: "box", role: "checkbox" }, () => this.#toggle(), h("span", { class: "mark" }));
  #open = button(
    { class: "open", "aria-keyshortcuts": "Alt+ArrowUp Alt+ArrowDown" },
    () => this.edit().focus(),
    h("span", { class: "unseen" }, "Edit "),
    this.#content,
    this.#status,
    this.#check,
    this.#holder,
    this.#note,
  );
  /** @type {Editor | null} */
  #editor = null;
  /** False for a row that only an open editor keeps on the page. */
  #inPlan = false;
  /** The id that what is being edited gets, should it be added to the plan. */
  #spareId;
  #list;
  element = h("li", { class: "row" }, this.#box, this.#open);

  /**
   * @param {Checklist} list
   * @param {Item} item
   */
  constructor(list, item) {
    this.#list = list;
    this.item = item;
    this.#spareId = item.id;
    this.element.addEventListener("keydown", (event) => {
      const step = STEPS[event.key];
      if (!step || !event.altKey || this.editing) return;
      event.preventDefault();
      this.#move(step);
    });
  }

  get editing() {
    return this.#editor !== null;
  }

  focus() {
    (this.#editor ?? this.#open).focus();
  }

  /**
   * @param {Item} item
   * @param {Taken} [taken]
   */
  update(item, taken) {
    this.item = item;
    this.#inPlan = true;
    this.element.dataset.status = item.status;
    this.#box.ariaChecked = String(item.status === "completed");
    this.#box.ariaLabel = item.content;
    setText(this.#content, item.content);
    setText(this.#note, item.note ?? "");
    setText(this.#status, ["pending", "completed"].includes(item.status) ? "" : STATUS_NAMES[item.status]);
    setText(this.#holder, taken ? `Taken by ${who(taken.agent, taken.client)}` : "");
    this.#check.dataset.state = item.check?.state ?? "";
    setText(this.#check, item.check ? describe(item.check) : "");
    this.#editor?.follow(item);
  }

  /**
   * @param {number} depth
   * @param {string} heading The title of the section that it begins, if it does.
   */
  place(depth, heading) {
    this.element.style.setProperty("--depth", String(depth));
    this.element.ariaLevel = String(depth + 1);
    if (heading) this.element.dataset.heading = heading;
    else delete this.element.dataset.heading;
  }

  /** The item has left the plan while it was being edited. */
  orphan() {
    if (this.#inPlan) this.#editor?.warn("This item has left the plan. Saving adds it again.");
    this.#inPlan = false;
  }

  edit() {
    if (this.#inPlan) this.#spareId = newId();
    this.#editor = new Editor(this.item, {
      keepBoth: (fields) =>
        this.#list.save(add({ content: "", status: "pending", ...fields, id: this.#spareId })),
      save: (fields) => this.#save(fields),
      close: () => this.#close(),
      move: (step) => this.#move(step),
      remove: () => this.#remove(),
    });
    fill(this.element, this.#editor.element);
    return this.#editor;
  }

  #close() {
    const focused = hasFocus(this.element);
    this.#editor = null;
    fill(this.element, this.#box, this.#open);
    if (focused) this.focus();
    if (!this.#inPlan) this.#list.discard(this);
  }

  /** @param {Partial<Item>} fields */
  async #save(fields) {
    if (!this.#inPlan) await this.#list.save(add({ ...this.item, ...fields, id: this.#spareId }));
    else if (Object.keys(fields).length) await this.#list.save(change(this.item, fields));
  }

  #toggle() {
    this.#list.apply(
      change(this.item, { status: this.item.status === "completed" ? "pending" : "completed" }),
    );
  }

  /** @param {number} step */
  async #move(step) {
    if (!this.#inPlan || !(await this.#list.apply(move(this.item, step)))) return;
    // The list is drawn in the next frame.
    requestAnimationFrame(() => this.#list.announcePlace(this));
  }

  async #remove() {
    if (this.#inPlan) await this.#list.save(remove(this.item));
  }
}
