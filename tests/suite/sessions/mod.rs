//! Which session a request is in, and which plan it gets there.

mod branches;
pub mod client_tools;
mod hand_over;
mod many_authors;
mod mirroring;
mod names;
mod rewritten;
mod shared;
mod side_requests;
mod simulation;
mod strangers;
mod sub_agents;
mod summaries;
mod todo_shapes;
mod without_ids;

use crate::support::*;

pub const SUMMARY: &str = "<analysis>\nThese notes to myself are stripped by the client.\n</analysis>\n<summary>\n\
    The user wants the billing service moved to integer cents.\n\
    The invoices module has been read, and it rounds twice.\n\
    Nothing has been committed to the repository so far.\n</summary>";
/// In the built-in profiles, so a request that ends with it is a summariser's.
const SUMMARISE: &str = "CRITICAL: Respond with TEXT ONLY. Summarise the conversation.";

/// What clients keep of [`SUMMARY`]: no analysis, no tags, and their own prefixes.
fn as_kept(summary: &str) -> String {
    let lines =
        summary.rsplit("</analysis>").next().unwrap().lines().filter(|line| !line.starts_with('<'));
    lines.fold("This is where we were:".into(), |text, line| format!("{text}\n> {line}"))
}

/// Another client of the same tenant, with no tools, whose one message is `text`.
async fn ask_aside(agent: &Agent, text: &str, reply: &str) -> Agent {
    let mut side = agent.afresh(agent.api);
    side.tools.clear();
    side.say(text, [Reply::text(reply)]).await;
    side
}

/// Has the conversation summarised in place, as Claude Code does, and keeps only the summary.
pub async fn compact(agent: &mut Agent, summary: &str) {
    agent.clone().say(SUMMARISE, [Reply::text(summary)]).await;
    restart_from(agent, summary);
}

fn restart_from(agent: &mut Agent, summary: &str) {
    agent.waiting.clear();
    agent.rounds.clear();
    agent.history = vec![agent.api.user(&as_kept(summary))];
}

async fn recognised_by(agent: &Agent) -> String {
    string(&agent.stored().await["last_turn"]["recognised_by"]).to_owned()
}

/// Changes the id of the call that waits, as a client may before it answers.
fn rewrite_id(agent: &mut Agent, rewrite: fn(&str) -> String) {
    for call in &mut agent.waiting {
        let new = rewrite(&call.id);
        agent.history =
            serde_json::from_str(&json!(agent.history).to_string().replace(&call.id, &new))
                .unwrap();
        call.id = new;
    }
}
