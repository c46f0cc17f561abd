// A person's changes to a plan. Each is a function of the plan rather than a copy of it, so that one
// that loses a race with the agent can be made again on top of the agent's write.

import { statusOf } from "./api.js";

/** @import { Store } from "./store.js" */
/** @import { Item } from "./types.js" */
/** @typedef {(todos: Item[]) => Item[]} Edit */

const ATTEMPTS = 5;

/** The page gives a new item its id, by which a retry knows it if the first try was stored after all. */
export const newId = () => `u${Math.random().toString(36).slice(2, 8)}`;

/** @type {(item: Item) => Edit} */
export const add = (item) => (todos) => {
  const at = todos.findIndex(({ id }) => id === item.id);
  return at < 0 ? [...todos, item] : todos.with(at, { ...todos[at], content: item.content, note: item.note });
};

/** @type {(item: Item, fields: Partial<Item>) => Edit} */
export const change = (item, fields) => (todos) => {
  const at = locate(todos, item);
  return todos.with(at, { ...todos[at], ...fields });
};

/** @type {(item: Item) => Edit} */
export const remove = (item) => (todos) => todos.toSpliced(locate(todos, item), 1);

/** @type {(item: Item, step: number) => Edit} */
export const move = (item, step) => (todos) => {
  const at = locate(todos, item);
  return todos[at + step] ? todos.with(at, todos[at + step]).with(at + step, todos[at]) : todos;
};

/**
 * Models renumber their lists, so an id alone may now be that of an item the person has never seen.
 * @param {Item[]} todos
 * @param {Item} item
 */
function locate(todos, { id, content }) {
  const exact = todos.findIndex((item) => item.id === id && item.content === content);
  const at = exact >= 0 ? exact : todos.findIndex((item) => item.content === content);
  if (at < 0) throw new Error("The item changed just then. Check it and try again.");
  return at;
}

/**
 * Returns a function that saves edits to a session, one at a time and in order.
 * @param {Store} store
 * @param {string} id
 * @returns {(edit: Edit) => Promise<void>}
 */
export function saver(store, id) {
  let queue = Promise.resolve();
  return (edit) => {
    const saved = queue.then(() => save(store, id, edit));
    queue = saved.catch(() => {});
    return saved;
  };
}

/**
 * @param {Store} store
 * @param {string} id
 * @param {Edit} edit
 */
async function save(store, id, edit) {
  const read = () => store.take(store.api.session(id));
  let session = store.sessions.get(id) ?? (await read());
  for (let attempt = 1; ; attempt++) {
    const todos = edit(session.todos);
    if (todos === session.todos) return;
    try {
      await store.take(store.api.write(session, todos));
      return;
    } catch (error) {
      if (statusOf(error) !== 412) throw error;
      if (attempt === ATTEMPTS) throw new Error("The plan keeps changing. Try again.", { cause: error });
      session = await read();
    }
  }
}
