// Builds the page. A string always becomes a text node, so no data is ever read as markup.

/** @typedef {Node | string | null | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== null && child !== false));
}

/**
 * @param {Record<string, string>} attributes
 * @param {() => unknown} onClick
 * @param {Child[]} children
 */
export function button(attributes, onClick, ...children) {
  const element = h("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", onClick);
  return element;
}

/**
 * A section named by its heading.
 * @param {string} title
 * @param {string} className
 * @param {Child[]} children
 */
export function section(title, className, ...children) {
  return h("section", { class: className, "aria-label": title }, h("h2", {}, title), ...children);
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Leaves equal text alone, which keeps a selection and spares screen readers.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @param {Node} node */
export function hasFocus(node) {
  return node.contains(document.activeElement);
}

/**
 * Makes `children` the content of `parent`. The child with the focus would lose it if it were moved,
 * so the others move around it.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next || (child.parentNode === parent && hasFocus(child))) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Says something to screen readers only.
 * @param {string} text
 */
export function announce(text) {
  byId("announcer").textContent = text;
}
