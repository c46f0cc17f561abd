// Reloading a panel's own data, which a busy session asks for faster than it can be fetched.

import { messageOf } from "./api.js";
import { setText } from "./dom.js";

const PAUSE_MS = 250;

/**
 * Returns a function that asks for `load` to run. Calls made while it runs become one more run.
 * @param {() => Promise<void>} load
 * @param {HTMLElement} errorLine
 */
export function refresher(load, errorLine) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      try {
        await load();
        setText(errorLine, "");
      } catch (error) {
        setText(errorLine, `Not up to date. ${messageOf(error)}`);
      }
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
    running = false;
  };
}
