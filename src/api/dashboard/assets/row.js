// One item of the checklist: a box to tick and its text, or an editor in their place.

import { button, fill, h, hasFocus, setText } from "./dom.js";
import { Editor } from "./editor.js";
import { add, change, newId, remove } from "./edits.js";
import { STATUS_NAMES, who } from "./format.js";
import { moveTo } from "./places.js";

/** @import { Checklist } from "./checklist.js" */
/** @import { Actions } from "./editor.js" */
/** @import { Place } from "./places.js" */
/** @import { Check, Item, Taken } from "./types.js" */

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
    { class: "open", "aria-keyshortcuts": "Alt+ArrowUp Alt+ArrowDown Alt+Shift+ArrowUp Alt+Shift+ArrowDown" },
    () => this.edit().focus(),
    h("span", { class: "unseen" }, "Edit "),
    this.#content,
    this.#status,
    this.#check,
    this.#holder,
    this.#note,
  );
  /** The keyboard and the editor's menu do what it does. */
  #handle = h("span", { class: "handle", title: "Drag to move", "aria-hidden": "true" });
  /** @type {Editor | null} */
  #editor = null;
  /** False for a row that only an open editor keeps on the page. */
  #inPlan = false;
  /** The id that what is being edited gets, should it be added to the plan. */
  #spareId;
  #list;
  element = h("li", { class: "row" }, this.#box, this.#open, this.#handle);

  /**
   * @param {Checklist} list
   * @param {Item} item
   */
  constructor(list, item) {
    this.#list = list;
    this.item = item;
    this.#spareId = item.id;
    const { mover } = list;
    this.element.addEventListener("keydown", (event) => this.editing || mover.keyDown(this, event));
    this.element.addEventListener("keyup", (event) => mover.keyUp(event));
    this.element.addEventListener("focusout", () => mover.save());
    this.#handle.addEventListener("pointerdown", (event) => mover.drag(this, event));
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
    this.#editor?.places.follow(this.#list.todos, item);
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
    /** @type {Actions} */
    const actions = {
      keepBoth: (fields) =>
        this.#list.save(add({ content: "", status: "pending", ...fields, id: this.#spareId })),
      save: (fields, place) => this.#save(fields, place),
      close: () => this.#close(),
      remove: () => this.#remove(),
    };
    this.#editor = new Editor(this.item, actions, !this.#inPlan);
    this.#editor.places.follow(this.#inPlan ? this.#list.todos : [], this.item);
    fill(this.element, this.#editor.element);
    return this.#editor;
  }

  #close() {
    const focused = hasFocus(this.element);
    this.#editor = null;
    fill(this.element, this.#box, this.#open, this.#handle);
    if (focused) this.focus();
    if (!this.#inPlan) this.#list.discard(this);
  }

  /**
   * @param {Partial<Item>} fields
   * @param {Place | null} place
   */
  async #save(fields, place) {
    const { item } = this;
    if (!this.#inPlan) await this.#list.save(add({ ...item, ...fields, id: this.#spareId }));
    else if (place) await this.#list.save((todos) => change(item, fields)(moveTo(item, place)(todos)), item);
    else if (Object.keys(fields).length) await this.#list.save(change(item, fields));
  }

  #toggle() {
    this.#list.apply(
      change(this.item, { status: this.item.status === "completed" ? "pending" : "completed" }),
    );
  }

  async #remove() {
    if (this.#inPlan) await this.#list.save(remove(this.item));
  }
}
