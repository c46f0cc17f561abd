// Many plans, as a team would have after some weeks.

import { API_KEY, items } from "./agent.js";

const PROJECTS = ["billing", "website", "mobile-app", "data-pipeline", "infra"];
const VERBS = ["Fix", "Speed up", "Document", "Migrate", "Add tests for", "Simplify", "Audit"];
const THINGS = [
  "the login form",
  "invoice rounding",
  "the image cache",
  "nightly backups",
  "rate limits",
  "the search index",
];
const STEPS = ["Reproduce it locally", "Write the change", "Run the integration suite", "Ask for a review"];
const MARKS = ["x>   ", "xxxxx", "xxx> ", "xxxxx", "xx!  ", "xxxxx", "xxxx>"];

/** The oldest is the only one that speaks of an export. `tokens` take turns as their owners. */
export async function writeCrowd(plantail, count, tokens = [API_KEY]) {
  for (let n = 0; n < count; n++) {
    const first = n ? `${VERBS[n % VERBS.length]} ${THINGS[n % THINGS.length]}` : "Export invoices as CSV";
    const lines = [first, ...STEPS].map((step, at) => `[${MARKS[n % MARKS.length][at]}] ${step}`);
    await plantail.api("PUT", `sessions/run-${(0xa00000 + n).toString(16)}`, {
      body: { todos: items(...lines) },
      token: tokens[n % tokens.length],
      headers: { "x-plantail-project": `/home/dev/${PROJECTS[n % PROJECTS.length]}` },
    });
  }
}
