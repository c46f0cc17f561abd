// The question that a form asks before it throws away what was typed.

import { button, h } from "./dom.js";

/**
 * `leave` closes the form, or shows `question` in place of `buttons`. Called again, it takes the question back.
 * @param {HTMLElement} buttons
 * @param {() => boolean} hasDraft
 * @param {() => void} close
 * @returns {{question: HTMLElement, leave: () => void}}
 */
export function askingFirst(buttons, hasDraft, close) {
  const keep = button({ class: "button" }, () => stay(), "Keep editing");
  const question = h(
    "div",
    { class: buttons.className, role: "group", "aria-label": "Discard what you typed?", hidden: "" },
    h("strong", {}, "Discard what you typed?"),
    keep,
    button({ class: "button danger" }, close, "Discard"),
  );
  /** @type {Element | null} */
  let focused = null;
  const leave = () => {
    if (!hasDraft()) return close();
    if (!question.hidden) return stay();
    focused = document.activeElement;
    [buttons.hidden, question.hidden] = [true, false];
    keep.focus();
  };
  const stay = () => {
    [buttons.hidden, question.hidden] = [false, true];
    if (focused instanceof HTMLElement) focused.focus();
  };
  return { question, leave };
}
