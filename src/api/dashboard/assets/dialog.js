// A modal form. It stays open until its action has succeeded, so that a failure loses nothing.

import { messageOf } from "./api.js";
import { askingFirst } from "./discard.js";
import { button, h, setText } from "./dom.js";

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {() => Promise<unknown>} run
 * @property {boolean} [destroys]
 */

/**
 * @param {string} title
 * @param {(Node | false)[]} content
 * @param {Action} [action] Without one, it only informs.
 */
export function openDialog(title, content, action) {
  const error = h("p", { class: "error", role: "alert" });
  const submit = h(
    "button",
    { class: `button ${action?.destroys ? "danger" : "primary"}` },
    action?.label ?? "",
  );
  const cancel = button({ class: "button" }, () => leave(), action ? "Cancel" : "Close");
  const buttons = h("div", { class: "buttons" }, cancel, !!action && submit);
  const { question, leave } = askingFirst(
    buttons,
    () => hasDraft(dialog),
    () => dialog.close(),
  );
  const form = h("form", {}, h("h2", {}, title), ...content, error, buttons, question);
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { class: "card", "aria-label": title }, form);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!action || form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    setText(submit, "Saving…");
    try {
      await action.run();
      dialog.close();
    } catch (failure) {
      setText(error, messageOf(failure));
    }
    form.ariaBusy = "false";
    setText(submit, action.label);
  });
  dialog.toggleAttribute("data-saves", !!action);
  // A browser lets `cancel` be refused only once in a row, so Esc is taken before it.
  dialog.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.isComposing || !hasDraft(dialog)) return;
    event.preventDefault();
    leave();
  });
  dialog.addEventListener("cancel", (event) => {
    event.preventDefault();
    leave();
  });
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} hint
 */
export function field(label, control, hint) {
  control.ariaLabel = label;
  return h("label", {}, h("strong", {}, label), control, h("span", { class: "muted" }, hint));
}

/** Whether a dialog holds something that the person has typed. */
export const dialogHasDraft = () => [...document.querySelectorAll("dialog")].some(hasDraft);

/** @param {HTMLDialogElement} dialog */
function hasDraft(dialog) {
  const controls = [...dialog.querySelectorAll("input"), ...dialog.querySelectorAll("textarea")];
  return "saves" in dialog.dataset && controls.some(({ value, defaultValue }) => value !== defaultValue);
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.remove();
}
