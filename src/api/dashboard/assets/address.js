// What the address holds: the session to show and, for a moment, the token.

const TOKEN_KEY = "plantail-token";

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

/** @param {string | null} token */
export function keepToken(token) {
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  else sessionStorage.removeItem(TOKEN_KEY);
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
