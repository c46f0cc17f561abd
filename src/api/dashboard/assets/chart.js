// Tokens over time, as bars. The table by day has the same figures, for those who cannot see it.

import { h } from "./dom.js";
import { count } from "./format.js";

/** @import { UsageReport } from "./types.js" */

const DAY_MS = 86_400_000;
/** A longer period has several days to a bar. */
const MAX_BARS = 62;

/** @param {UsageReport} report By day. */
export function chart({ from, to, usage }) {
  const offsetOf = (/** @type {string} */ day) => (Date.parse(day) - Date.parse(from)) / DAY_MS;
  const days = offsetOf(to) + 1;
  const daysToABar = Math.ceil(days / MAX_BARS);
  const sums = Array.from({ length: Math.ceil(days / daysToABar) }, () => 0);
  for (const { day = from, prompt_tokens, completion_tokens } of usage)
    sums[Math.floor(offsetOf(day) / daysToABar)] += prompt_tokens + completion_tokens;

  const most = Math.max(...sums);
  const bars = sums.map((sum, at) => {
    const day = new Date(Date.parse(from) + at * daysToABar * DAY_MS).toISOString().slice(0, 10);
    const bar = h("span", { title: `${daysToABar > 1 ? "From " : ""}${day}: ${count(sum, "token")}` });
    bar.style.height = sum ? `max(2px, ${(100 * sum) / most}%)` : "0";
    return bar;
  });
  const peak = `At most ${count(most, "token")} in ${daysToABar > 1 ? count(daysToABar, "day") : "a day"}`;
  return h(
    "div",
    { class: "chart", role: "img", "aria-label": `Tokens from ${from} to ${to}. ${peak}` },
    h("p", {}, peak),
    h("div", { class: "bars" }, ...bars),
    h("p", {}, h("span", {}, from), h("span", {}, to)),
  );
}
