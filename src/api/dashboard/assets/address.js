// What the address holds: the session to show and, for a moment, the token.

const TOKEN_KEY = "plantail-token";
const VISIT_KEY = "plantail-visit";
export const FILTER_KEY = "plantail-filter";

/** Returns the token in use, after moving one in the address to this tab's storage. */
export function takeToken() {
  // A token may hold a plus sign, which is not a space here.
  const fields = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const token = fields.get("token");
  if (token !== null) {
    const session = fields.get("session");
    history.replaceState(null, "", session ? linkTo(session) : location.pathname);
    keepToken(token);
  }
  return sessionStorage.getItem(TOKEN_KEY);
}

/**
 * A visit lasts from signing in with a token until signing out, or in with another.
 * @param {string | null} token
 */
export function keepToken(token) {
  if (token === sessionStorage.getItem(TOKEN_KEY)) return;
  for (const key of [TOKEN_KEY, VISIT_KEY, FILTER_KEY]) sessionStorage.removeItem(key);
  if (!token) return;
  sessionStorage.setItem(TOKEN_KEY, token);
  sessionStorage.setItem(VISIT_KEY, String(Math.random()));
}

/** Makes this entry of the tab's history the current visit's. */
export function claimAddress() {
  history.replaceState({ visit: sessionStorage.getItem(VISIT_KEY) }, "");
}

/** A page cannot delete its history, so an entry of an ended visit is wiped when it is shown. */
export function wipeAddressOfEndedVisit() {
  const visit = history.state?.visit;
  if (visit && visit !== sessionStorage.getItem(VISIT_KEY)) history.replaceState(null, "", location.pathname);
}

/** An id or a name. */
export function linkedSession() {
  return new URLSearchParams(location.hash.slice(1)).get("session") || null;
}

/** @param {string} session */
export function linkTo(session) {
  return `#session=${encodeURIComponent(session)}`;
}

/** Where agents reach this plantail, with any prefix that a proxy in front of it adds. */
export function proxyUrl() {
  return new URL("..", location.href).href.replace(/\/$/, "");
}
