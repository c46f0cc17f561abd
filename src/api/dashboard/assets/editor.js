// The form for one item. What the person has changed is theirs; the other fields follow the plan.

import { messageOf } from "./api.js";
import { askingFirst } from "./discard.js";
import { button, h, setText } from "./dom.js";
import { STATUS_NAMES } from "./format.js";
import { PlaceMenu } from "./place-menu.js";

/** @import { Place } from "./places.js" */
/** @import { Item } from "./types.js" */

/**
 * @typedef {object} Actions
 * @property {(fields: Partial<Item>, place: Place | null) => Promise<void>} save Gets only the fields that were changed.
 * @property {(fields: Partial<Item>) => Promise<void>} keepBoth Adds them as an item, and leaves this one be.
 * @property {() => Promise<void>} remove
 * @property {() => void} close
 */

const FIELDS = /** @type {const} */ (["content", "note", "status"]);

export class Editor {
  #controls = {
    content: h("textarea", { rows: "2", "aria-label": "Item text", enterkeyhint: "done" }),
    note: h("textarea", { rows: "1", "aria-label": "Note", placeholder: "Note", enterkeyhint: "done" }),
    status: h(
      "select",
      { "aria-label": "Status" },
      ...Object.entries(STATUS_NAMES).map(([value, name]) => h("option", { value }, name)),
    ),
  };
  /** The plan's value for each field, as its control would hold it. */
  #base = { content: "", note: "", status: "pending" };
  #warning = h("p", { class: "callout text", role: "status" });
  #error = h("p", { class: "error", role: "alert" });
  #keepBoth = button(
    { class: "button", hidden: "" },
    () => this.#submit(this.#actions.keepBoth),
    "Keep both",
  );
  #save = h("button", { class: "button primary" }, "Save");
  #busy = false;
  places = new PlaceMenu();
  #actions;
  #leave;

  /**
   * @param {Item} item
   * @param {Actions} actions
   * @param {boolean} isNew The item was typed and could not be saved, so all its text is a draft.
   */
  constructor(item, actions, isNew) {
    this.#actions = actions;
    const { content, note, status } = this.#controls;
    const buttons = h(
      "div",
      { class: "actions" },
      status,
      this.places.element,
      button({ class: "quiet remove" }, () => this.#finish(actions.remove), "Remove"),
      h(
        "span",
        { class: "end" },
        button({ class: "button" }, () => this.#cancel(), "Cancel"),
        this.#keepBoth,
        this.#save,
      ),
    );
    const hasDraft = () => isNew || content.value !== this.#base.content || note.value !== this.#base.note;
    const { question, leave } = askingFirst(buttons, hasDraft, actions.close);
    this.#leave = leave;
    this.element = h(
      "form",
      { class: "editor", "aria-label": "Edit item" },
      content,
      note,
      this.#warning,
      this.#error,
      buttons,
      question,
    );
    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
    this.element.addEventListener("keydown", (event) => this.#onKey(event));
    this.follow(item);
    this.warn("");
  }

  focus() {
    const { content } = this.#controls;
    content.focus();
    content.setSelectionRange(content.value.length, content.value.length);
  }

  /** @param {Item} item */
  follow(item) {
    for (const field of FIELDS) {
      const control = this.#controls[field];
      const value = (item[field] ?? "").replace(/\r\n?/g, "\n");
      if (value === this.#base[field]) continue;
      const touched = control.value !== this.#base[field];
      const differs = control.value.trim() !== value;
      this.#base[field] = value;
      if (!touched) control.value = value;
      if (field === "content" && differs) this.warn(`Meanwhile, this item became “${value}”.`);
      if (field === "content") this.#keepBoth.hidden = !(differs && touched);
      if (field === "note" && differs && touched) this.warn(`Meanwhile, its note became “${value}”.`);
    }
  }

  /** @param {string} text */
  warn(text) {
    setText(this.#warning, text);
  }

  /** @param {unknown} error */
  fail(error) {
    setText(this.#error, `Not saved. ${messageOf(error)}`);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.isComposing) return;
    if (event.key === "Escape") this.#cancel();
    if (event.key === "Enter" && !event.shiftKey && event.target instanceof HTMLTextAreaElement) {
      event.preventDefault();
      this.#submit();
    }
  }

  #cancel() {
    if (!this.#busy) this.#leave();
  }

  #submit(action = this.#actions.save) {
    if (!this.#controls.content.value.trim()) return this.fail("An item needs some text.");
    const changed = FIELDS.filter((field) => this.#controls[field].value !== this.#base[field]);
    const fields = Object.fromEntries(changed.map((field) => [field, this.#controls[field].value.trim()]));
    this.#finish(() => action(fields, this.places.chosen));
  }

  /**
   * Closes only once `action` has succeeded, so that a failure loses nothing.
   * @param {() => Promise<void>} action
   */
  async #finish(action) {
    if (this.#busy) return;
    this.#setBusy(true);
    setText(this.#error, "");
    try {
      await action();
      // After the frame that draws the saved plan, so that the old text does not flash by.
      requestAnimationFrame(this.#actions.close);
    } catch (error) {
      this.fail(error);
      this.#setBusy(false);
    }
  }

  /** @param {boolean} busy */
  #setBusy(busy) {
    this.#busy = this.#controls.content.readOnly = this.#controls.note.readOnly = busy;
    this.element.ariaBusy = String(busy);
    setText(this.#save, busy ? "Saving…" : "Save");
  }
}
