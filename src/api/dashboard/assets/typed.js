// Items that a person types or pastes, and a preview of them. Every line is kept, and only a mark at its start is read.

import { fill, h } from "./dom.js";
import { newId } from "./edits.js";
import { count, itemLine } from "./format.js";

/** @import { Item, Status } from "./types.js" */

const BULLET = /^(?:[-*+•]|\d{1,3}[.)])\s+(?=\S)/;
const BOX = /^(?:[-*+•]\s*|\d{1,3}[.)]\s*)?\[([ xX✓/>~!]?)\]\s+(?=\S)/;
const HEADING = /^(#{1,6})\s+(\S.*)/;
const QUOTE = /^>\s+(\S.*)/;
/** @type {Record<string, Status | undefined>} */
const MARKS = {
  x: "completed",
  X: "completed",
  "✓": "completed",
  "/": "in_progress",
  ">": "in_progress",
  "~": "in_progress",
  "!": "blocked",
};
/** The preview is drawn on every keystroke. */
const MAX_SHOWN = 500;

export const TYPING_HINT =
  "One to a line. Indent a step; “[x]” ticks, “# Title” begins a section, and “> text” is a note.";

/**
 * `# API\n[x] Fix login\n  #412 first` gives a ticked item in the section API, with the step "#412 first".
 * @param {string} text
 */
export function readItems(text) {
  const lines = text.split(/\r\n?|\n/).filter((line) => line.trim());
  const levels = headingLevels(lines);
  /** @type {Item[]} */
  const items = [];
  /** @type {string[]} The headings in force, by level. */
  const titles = [];
  /** @type {{item: Item, indent: number}[]} The last item and its parents. */
  let open = [];
  for (const [at, line] of lines.entries()) {
    const words = line.trim();
    const above = open.at(-1)?.item;
    const note = QUOTE.exec(words)?.[1];
    if (levels[at]) {
      titles.length = levels[at];
      titles.push(words.slice(levels[at]).trim());
      open = [];
    } else if (note && above) {
      above.note = above.note ? `${above.note}\n${note}` : note;
    } else {
      const indent = line.replaceAll("\t", "    ").search(/\S/);
      open = open.filter((parent) => parent.indent < indent);
      const box = BOX.exec(words);
      const item = {
        id: newId(),
        content: words.replace(box ? BOX : BULLET, ""),
        status: MARKS[box?.[1] ?? ""] ?? "pending",
        section: titles.filter(Boolean).join(" / ") || undefined,
        parent: open.at(-1)?.item.id,
      };
      items.push(item);
      open.push({ item, indent });
    }
  }
  return items;
}

/**
 * Each line's level as a heading, or 0. One with nothing under it would be lost as a section, so it is an item.
 * @param {string[]} lines
 */
function headingLevels(lines) {
  const levels = lines.map((line) => HEADING.exec(line)?.[1].length ?? 0);
  for (let at = levels.length - 1; at >= 0; at--) {
    const next = levels[at + 1];
    if (next === undefined || (next > 0 && next <= levels[at])) levels[at] = 0;
  }
  return levels;
}

export class Preview {
  element = h("div", { class: "preview card typed", role: "group", "aria-label": "Preview", tabindex: "0" });

  constructor() {
    this.show([]);
  }

  /** @param {Item[]} items */
  show(items) {
    /** @type {Map<string | undefined, number>} */
    const depths = new Map();
    const lines = items.slice(0, MAX_SHOWN).flatMap((item, at) => {
      const depth = (depths.get(item.parent) ?? -1) + 1;
      depths.set(item.id, depth);
      const line = itemLine(item);
      line.style.setProperty("--depth", String(depth));
      const begun = item.section !== items[at - 1]?.section && item.section;
      return begun ? [h("li", {}, h("strong", { class: "text" }, begun)), line] : [line];
    });
    const rest = items.length > MAX_SHOWN ? `. The first ${MAX_SHOWN}:` : ":";
    const total = h("p", { class: "muted" }, `This makes ${count(items.length, "item")}${rest}`);
    this.element.hidden = items.length === 0;
    fill(this.element, total, h("ol", {}, ...lines));
  }
}
