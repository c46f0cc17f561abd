// A person's changes to a plan. Each is a function of the plan rather than a copy of it, so that one
// that loses a race with the agent can be made again on top of the agent's write.

import { statusOf } from "./api.js";

/** @import { Store } from "./store.js" */
/** @import { Item, Session } from "./types.js" */
/** @typedef {(todos: Item[]) => Item[]} Edit */
/** @typedef {(session: Session) => Partial<Session>} Patch The parts of the plan to replace. */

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
  const { parent, section } = todos[at];
  const siblings = todos.filter((other) => other.parent === parent);
  const neighbour = siblings[siblings.indexOf(todos[at]) + step];
  if (!neighbour) return todos;
  // At the end of its section, an item crosses the heading first.
  if (neighbour.section !== section)
    return todos.with(at, { ...todos[at], section: neighbour.section ?? "" });
  // The server puts each item's steps after it again, as long as it comes before them.
  const [upper, lower] = step < 0 ? [neighbour, todos[at]] : [todos[at], neighbour];
  return todos.filter((other) => other !== lower).toSpliced(todos.indexOf(upper), 0, lower);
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
