// Words for numbers, times and sessions.

import { h, setText } from "./dom.js";

/** @import { Session, Status, Summary } from "./types.js" */

/** @type {Record<Status, string>} */
export const STATUS_NAMES = {
  pending: "Pending",
  in_progress: "In progress",
  completed: "Completed",
  blocked: "Blocked",
  cancelled: "Cancelled",
};

/** @type {[string, number][]} */
const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
];

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/**
 * @param {number} value
 * @param {string} noun
 */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {Session} session */
export function titleOf({ id, name, parent }) {
  return name ?? `${parent ? "Sub-agent" : "Session"} ${id.replace("pt_", "").slice(0, 6)}`;
}

/** @param {Summary} summary */
export function progressText(summary) {
  if (summary.total === 0) return "No plan yet";
  const others = /** @type {const} */ (["in_progress", "blocked", "cancelled"])
    .filter((status) => summary[status] > 0)
    .map((status) => `${summary[status]} ${STATUS_NAMES[status].toLowerCase()}`);
  return [`${summary.completed} of ${summary.total} completed`, ...others].join(", ");
}

/**
 * How long ago `at` was; `refreshTimes` keeps it true.
 * @param {string} at
 */
export function time(at) {
  return h("time", { datetime: at, title: new Date(at).toLocaleString() }, ago(at));
}

export function refreshTimes() {
  for (const element of document.querySelectorAll("time")) setText(element, ago(element.dateTime));
}

/** @param {string} at */
function ago(at) {
  const elapsed = Date.now() - Date.parse(at);
  const unit = UNITS.find(([, length]) => elapsed >= length);
  return unit ? `${Math.floor(elapsed / unit[1])} ${unit[0]} ago` : "just now";
}
