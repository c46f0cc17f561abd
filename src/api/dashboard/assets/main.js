// Signs in and out, and says whether the page is live.

import { keepToken, takeToken, wipeAddressOfEndedVisit } from "./address.js";
import { Api } from "./api.js";
import { openDialog } from "./dialog.js";
import { byId, h, setText } from "./dom.js";
import { follow } from "./live.js";
import { Workspace } from "./workspace.js";

/** What an HTTP header can carry. */
const TOKEN_SHAPE = /^[ -~]+$/;
const OURS = /^pt[ak]_/;
const OUR_LENGTH = 52;

const tokenField = /** @type {HTMLInputElement} */ (byId("token"));
/** @type {{token: string, workspace: Workspace, stop: AbortController} | null} */
let signedIn = null;

byId("sign-out").addEventListener("click", askToSignOut);
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(tokenField.value.trim());
});
addEventListener("hashchange", route);
addEventListener("beforeunload", (event) => {
  if (signedIn?.workspace.hasDraft) event.preventDefault();
});
// The page puts the list back itself, once that is on show again.
history.scrollRestoration = "manual";
route();

function route() {
  const token = takeToken();
  wipeAddressOfEndedVisit();
  if (!token) signOut("");
  else if (token === signedIn?.token) signedIn.workspace.navigate();
  else signIn(token);
}

/** @param {string} token */
function signIn(token) {
  if (!TOKEN_SHAPE.test(token)) return signOut("A token has only ASCII letters, digits and punctuation.");
  reset(token);
  setConnection("connecting", "Connecting", "");
  const stop = new AbortController();
  const api = new Api(token, stop.signal, (reason) =>
    signOut(`plantail did not accept that token. ${explained(token, reason)}`),
  );
  const workspace = new Workspace(api, stop.signal);
  signedIn = { token, workspace, stop };
  follow(workspace.store, stop.signal, (trouble) => {
    if (trouble)
      setConnection("lost", "Not live", `${trouble} Trying again; what you see may be out of date.`);
    else setConnection("live", "Live", "");
  });
}

/**
 * The server takes any token for an agent's, and cannot tell one that is cut short from one that it never issued.
 * @param {string} token
 * @param {string} reason
 */
function explained(token, reason) {
  if (!OURS.test(token)) return `${reason} The admin token begins with pta_, and a gateway key with ptk_.`;
  if (token.length >= OUR_LENGTH) return reason;
  return `It is cut short: it has ${token.length} of its ${OUR_LENGTH} characters. Copy it again, whole.`;
}

function askToSignOut() {
  if (!signedIn?.workspace.hasDraft) return signOut("");
  const warning = h("p", {}, "You have an edit that is not saved, in this plan or in one that you left.");
  const run = async () => signOut("");
  openDialog("Sign out?", [warning], { label: "Discard and sign out", run, destroys: true });
}

/** @param {string} reason */
function signOut(reason) {
  reset(null);
  setConnection("", "", "");
  setText(byId("sign-in-error"), reason);
  tokenField.focus();
}

/** @param {string | null} token */
function reset(token) {
  signedIn?.stop.abort();
  signedIn = null;
  keepToken(token);
  wipeAddressOfEndedVisit();
  tokenField.value = "";
  document.title = "plantail";
  byId("sign-in").hidden = token !== null;
  byId("sign-out").hidden = token === null;
  // These wait for the first load, which says what they are to show.
  for (const id of ["connect", "usage", "welcome", "workspace"]) byId(id).hidden = true;
}

/**
 * @param {string} state
 * @param {string} label
 * @param {string} trouble
 */
function setConnection(state, label, trouble) {
  byId("connection").dataset.state = state;
  setText(byId("connection"), label);
  setText(byId("trouble"), trouble);
}
