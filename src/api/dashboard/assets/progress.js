// A plan's progress bar.

import { h } from "./dom.js";
import { progressText } from "./format.js";

/** @import { Session, Status } from "./types.js" */

/** A longer plan gets a segment for each status instead of each item. */
const MAX_SEGMENTS = 24;
/** @type {Status[]} */
const ORDER = ["completed", "cancelled", "in_progress", "blocked", "pending"];

export class Progress {
  element = h("span", { class: "progress", role: "progressbar", "aria-label": "Progress" });

  /** @param {Session} session */
  update({ todos, summary }) {
    const bar = this.element;
    bar.hidden = todos.length === 0;
    bar.ariaValueMax = String(summary.total);
    bar.ariaValueNow = String(summary.completed + summary.cancelled);
    bar.ariaValueText = progressText(summary);

    const segments =
      todos.length <= MAX_SEGMENTS
        ? todos.map(({ status }) => ({ status, size: 1 }))
        : ORDER.map((status) => ({ status, size: summary[status] })).filter(({ size }) => size > 0);
    // Segments are reused, so that their colours fade from one status to the next.
    const spans = [...bar.querySelectorAll("span")];
    for (const span of spans.slice(segments.length)) span.remove();
    for (const [index, { status, size }] of segments.entries()) {
      const span = spans[index] ?? bar.appendChild(h("span"));
      span.dataset.status = status;
      span.style.flexGrow = String(size);
    }
  }
}
