//! `--keeper proxy`: plantail asks the model aside, and keeps the plan itself.

mod failures;
mod plans;
mod requests;

use crate::support::*;

const KEEPER: &str = "keeper = \"proxy\"";
const STEPS: [&str; 3] = ["Build", "Test", "Ship"];
const TASK: &str = "Build it, test it and ship it";

/// The model's answer to the question of which steps a message asks for.
fn steps(steps: &[&str]) -> Reply {
    Reply::text(json!({"steps": steps}).to_string())
}

/// Its answer to the question of what a result has done.
fn verdict(step: &str, outcome: &str) -> Reply {
    Reply::text(json!({"step": step, "outcome": outcome}).to_string())
}

fn finished(step: &str) -> Reply {
    verdict(step, "finished")
}

async fn with_a_plan(mut agent: Agent) -> Agent {
    agent.say(TASK, [steps(&STEPS), work()]).await;
    agent
}

/// Takes the keeper's questions out of the agent's rounds. Only they lack its system prompt.
fn take_questions(agent: &mut Agent) -> Vec<Seen> {
    let system = agent.system.clone();
    agent.rounds.extract_if(.., |seen| !seen.json().to_string().contains(&system)).collect()
}

fn briefing(body: &str) -> String {
    format!("<plan-status>\n{body}\n</plan-status>")
}
