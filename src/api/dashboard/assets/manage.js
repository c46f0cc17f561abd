// The dialogs that create, rename and delete a session.

import { linkTo } from "./address.js";
import { field, openDialog } from "./dialog.js";
import { announce, h } from "./dom.js";
import { count, titleOf } from "./format.js";
import { Preview, readItems, TYPING_HINT } from "./typed.js";

/** @import { Store } from "./store.js" */
/** @import { Session } from "./types.js" */

/** The value in the menu of owners for one that no header has named yet. */
const SOMEONE_NEW = "new";
/** In a URL, these would lead to another route. */
const NO_NAME = /^\.{0,2}$/;

/** @param {Store} store */
export function askToCreate(store) {
  const name = h("input", { required: "", autocomplete: "off", placeholder: "billing-export" });
  const owner = store.access.needs_tenant ? ownerFields(store) : null;
  const items = h("textarea", { rows: "6" });
  const preview = new Preview();
  items.addEventListener("input", () => preview.show(readItems(items.value)));
  const run = async () => {
    if (NO_NAME.test(name.value.trim())) throw new Error("The name needs more than spaces or dots.");
    const creating = store.api.create(name.value.trim(), owner?.tenant() ?? "", readItems(items.value));
    location.hash = linkTo((await store.take(creating)).id);
  };
  const fields = [
    field("Name", name, "An agent that starts under this name takes the plan over."),
    ...(owner?.fields ?? []),
    field("Items", items, TYPING_HINT),
    preview.element,
  ];
  openDialog("New plan", fields, { label: "Create", run });
}

/**
 * Those who have a key that works. An auth proxy's users are known only once they have a session.
 * @param {Store} store
 */
function ownerFields({ owners, access }) {
  const options = owners.filter(({ keys }) => keys !== 0).map(({ tenant, name }) => [tenant, name]);
  if (!access.is_gateway) options.push([SOMEONE_NEW, "Someone new…"]);
  const menu = h(
    "select",
    { required: "" },
    h("option", { value: "" }, "Choose…"),
    ...options.map(([value, name]) => h("option", { value }, name)),
  );
  const typed = h("input", { autocomplete: "off" });
  const typedField = field("New owner", typed, "Exactly as the auth proxy’s header gives it.");
  typedField.hidden = true;
  menu.addEventListener("change", () => {
    typed.required = menu.value === SOMEONE_NEW;
    typedField.hidden = !typed.required;
  });
  const hint = access.is_gateway ? "For someone else, first run plantail keys add." : "";
  return {
    fields: [field("Owner", menu, `Only their agents will get it. ${hint}`), typedField],
    tenant: () => (typed.required ? `header:${escaped(typed.value.trim())}` : menu.value),
  };
}

/**
 * As the server writes a header's bytes in the name of its tenant.
 * @param {string} text
 */
function escaped(text) {
  const escape = (/** @type {number} */ byte) =>
    byte < 0x7f ? String.fromCharCode(byte).replace(/['"\\]/, "\\$&") : `\\x${byte.toString(16)}`;
  return Array.from(new TextEncoder().encode(text), escape).join("");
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
