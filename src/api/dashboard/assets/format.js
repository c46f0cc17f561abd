// Words for numbers, times and sessions.

import { h, setText } from "./dom.js";

/** @import { Item, Owner, Session, Status, Summary } from "./types.js" */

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

/** A name that a client or `plantail run` made up has a run of hexadecimal digits, and tells a person little. */
const MADE_UP = /(^|[-_])[\da-f]{6,}($|[-_])|^ses_\w{20}/;

/**
 * What a person called it, or else what its plan is about.
 * @param {Session} session
 */
export function titleOf({ id, name, parent, title, has_own_title }) {
  const chosenName = has_own_title || MADE_UP.test(name ?? "") ? null : name;
  return chosenName ?? title ?? name ?? `${parent ? "Sub-agent" : "Session"} ${id.slice(0, 9)}`;
}

/** @param {string} project */
export const folderOf = (project) => project.split("/").at(-1) || project;

/** @param {Session} session */
export const isWaiting = ({ usage, status }) => usage.turns === 0 && status !== "finished";

const STALLS = {
  circles: "Its agent keeps getting the same results",
  turns: "No progress for many turns",
  time: "No progress for a long time",
};

/**
 * For the states that a person may have to act on, or need look at no more: the name, and why it is in it.
 * @param {Session} session
 * @param {Owner[]} owners
 * @returns {{name: string, reason: string}}
 */
export function stateOf(session, owners) {
  const { status, stalled_by, todos, tenant } = session;
  if (status === "finished") return { name: "Finished", reason: "" };
  const { name, keys, spent_keys } = owners.find((owner) => owner.tenant === tenant) ?? {};
  if (keys === 0) return { name: "Stopped", reason: `${name} has no valid key` };
  if (spent_keys) {
    // A session does not record which of its owner's keys it uses.
    const which = spent_keys === keys ? "Its key" : `One of ${name}’s keys`;
    const reason = `${which} has used today’s tokens, which renew at midnight UTC`;
    return { name: spent_keys === keys ? "Stopped" : "At a limit", reason };
  }
  if (stalled_by) return { name: "Stalled", reason: STALLS[stalled_by] };
  const blocked = todos.find((item) => item.status === "blocked");
  if (blocked)
    return { name: "Blocked", reason: [blocked.content, blocked.note].filter(Boolean).join(" — ") };
  return { name: isWaiting(session) ? "Waiting" : "", reason: "" };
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

/**
 * An agent's label and its client, or a person's name, as far as they are known.
 * @param {string | null} label
 * @param {string | null} name
 */
export function who(label, name) {
  return [label, name].filter(Boolean).join(", ");
}

/**
 * An item that cannot be edited.
 * @param {Item} item
 */
export function itemLine({ status, content, note }) {
  return h(
    "li",
    { "data-status": status },
    h("span", { class: "mark", role: "img", "aria-label": STATUS_NAMES[status] }),
    h("span", { class: "text" }, content, note ? h("span", { class: "note text" }, note) : null),
  );
}
