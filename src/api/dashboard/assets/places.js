// The places that an item can be moved to, and the edit that takes it there with its steps.

import { locate } from "./edits.js";

/** @import { Edit } from "./edits.js" */
/** @import { Item } from "./types.js" */

/**
 * Named by a neighbour and not by a number, so that it means the same after the agent has written.
 * @typedef {{side: "before" | "after", anchor: Item}} Place
 */

/**
 * The places among an item's siblings, from the top, and which of them it is in. The end of one section and the
 * start of the next are two places.
 * @param {Item[]} todos
 * @param {Item} item One of `todos`.
 */
export function placesFor(todos, item) {
  const siblings = todos.filter(({ parent }) => parent === item.parent);
  /** @type {Place[]} */
  const places = [];
  let current = 0;
  for (const [at, anchor] of siblings.entries()) {
    if (at === 0 || anchor.section !== siblings[at - 1].section) places.push({ side: "before", anchor });
    if (anchor.id === item.id) current = places.length - 1;
    else places.push({ side: "after", anchor });
  }
  return { places, current };
}

/**
 * @param {Place} one
 * @param {Place | null | undefined} other
 */
export const isSamePlace = (one, other) => one.side === other?.side && one.anchor.id === other.anchor.id;

/**
 * An item and its steps, which follow it in the plan.
 * @param {Item[]} todos
 * @param {Item} item
 */
export function familyOf(todos, item) {
  const ids = new Set([item.id]);
  for (const { id, parent } of todos) if (parent && ids.has(parent)) ids.add(id);
  return todos.filter(({ id }) => ids.has(id));
}

/** @type {(item: Item, place: Place) => Edit} */
export const moveTo = (item, place) => (todos) => {
  const family = familyOf(todos, todos[locate(todos, item)]);
  const anchor = todos[locate(todos, place.anchor)];
  if (family.includes(anchor)) return todos;
  const others = todos.filter((other) => !family.includes(other));
  const at = others.indexOf(anchor) + (place.side === "after" ? familyOf(others, anchor).length : 0);
  return others.toSpliced(at, 0, ...family.map((moved) => ({ ...moved, section: anchor.section })));
};
