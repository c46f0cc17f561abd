// A person's changes to a plan. Each is a function of the plan rather than a copy of it, so that one
// that loses a race with the agent can be made again on top of the agent's write.

import { statusOf } from "./api.js";

/** @import { Store } from "./store.js" */
/** @import { Item, Parts, Session } from "./types.js" */
/** @typedef {(todos: Item[]) => Item[]} Edit */
/** @typedef {(session: Session) => Parts} Patch */

const ATTEMPTS = 5;

/** The page gives a new item its id, by which a retry knows it if the first try was stored after all. */
export const newId = () => `u${Math.random().toString(36).slice(2, 8)}`;

/**
 * Items with no section join the last one.
 * @type {(...items: Item[]) => Edit}
 */
export const add =
  (...items) =>
  (todos) => {
    const all = [...todos];
    for (const item of items) {
      const at = all.findIndex(({ id }) => id === item.id);
      if (at < 0) all.push({ ...item, section: item.section ?? all.at(-1)?.section });
      else all[at] = { ...all[at], content: item.content, note: item.note };
    }
    return all;
  };

/** @type {(item: Item, fields: Partial<Item>) => Edit} */
export const change = (item, fields) => (todos) => {
  const at = locate(todos, item);
  return todos.with(at, { ...todos[at], ...fields });
};

/** @type {(item: Item) => Edit} */
export const remove = (item) => (todos) => todos.toSpliced(locate(todos, item), 1);

/**
 * Models renumber their lists, so an id alone may now be that of an item the person has never seen.
 * @param {Item[]} todos
 * @param {Item} item
 */
export function locate(todos, { id, content }) {
  const exact = todos.findIndex((item) => item.id === id && item.content === content);
  const at = exact >= 0 ? exact : todos.findIndex((item) => item.content === content);
  if (at < 0) throw new Error("The item changed just then. Check it and try again.");
  return at;
}

/**
 * Returns a function that saves edits to a session, one at a time and in order.
 * @param {Store} store
 * @param {string} id
 * @returns {(patch: Patch) => Promise<void>}
 */
export function saver(store, id) {
  let queue = Promise.resolve();
  return (patch) => {
    const saved = queue.then(() => save(store, id, patch));
    queue = saved.catch(() => {});
    return saved;
  };
}

/**
 * @param {Store} store
 * @param {string} id
 * @param {Patch} patch
 */
async function save(store, id, patch) {
  const read = () => store.take(store.api.session(id));
  let session = store.sessions.get(id) ?? (await read());
  for (let attempt = 1; ; attempt++) {
    const parts = patch(session);
    if (parts.todos === session.todos) return;
    try {
      await store.write(session, parts);
      return;
    } catch (error) {
      if (statusOf(error) !== 412) throw error;
      if (attempt === ATTEMPTS) throw new Error("The plan keeps changing. Try again.", { cause: error });
      session = await read();
    }
  }
}
