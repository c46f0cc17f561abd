// Dragging a row by its handle, with a mouse, a pen or a finger. A line shows where it would land.

import { h } from "./dom.js";

/** The page scrolls while the pointer is this near its top or its bottom. */
const EDGE_PX = 72;
const SCROLL_PX = 12;

/**
 * Follows the pointer until it is lifted. Gives the target that it was then nearest, or null if the drag was called off.
 * @template {{y: number}} Target
 * @param {PointerEvent} start
 * @param {HTMLElement} row
 * @param {() => Target[]} targets With their heights in the window. Asked each frame, since the plan may change.
 * @returns {Promise<Target | null>}
 */
export function drag(start, row, targets) {
  const line = h("div", { class: "drop-line", hidden: "" });
  const ended = new AbortController();
  const options = { signal: ended.signal };
  let y = start.clientY;
  const nearest = () =>
    targets()
      .sort((a, b) => Math.abs(a.y - y) - Math.abs(b.y - y))
      .at(0) ?? null;
  const draw = () => {
    if (ended.signal.aborted) return;
    requestAnimationFrame(draw);
    if (line.hidden) return;
    if (y < EDGE_PX || y > innerHeight - EDGE_PX) scrollBy(0, y < EDGE_PX ? -SCROLL_PX : SCROLL_PX);
    const { left, width } = row.getBoundingClientRect();
    Object.assign(line.style, { top: `${nearest()?.y}px`, left: `${left}px`, width: `${width}px` });
  };

  start.preventDefault();
  row.classList.add("dragged");
  document.body.append(line);
  draw();
  return new Promise((resolve) => {
    const end = (/** @type {Target | null} */ target) => {
      ended.abort();
      line.remove();
      row.classList.remove("dragged");
      resolve(target);
    };
    const follow = (/** @type {PointerEvent} */ event) => {
      y = event.clientY;
      line.hidden = false;
    };
    addEventListener("pointermove", follow, options);
    addEventListener("pointerup", () => end(line.hidden ? null : nearest()), options);
    addEventListener("pointercancel", () => end(null), options);
    addEventListener("keydown", ({ key }) => key === "Escape" && end(null), options);
  });
}
