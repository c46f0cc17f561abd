//! The demo's model. It has no memory: all it knows of its progress is the checklist that ends its context.

use serde_json::json;

use crate::{
    mock::{Reply, Seen},
    plan::tool,
};

pub(super) const TASK: &str = "Move the billing service from floats to integer cents.";
pub(super) const SUMMARISE: &str = "Summarise this conversation.";
const SUMMARY: &str = "We are converting the billing service's amounts to cents.\nSome files have been read and changed so far.";
const SUB_TASK: &str = "Check the invoice templates for amounts that are still formatted as floats.";

/// An item, and the call that does it.
type Step = (&'static str, &'static str, &'static str);

const STEPS: [Step; 5] = [
    ("Find every amount stored as a float", "shell", "rg f64 billing/"),
    ("Add a Cents type", "shell", "git apply cents.patch"),
    ("Migrate the invoices table", "shell", "psql -f migrate.sql"),
    ("Review the invoice templates", "delegate", SUB_TASK),
    ("Run the test suite", "shell", "cargo test"),
];
const SUB_STEPS: [Step; 3] = [
    ("List the templates", "shell", "ls templates/"),
    ("Search them for float formats", "shell", "rg %.2f templates/"),
    ("Fix what turns up", "shell", "git apply templates.patch"),
];

pub(super) fn reply(seen: &Seen) -> Reply {
    let (opening, ending) =
        (seen.context().first().map(|first| first.text.clone()).unwrap_or_default(), seen.last_text());
    if opening.starts_with(SUMMARISE) {
        return Reply::text(SUMMARY);
    }
    let steps = if opening.starts_with(SUB_TASK) { &SUB_STEPS[..] } else { &STEPS };
    let next = match steps.iter().position(|(item, ..)| ending.contains(&format!("▶ {item}"))) {
        Some(current) => current + 1,
        None if seen.context().len() == 1 && !opening.starts_with(SUMMARY) => 0,
        None => return Reply::text("Nothing is left open, so the work is done."),
    };
    let status = |at: usize| ["completed", "in_progress", "pending"][(at.cmp(&next) as isize + 1) as usize];
    let todos: Vec<_> = steps
        .iter()
        .enumerate()
        .map(|(at, (item, ..))| json!({"content": item, "status": status(at)}))
        .collect();
    match steps.get(next) {
        Some((item, name, input)) => Reply::text(format!("Next: {item}."))
            .and_call(tool::NAME, json!({"todos": todos}))
            .and_call(*name, json!({"input": input})),
        None => Reply::call(tool::NAME, json!({"todos": todos})),
    }
}
