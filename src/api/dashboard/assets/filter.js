// The search field and the menus above the list, and which sessions they let through.

import { byId, h } from "./dom.js";
import { folderOf } from "./format.js";

/** @import { Filter, Session } from "./types.js" */

const TYPING_MS = 150;
/** As the server splits a search: the last term is the rest of the text. */
const MAX_TERMS = 4;

export class FilterForm {
  #form = /** @type {HTMLFormElement} */ (byId("filter"));
  #projects = /** @type {HTMLSelectElement} */ (this.#form.elements.namedItem("project"));

  /**
   * @param {() => void} onChange
   * @param {AbortSignal} signal
   */
  constructor(onChange, signal) {
    let timer = 0;
    const soon = () => {
      clearTimeout(timer);
      timer = setTimeout(onChange, TYPING_MS);
    };
    this.#form.addEventListener("input", soon, { signal });
    this.#form.addEventListener("submit", (event) => event.preventDefault(), { signal });
    signal.addEventListener("abort", () => {
      clearTimeout(timer);
      this.#form.reset();
      this.#projects.length = 1;
    });
  }

  /** @returns {Filter} */
  get value() {
    const data = new FormData(this.#form);
    const [q, status, project] = ["q", "status", "project"].map((name) => String(data.get(name)).trim());
    return { q, status, project };
  }

  /**
   * Adds to the menu any projects that are new to it.
   * @param {Iterable<Session>} sessions
   */
  offerProjectsOf(sessions) {
    const offered = new Set([...this.#projects.options].map(({ value }) => value));
    for (const { project } of sessions) {
      const folder = folderOf(project ?? "");
      if (offered.has(folder)) continue;
      offered.add(folder);
      const next = [...this.#projects.options].find(({ value }) => value.localeCompare(folder) > 0);
      this.#projects.add(h("option", { value: folder }, folder), next);
    }
  }
}

/**
 * The server's rule, for the sessions that events bring.
 * @param {Session} session
 * @param {Filter} filter
 */
export function fits(session, { q, status, project }) {
  if (status && !status.split(",").includes(session.status ?? "")) return false;
  if (project && folderOf(session.project ?? "") !== project) return false;
  if (!q) return true;
  const labels = [session.name, session.title, session.project];
  const text = folded([...labels, ...session.todos.map(({ content }) => content)].join(" "));
  const words = folded(q).split(/\s+/);
  return [...words.slice(0, MAX_TERMS - 1), words.slice(MAX_TERMS - 1).join(" ")].every((term) =>
    text.includes(term),
  );
}

/** @param {string} text */
const folded = (text) => text.replace(/\s/g, " ").toUpperCase();
