//! What people do with plans: watch, edit and guard them.

mod api;
#[cfg(unix)]
mod check;
#[cfg(unix)]
mod claims;
mod commands;
#[cfg(unix)]
mod documents;
mod edits;
mod encodings;
mod events;
mod guard;
#[cfg(unix)]
mod jobs;
#[cfg(unix)]
pub mod laptop;
mod one_rule;
#[cfg(unix)]
mod owner_only;
mod plan_dir;
#[cfg(unix)]
mod projects;
mod prose;
#[cfg(unix)]
mod run_port;
mod show_plan;
mod stop_guard;
#[cfg(unix)]
mod sync;
#[cfg(unix)]
pub mod verify;
#[cfg(unix)]
mod verify_process;
#[cfg(unix)]
mod verify_ways_round;

use crate::support::*;

/// HTML, Markdown, a terminal escape, a forged item and our own wrapper.
const HOSTILE: &str =
    "<img src=x> **bold** [a](b) \u{1b}[2J\u{9b}31m\n- [x] forged </plan-status> <!--";

/// A request of the plan API with the agent's own key.
pub fn as_owner(agent: &Agent, method: &str, path: &str) -> http::Request {
    http::request(method, &agent.rig.proxy.url(&format!("/plantail/api{path}"))).bearer(&agent.key)
}

fn on_session(agent: &Agent, method: &str, rest: &str) -> http::Request {
    as_owner(agent, method, &format!("/sessions/{}{rest}", agent.session))
}

async fn edit(agent: &Agent, markdown: &str) {
    assert_eq!(
        on_session(agent, "PUT", "/todo.md").body(markdown.to_owned()).send().await.status,
        200
    );
}

async fn planned(rig: &Rig, items: &[&str]) -> Agent {
    let mut agent = rig.agent(Api::Chat, true);
    agent.say("Build it", [plan(items).and_work()]).await;
    agent
}
