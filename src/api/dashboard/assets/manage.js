// The dialogs that create, rename and delete a session.

import { linkTo } from "./address.js";
import { field, openDialog } from "./dialog.js";
import { announce, h } from "./dom.js";
import { count, titleOf } from "./format.js";

/** @import { Store } from "./store.js" */
/** @import { Session } from "./types.js" */

/** A line that todo.md would read as an item, a heading or a note. */
const HAS_MARKUP = /^\s*([-*+]\s*)?\[.?\]|^\s*[#>]|^\s*$/;

/** @param {Store} store */
export function askToCreate(store) {
  const name = h("input", { required: "", autocomplete: "off", placeholder: "billing-export" });
  const owner = h("input", { required: "", autocomplete: "off" });
  const items = h("textarea", { rows: "6" });
  const run = async () => {
    const holder = owner.value.trim();
    const tenant = holder && !holder.includes(":") ? `key:${holder}` : holder;
    const session = await store.take(store.api.create(name.value.trim(), tenant, asChecklist(items.value)));
    location.hash = linkTo(session.id);
  };
  const fields = [
    field("Name", name, "An agent that starts under this name takes the plan over."),
    store.access.needs_tenant && field("Owner", owner, "The owner of the key that the agent will use."),
    field("Items", items, "One to a line, or a Markdown checklist."),
  ];
  openDialog("New plan", fields, { label: "Create", run });
}

/** @param {string} text */
function asChecklist(text) {
  const lines = text.split("\n");
  const isChecklist = lines.some((line) => /\[[ xX]\]/.test(line));
  const item = (/** @type {string} */ line) =>
    HAS_MARKUP.test(line) ? line : `- [ ] ${line.replace(/^\s*([-*+]|\d+[.)])\s+/, "")}`;
  return isChecklist ? text : lines.map(item).join("\n");
}

/**
 * @param {Store} store
 * @param {Session} session
 */
export function askToRename(store, session) {
  const input = (/** @type {string | null} */ value) =>
    h("input", { value: value ?? "", autocomplete: "off" });
  const inputs = {
    title: input(session.has_own_title ? session.title : null),
    name: input(session.name),
    project: input(session.project),
  };
  const run = () => {
    const changed = Object.entries(inputs).filter(([, { value, defaultValue }]) => value !== defaultValue);
    const labels = Object.fromEntries(changed.map(([label, { value }]) => [label, value.trim()]));
    return store.take(store.api.relabel(session.id, labels));
  };
  const fields = [
    field("Title", inputs.title, "If empty, it goes by its name or its first item."),
    field("Name", inputs.name, "For commands, and for an agent that is to take it over."),
    field("Project", inputs.project, "A folder or a repository."),
  ];
  openDialog("Rename", fields, { label: "Save", run });
}

/**
 * @param {Store} store
 * @param {Session} session
 */
export function askToDelete(store, session) {
  const what = `“${titleOf(session)}” and its ${count(session.todos.length, "item")} will be deleted, with their history.`;
  const run = async () => {
    await store.api.delete(session.id);
    store.deleted(session.id);
    location.hash = "";
    announce("Deleted");
  };
  const warning = h("p", { class: "text" }, `${what} This cannot be undone.`);
  openDialog("Delete this session?", [warning], { label: "Delete session", run, destroys: true });
}
