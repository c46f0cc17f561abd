//! What `run` says when the command has ended: that it never came through us, or how its plan stands.

use std::{ffi::OsString, path::Path};

use super::agents::Agent;
use crate::{
    cli::terminal::{inert, shortened},
    plan::Status,
    store::Overview,
};

const SUGGESTED_ADDRESS: &str = "127.0.0.1:8787";

pub(super) fn not_connected(command: &[OsString]) -> String {
    let (program, base) = (program_of(command), format!("http://{SUGGESTED_ADDRESS}"));
    let line = Agent::of(command).map_or(format!("{base}/v1"), |agent| agent.line_to_paste(&base));
    let what = if Agent::of(command).is_some() { "this" } else { "this base URL" };
    format!(
        "no request came from {program}, so it kept no plan. If it did call a model, give it {what}:\n    {line}\n\
         and run it at that address: plantail run --listen {SUGGESTED_ADDRESS} --upstream PROVIDER_URL -- {program}"
    )
}

pub(super) fn no_plan(reason: Option<String>) -> String {
    match reason {
        Some(reason) => format!("no plan could be kept at {}", inert(&reason)),
        None => "connected, but the model wrote no plan".into(),
    }
}

pub(super) fn progress(overview: &Overview, command: &[OsString]) -> String {
    let (plan, session) = (overview.current(), &overview.session);
    let summary = plan.summary();
    let done = format!("{} of {} done", summary.completed, summary.total);
    let name = session.name.clone().unwrap_or(session.id.to_string());
    let name = inert(&shell_words::quote(&name));
    match plan.open_items().min_by_key(|item| item.status != Status::InProgress) {
        Some(next) => format!(
            "{done}; next: {}. Go on with: plantail run --session {name} -- {}",
            shortened(&next.content, 50),
            program_of(command)
        ),
        None => format!("{done}, and nothing is open. See it with: plantail show {name}"),
    }
}

fn program_of(command: &[OsString]) -> String {
    let name = command.first().and_then(|program| Path::new(program).file_name()).unwrap_or_default();
    inert(&shell_words::quote(&name.to_string_lossy()))
}
