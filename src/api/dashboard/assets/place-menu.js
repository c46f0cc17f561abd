// The editor's menu of places. Like its other fields, it changes nothing until the item is saved.

import { fill, h } from "./dom.js";
import { isSamePlace, placesFor } from "./places.js";

/** @import { Place } from "./places.js" */
/** @import { Item } from "./types.js" */

const MAX_LABEL_CHARS = 60;

export class PlaceMenu {
  element = h("select", { "aria-label": "Move" });
  /** @type {Place[]} */
  #places = [];
  #drawn = "";

  /** Null for the place that it is in. */
  get chosen() {
    return this.element.value ? this.#places[Number(this.element.value)] : null;
  }

  /**
   * @param {Item[]} todos
   * @param {Item} item
   */
  follow(todos, item) {
    const { places, current } = placesFor(todos, item);
    // Drawing it again would close it.
    const state = JSON.stringify([current, places.map((it) => [it.side, it.anchor.id, it.anchor.content])]);
    if (state === this.#drawn) return;
    this.#drawn = state;

    // Models renumber, so text beats an id. A place that has gone stays chosen, and saving says so.
    const chosen = this.chosen;
    const alike = places.filter(
      (it) => it.side === chosen?.side && it.anchor.content === chosen.anchor.content,
    );
    const kept = alike.find((place) => isSamePlace(place, chosen)) ?? alike.at(0) ?? chosen;
    this.#places = kept && !places.includes(kept) ? [...places, kept] : places;

    const last = places.length - 1;
    const others = [...new Set([0, last, ...this.#places.keys()])].filter((at) => at >= 0 && at !== current);
    const options = others.map((at) => {
      const label = at === 0 ? "To the top" : at === last ? "To the bottom" : describe(this.#places[at]);
      return h("option", { value: String(at) }, label);
    });
    fill(this.element, h("option", { value: "" }, "Keep its place"), ...options);
    this.element.value = others.map(String).find((at) => this.#places[Number(at)] === kept) ?? "";
    this.element.hidden = options.length === 0;
  }
}

/** @param {Place} place */
function describe({ side, anchor }) {
  const label = [...`${side === "after" ? "After" : "Before"} ${anchor.content}`];
  return label.slice(0, MAX_LABEL_CHARS).join("") + (label.length > MAX_LABEL_CHARS ? "…" : "");
}
