//! What `run` says when the command has ended: that it never came through us, or how its plan stands.

use std::{ffi::OsString, path::Path};

use super::agents::Agent;
use crate::{
    api::SessionView,
    cli::terminal::{inert, shortened},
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

/// `project` is the one that `--continue` would look in, and `file` that of `--sync`.
pub(super) fn progress(
    session: &SessionView,
    project: &str,
    file: Option<&Path>,
    command: &[OsString],
) -> String {
    let summary = session.summary;
    let done = format!("{} of {} done", summary.completed, summary.total);
    let name = inert(&shell_words::quote(session.name.as_ref().unwrap_or(&session.id)));
    let Some(next) = session.todos.current_item() else {
        return format!("{done}, and nothing is open. See it with: plantail show {name}");
    };
    let flag = if let Some(file) = file {
        format!("--sync {}", inert(&shell_words::quote(&file.to_string_lossy())))
    } else if session.project.as_deref() == Some(project) {
        "--continue".into()
    } else {
        format!("--session {name}")
    };
    format!(
        "{done}; next: {}. Go on with: plantail run {flag} -- {}",
        shortened(&next.content, 50),
        program_of(command)
    )
}

fn program_of(command: &[OsString]) -> String {
    let name =
        command.first().and_then(|program| Path::new(program).file_name()).unwrap_or_default();
    inert(&shell_words::quote(&name.to_string_lossy()))
}
