//! What `run` says when the command has ended: that it never came through us, or how its plan stands.

use std::path::Path;

use super::advice::Invocation;
use crate::{
    api::SessionView,
    cli::terminal::{inert, shortened},
    plan::Status,
};

/// `is_explained` if an obstacle was told of at the start.
pub(super) fn not_connected(typed: &Invocation, is_explained: bool) -> String {
    let news = format!("no request came from {}, so it kept no plan", typed.program());
    if is_explained {
        return news;
    }
    format!("{news}. If it did call a model, put this {}", typed.by_hand())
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
    typed: &Invocation,
) -> String {
    let summary = session.summary;
    let done = format!("{} of {} done", summary.completed, summary.total);
    let name = session.name.as_ref().unwrap_or(&session.id);
    let Some(next) = session.todos.current_item() else {
        return format!(
            "{done}, and nothing is open. See it with: {}",
            typed.on_plan("show", name)
        );
    };
    let command = if let Some(file) = file {
        typed.going_on(&["--sync", &file.to_string_lossy()])
    } else if let Some(file) = typed.file_of_checks() {
        typed.going_on(&["--session", name, "--plan", file])
    } else if session.project.as_deref() == Some(project) {
        typed.going_on(&["--continue"])
    } else {
        typed.going_on(&["--session", name])
    };
    let item = shortened(&next.content, 50);
    if next.status != Status::Blocked {
        return format!("{done}; next: {item}. Go on with: {command}");
    }
    // Another run would find nothing to do. Between runs a file wins over the stored plan.
    let place = match file {
        Some(file) => format!("in {}", inert(&file.to_string_lossy())),
        None => format!("with `{}`", typed.on_plan("edit", name)),
    };
    format!("{done}; blocked: {item}. Set it to pending {place}, and then run: {command}")
}
