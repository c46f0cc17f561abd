// Moves by keyboard or by dragging. A move is shown at once, and saved as one revision when it is over.

import { announce } from "./dom.js";
import { drag } from "./drag.js";
import { familyOf, isSamePlace, moveTo, placesFor } from "./places.js";

/** @import { Checklist } from "./checklist.js" */
/** @import { Place } from "./places.js" */
/** @import { Row } from "./row.js" */
/** @import { Item } from "./types.js" */

/** @type {Record<string, number | undefined>} */
const STEPS = { ArrowUp: -1, ArrowDown: 1 };
/** A key that is pressed this soon after Alt was let go is part of the same move. */
const PAUSE_MS = 800;

export class Mover {
  /** @type {{item: Item, place: Place, isSent: boolean} | null} */
  #move = null;
  #timer = 0;
  #list;

  /** @param {Checklist} list */
  constructor(list) {
    this.#list = list;
  }

  get hasDraft() {
    return this.#move !== null;
  }

  /**
   * The items as they are to be shown.
   * @param {Item[]} todos
   */
  arranged(todos) {
    try {
      return this.#move ? moveTo(this.#move.item, this.#move.place)(todos) : todos;
    } catch {
      // The agent has changed one of the two items, which saving will say.
      return todos;
    }
  }

  /**
   * @param {Row} row
   * @param {KeyboardEvent} event
   */
  keyDown(row, event) {
    if (event.key === "Escape" && this.#move && !this.#move.isSent) {
      this.#move = null;
      this.#list.redraw();
      return announce("Not moved");
    }
    const step = STEPS[event.key];
    if (!step || !event.altKey) return;
    event.preventDefault();
    clearTimeout(this.#timer);
    const { places, current } = placesFor(this.#list.todos, row.item);
    const earlier = this.#move?.item.id === row.item.id ? this.#move?.place : null;
    const shown = places.findIndex((place) => isSamePlace(place, earlier));
    const wanted = (shown < 0 ? current : shown) + step * (event.shiftKey ? places.length : 1);
    this.#show(row, places[Math.max(0, Math.min(wanted, places.length - 1))]);
    row.element.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  keyUp(event) {
    clearTimeout(this.#timer);
    if (!event.altKey) this.#timer = setTimeout(() => this.save(), PAUSE_MS);
  }

  /**
   * @param {Row} row
   * @param {PointerEvent} start
   */
  async drag(row, start) {
    if (start.button !== 0) return;
    const list = this.#list;
    const targets = () =>
      placesFor(list.todos, row.item).places.map((place) => {
        const { side, anchor } = place;
        const last = familyOf(list.todos, anchor).at(-1) ?? anchor;
        return { place, y: side === "before" ? list.boundsOf(anchor).top : list.boundsOf(last).bottom };
      });
    const target = await drag(start, row.element, targets);
    if (!target) return;
    this.#show(row, target.place);
    await this.save();
  }

  /** Saves the move that is on show, if there is one. */
  async save() {
    const move = this.#move;
    if (!move || move.isSent) return;
    move.isSent = true;
    await this.#list.apply(moveTo(move.item, move.place), move.item);
    if (this.#move === move) this.#move = null;
    // After the frame that draws the saved plan.
    requestAnimationFrame(() => this.#list.redraw());
  }

  /**
   * @param {Row} row
   * @param {Place} place
   */
  #show(row, place) {
    if (this.#move?.item.id !== row.item.id) this.save();
    this.#move = { item: row.item, place, isSent: false };
    this.#list.redraw();
    this.#list.announcePlace(row);
  }
}
