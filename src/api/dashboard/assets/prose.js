// The plan's brief, the text of its sections and its findings, each in a field that can be saved by itself.

import { messageOf } from "./api.js";
import { askingFirst } from "./discard.js";
import { announce, arrange, button, h, section, setText } from "./dom.js";

/** @import { Patch } from "./edits.js" */
/** @import { Session } from "./types.js" */

export class Prose {
  #brief;
  #findings;
  /** @type {Map<string, Field>} */
  #sections = new Map();
  #card = h("div", { class: "card" });
  #save;
  element = section("Brief and findings", "prose", this.#card);

  /** @param {(patch: Patch) => Promise<void>} save */
  constructor(save) {
    this.#save = save;
    this.#brief = new Field("Brief", "The goal, and rules to keep", (brief) => save(() => ({ brief })));
    this.#findings = new Field("Findings", "One on each line", (typed, shown) =>
      save(({ findings = [] }) => ({ findings: mergeLines(typed, shown, findings) })),
    );
    this.#findings.merges = true;
  }

  get hasDraft() {
    return this.#fields.some((field) => field.hasDraft);
  }

  get #fields() {
    return [this.#brief, ...this.#sections.values(), this.#findings];
  }

  /** @param {Session} session */
  update({ brief = "", sections = [], findings = [] }) {
    this.#brief.follow(brief);
    this.#findings.follow(findings.join("\n"));
    const old = this.#sections;
    this.#sections = new Map();
    for (const { title, text = "" } of sections) {
      if (!text && !old.has(title)) continue;
      const field = old.get(title) ?? this.#sectionField(title);
      field.follow(text);
      this.#sections.set(title, field);
    }
    for (const [title, field] of old) if (field.hasDraft) this.#sections.set(title, field);
    arrange(
      this.#card,
      this.#fields.map((field) => field.element),
    );
  }

  /** @param {string} title */
  #sectionField(title) {
    return new Field(title, "", (text) =>
      this.#save(({ sections = [] }) => {
        const at = sections.findIndex((it) => it.title === title);
        return { sections: at < 0 ? [...sections, { title, text }] : sections.with(at, { title, text }) };
      }),
    );
  }
}

/**
 * The typed lines, and those that an agent has added since the person was shown the list.
 * @param {string} typed
 * @param {string} shown
 * @param {string[]} current
 */
function mergeLines(typed, shown, current) {
  const known = shown.split("\n");
  return [...typed.split("\n"), ...current.filter((line) => !known.includes(line))];
}

/** A text that follows the plan until the person types in it. */
class Field {
  #control;
  /** Whether saving keeps what others have written meanwhile. */
  merges = false;
  #actions;
  #warning = h("p", { class: "callout text", role: "status" });
  #error = h("p", { class: "error", role: "alert" });
  /** The text that the person began from, and the plan's latest. */
  #shown = "";
  #latest = "";

  /**
   * @param {string} name
   * @param {string} placeholder
   * @param {(typed: string, shown: string) => Promise<void>} save
   */
  constructor(name, placeholder, save) {
    this.#control = h("textarea", { rows: "1", placeholder });
    this.#control.addEventListener("input", () => this.follow(this.#latest));
    const buttons = h(
      "div",
      { class: "actions" },
      button({ class: "button" }, () => leave(), "Cancel"),
      button({ class: "button primary" }, () => this.#submit(name, save), "Save"),
    );
    const discard = () => {
      [buttons.hidden, question.hidden] = [false, true];
      this.#reset();
      this.#control.focus();
    };
    const { question, leave } = askingFirst(buttons, () => this.hasDraft, discard);
    this.#actions = h("div", { hidden: "" }, buttons, question);
    const label = h("label", {}, h("span", { class: "text" }, name), this.#control);
    this.element = h("div", { class: "field" }, label, this.#warning, this.#error, this.#actions);
  }

  get hasDraft() {
    return this.#control.value !== this.#shown;
  }

  /** @param {string} text */
  follow(text) {
    this.#latest = text;
    if (!this.hasDraft && text !== this.#control.value) this.#reset();
    this.#actions.hidden = !this.hasDraft;
    const isOthers = ![this.#shown, this.#control.value.trim()].includes(text.replace(/\r\n?/g, "\n"));
    const isOvertaken = this.hasDraft && isOthers && !this.merges;
    setText(this.#warning, isOvertaken ? `Meanwhile, this became “${text}”. Saving replaces that.` : "");
  }

  #reset() {
    this.#control.value = this.#latest;
    // The control may have changed the line ends.
    this.#shown = this.#control.value;
    this.#actions.hidden = true;
    setText(this.#warning, "");
    setText(this.#error, "");
  }

  /**
   * @param {string} name
   * @param {(typed: string, shown: string) => Promise<void>} save
   */
  async #submit(name, save) {
    this.#control.readOnly = true;
    try {
      await save(this.#control.value, this.#shown);
      // After the frame that draws the saved plan.
      requestAnimationFrame(() => this.#reset());
      announce(`Saved: ${name}`);
    } catch (error) {
      setText(this.#error, `Not saved. ${messageOf(error)}`);
    } finally {
      this.#control.readOnly = false;
    }
  }
}
