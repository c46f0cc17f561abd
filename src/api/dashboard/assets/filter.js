// The search field and the menus above the list, and which sessions they let through.

import { FILTER_KEY } from "./address.js";
import { byId, h } from "./dom.js";
import { folderOf } from "./format.js";

/** @import { Filter, Owner, Session } from "./types.js" */

const TYPING_MS = 150;
/** As the server splits a search: the last term is the rest of the text. */
const MAX_TERMS = 4;
const START_OF_ID = /^pt_[\da-f]{4,24}$/i;
const ALL_PLANS = "active,blocked,stalled,finished";

/** What it holds lasts for the visit, in this tab's storage, since the address is kept in the browser's history. */
export class FilterForm {
  #form = /** @type {HTMLFormElement} */ (byId("filter"));
  #projects = /** @type {HTMLSelectElement} */ (this.#form.elements.namedItem("project"));
  #owners = /** @type {HTMLSelectElement} */ (this.#form.elements.namedItem("tenant"));

  /**
   * @param {() => void} onChange
   * @param {AbortSignal} signal
   */
  constructor(onChange, signal) {
    let timer = 0;
    const soon = () => {
      sessionStorage.setItem(FILTER_KEY, JSON.stringify([...new FormData(this.#form)]));
      clearTimeout(timer);
      timer = setTimeout(onChange, TYPING_MS);
    };
    this.#form.addEventListener("input", soon, { signal });
    this.#form.addEventListener("submit", (event) => event.preventDefault(), { signal });
    signal.addEventListener("abort", () => {
      clearTimeout(timer);
      this.#form.reset();
      this.#projects.length = this.#owners.length = 1;
      this.#owners.hidden = true;
    });
    for (const [name, value] of JSON.parse(sessionStorage.getItem(FILTER_KEY) ?? "[]")) {
      const control = /** @type {HTMLSelectElement} */ (this.#form.elements.namedItem(name));
      if (control === this.#projects) offer(control, [[value, value]]);
      if (control === this.#owners) offer(control, [[value, value.replace(/^\w+:/, "")]]);
      control.value = value;
    }
  }

  /** @returns {Filter} */
  get value() {
    const data = new FormData(this.#form);
    const [q, status, project, tenant] = ["q", "status", "project", "tenant"].map((name) =>
      String(data.get(name)).trim(),
    );
    // An id is of one session, which may have no plan.
    return { q, status: status === ALL_PLANS && START_OF_ID.test(q) ? "" : status, project, tenant };
  }

  /**
   * @param {string[]} projects
   * @param {Owner[]} owners
   */
  offer(projects, owners) {
    offer(
      this.#projects,
      projects.map(folderOf).map((folder) => [folder, folder]),
    );
    offer(
      this.#owners,
      owners.map(({ tenant, name }) => [tenant, name]),
    );
    this.#owners.hidden = owners.length < 2 && !this.#owners.value;
  }
}

/**
 * Adds to a menu the options that are new to it, in the order of their labels.
 * @param {HTMLSelectElement} menu
 * @param {string[][]} options Values and labels.
 */
function offer(menu, options) {
  const offered = new Set([...menu.options].map(({ value }) => value));
  for (const [value, label] of options) {
    if (offered.has(value)) continue;
    offered.add(value);
    let at = menu.length;
    while (at > 1 && menu.options[at - 1].text.localeCompare(label) > 0) at--;
    menu.add(h("option", { value }, label), at);
  }
}

/** @param {Filter} filter */
export const isOfAllPlans = ({ q, status, project, tenant }) =>
  status === ALL_PLANS && !q && !project && !tenant;

/**
 * The server's rule, for the sessions that events bring.
 * @param {Session} session
 * @param {Filter} filter
 */
export function fits(session, { q, status, project, tenant }) {
  if (tenant && session.tenant !== tenant) return false;
  if (status && !status.split(",").includes(session.status ?? "")) return false;
  if (project && folderOf(session.project ?? "") !== project) return false;
  if (!q) return true;
  const { name, title, brief, findings = [], sections = [] } = session;
  const labels = [name, title, session.project, brief, ...findings, ...sections.map((it) => it.title)];
  const text = folded([...labels, ...session.todos.map(({ content }) => content)].join(" "));
  const words = folded(q).split(/\s+/);
  return [...words.slice(0, MAX_TERMS - 1), words.slice(MAX_TERMS - 1).join(" ")].every(
    (term) => text.includes(term) || (START_OF_ID.test(term) && folded(session.id).startsWith(term)),
  );
}

/** @param {string} text */
const folded = (text) => text.replace(/\s/g, " ").toUpperCase();
