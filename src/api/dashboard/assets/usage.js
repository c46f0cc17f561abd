// Tokens by owner, model or day, for all that the token can see.

import { messageOf } from "./api.js";
import { openDialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { number } from "./format.js";

/** @import { Api } from "./api.js" */
/** @import { Usage, UsageReport } from "./types.js" */

const GROUPINGS = { owner: "Owner", model: "Model", day: "Day" };
const COLUMNS = ["Requests", "Prompt", "Cached", "Completion", "Added"];

/** @param {Api} api */
export function showUsage(api) {
  const groupings = Object.keys(GROUPINGS).map((value) => h("option", { value }, `By ${value}`));
  const by = h("select", { "aria-label": "Group" }, ...groupings);
  const periods = [30, 7, 1].map((n) => h("option", { value: `${n}` }, n === 1 ? "Today" : `Last ${n} days`));
  const days = h("select", { "aria-label": "Period" }, ...periods);
  const result = h("div", { "aria-live": "polite" }, h("p", { class: "muted" }, "Loading…"));

  let latest = 0;
  const load = async () => {
    const asked = ++latest;
    const shown = await api
      .usage(by.value, days.value)
      .then(describe, (error) => [h("p", { class: "error" }, messageOf(error))]);
    if (asked === latest) fill(result, ...shown);
  };
  const choices = h("div", { class: "choices" }, by, days);
  choices.addEventListener("change", load);
  openDialog("Usage", [h("div", { class: "usage" }, choices, result)]);
  load();
}

/** @param {UsageReport} report */
function describe({ by, from, to, usage, total }) {
  const period = from === to ? `on ${to} (UTC)` : `from ${from} to ${to} (UTC)`;
  if (usage.length === 0) return [h("p", { class: "muted" }, `No usage ${period}.`)];
  const headings = [GROUPINGS[by], ...COLUMNS].map((name) => h("th", { scope: "col" }, name));
  const table = h(
    "table",
    {},
    h("thead", {}, h("tr", {}, ...headings)),
    h("tbody", {}, ...usage.map((part) => row(part[by] ?? "Not known", part))),
    h("tfoot", {}, row("Total", total)),
  );
  const estimates = total.estimated_tokens
    ? ` Of all these, ${number(total.estimated_tokens)} (~) are estimated.`
    : "";
  return [
    h("div", { class: "rows", tabindex: "0", role: "group", "aria-label": "Tokens" }, table),
    h("p", { class: "muted" }, `Tokens ${period}. Added is plantail’s recitations and tool.${estimates}`),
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
  ];
  return h("tr", {}, h("th", { scope: "row" }, name), ...cells.map((cell) => h("td", {}, cell)));
}
