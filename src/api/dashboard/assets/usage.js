// Tokens over a period, for all that the token can see: the total, each day's, and a table by owner, model or day.

import { messageOf } from "./api.js";
import { chart } from "./chart.js";
import { openDialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { count, number } from "./format.js";
import { figure } from "./tokens.js";

/** @import { Store } from "./store.js" */
/** @import { Usage, UsageReport } from "./types.js" */

const GROUPINGS = { owner: "Owner", model: "Model", "owner-model": "Owner and model", day: "Day" };
const COLUMNS = ["Requests", "Prompt", "Cached", "Completion", "Added"];
const PERIODS = [
  ["30", "Last 30 days"],
  ["7", "Last 7 days"],
  ["1", "Today"],
  ["", "These dates"],
];

/** @param {Store} store */
export function showUsage({ api, owners }) {
  /** @type {(label: string, options: string[][]) => HTMLSelectElement} */
  const menu = (label, options) =>
    h("select", { "aria-label": label }, ...options.map(([value, name]) => h("option", { value }, name)));
  const groupings = Object.entries(GROUPINGS).map(([value, name]) => [value, `By ${name.toLowerCase()}`]);
  const [by, days] = [menu("Group", groupings), menu("Period", PERIODS)];
  const whose = menu("Whose", [["", "Everyone"], ...owners.map(({ tenant, name }) => [tenant, name])]);
  const [from, to] = ["From", "To"].map((label) => h("input", { type: "date", "aria-label": label }));
  const result = h("div", {}, h("p", { class: "muted" }, "Loading…"));
  const error = h("p", { class: "error", role: "alert" });

  let latest = 0;
  const load = async () => {
    const asked = ++latest;
    const dates = days.value ? { from: "", to: "" } : { from: from.value, to: to.value };
    const query = { ...dates, days: days.value, tenant: whose.value };
    try {
      if (dates.to && dates.from > dates.to) throw new Error("The first day is after the last.");
      const [report, daily] = await Promise.all([by.value, "day"].map((by) => api.usage({ ...query, by })));
      if (asked !== latest) return;
      if (days.value) [from.value, to.value] = [report.from, report.to];
      fill(error);
      fill(result, ...describe(report, daily));
    } catch (failure) {
      if (asked !== latest) return;
      fill(error, messageOf(failure));
      fill(result);
    }
  };
  const range = h("span", { class: "range" }, from, "to", to);
  range.addEventListener("change", () => (days.value = ""));
  const choices = h("div", { class: "choices" }, by, owners.length > 1 && whose, days, range);
  choices.addEventListener("change", load);
  openDialog("Usage", [h("div", { class: "usage" }, choices, error, result)]);
  load();
}

/**
 * @param {UsageReport} report
 * @param {UsageReport} daily
 */
function describe({ by, from, to, usage, total }, daily) {
  const period = from === to ? `on ${to} (UTC)` : `from ${from} to ${to} (UTC)`;
  if (usage.length === 0) return [h("p", { class: "muted", role: "status" }, `No usage ${period}.`)];
  const nameOf = (/** @type {UsageReport["usage"][0]} */ { owner, model, day }) =>
    [owner, model === null ? "Not known" : model, day].filter(Boolean).join(" · ");
  const headings = [GROUPINGS[by], ...COLUMNS].map((name) => h("th", { scope: "col" }, name));
  const table = h(
    "table",
    {},
    h("thead", {}, h("tr", {}, ...headings)),
    h("tbody", {}, ...usage.map((part) => row(nameOf(part), part))),
    h("tfoot", {}, row("Total", total)),
  );
  const totals = h(
    "dl",
    {},
    figure("Tokens in all", total.prompt_tokens + total.completion_tokens, count(total.turns, "request")),
    figure("Added by plantail", total.recited_tokens + total.tool_tokens, "recitations and its tool"),
  );
  const estimates = total.estimated_tokens
    ? ` Of all these, ${number(total.estimated_tokens)} (~) are estimated.`
    : "";
  return [
    h("div", { class: "tokens", role: "status" }, totals),
    from !== to && chart(daily),
    h("div", { class: "rows", tabindex: "0", role: "group", "aria-label": "Tokens" }, table),
    h("p", { class: "muted" }, `Tokens ${period}.${estimates}`),
  ];
}

/**
 * @param {string} name
 * @param {Usage} usage
 */
function row(name, usage) {
  const about = usage.estimated_tokens ? "~" : "";
  const cells = [
    number(usage.turns),
    about + number(usage.prompt_tokens),
    number(usage.cached_tokens),
    about + number(usage.completion_tokens),
    number(usage.recited_tokens + usage.tool_tokens),
  ].map((cell, at) => h("td", { "data-column": COLUMNS[at] }, cell));
  return h("tr", {}, h("th", { scope: "row", class: "text" }, name), ...cells);
}
