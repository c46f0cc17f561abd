//! Random conversations with random cuts, under an upstream as strict as the real ones.
//!
//! No request is refused, each has every call so far once and in order, and between cuts each extends the last.

use proptest::{collection::vec, option, prelude::*};

use super::*;
use crate::turn::story::samples;

#[derive(Clone, Debug)]
struct Step {
    /// The client first cuts to so many exchanges at each end, and may drop the task too.
    cut: Option<(usize, usize, bool)>,
    calls: usize,
    reasons: bool,
    speaks: bool,
    /// The model writes its plan: in a hidden round, before its calls or after them.
    writes: Option<usize>,
}

fn step() -> impl Strategy<Value = Step> {
    let cut = option::weighted(0.4, (0..3usize, 1..5usize, prop::bool::weighted(0.2)));
    (cut, 0..4usize, any::<bool>(), any::<bool>(), option::weighted(0.3, 0..3usize)).prop_map(
        |(cut, calls, reasons, speaks, writes)| Step { cut, calls, reasons, speaks, writes },
    )
}

impl Step {
    fn rounds(&self, number: usize, fixed_ids: bool, jobs: &mut Vec<String>) -> Vec<Reply> {
        let item = format!("Step {number}");
        let mut reply = Reply::empty();
        if self.reasons {
            reply = reply.and_reasoning(format!("Thought {number}"));
        }
        if self.speaks || self.calls == 0 {
            reply = reply.and_text(format!("Words {number}"));
        }
        if self.writes == Some(1) && self.calls > 0 {
            reply = reply.and_plan(&[&item]);
        }
        for call in 0..self.calls {
            jobs.push(format!("job {number}.{call}"));
            reply = reply.and_call("shell", json!({"command": jobs.last()}));
            if fixed_ids {
                reply = reply.call_id(format!("call_{call}"));
            }
        }
        if self.writes == Some(2) && self.calls > 0 {
            reply = reply.and_plan(&[&item]);
        }
        let hidden = (self.writes == Some(0)).then(|| plan(&[&item]));
        hidden.into_iter().chain([reply]).collect()
    }
}

/// Claude refuses thinking whose context has changed, so a client that cuts has to drop that too.
fn drop_thinking(client: &mut Trimmer) {
    let contents = client
        .exchanges
        .iter_mut()
        .flatten()
        .filter_map(|it| it.get_mut("content")?.as_array_mut());
    contents.for_each(|blocks| blocks.retain(|block| block["type"] != "thinking"));
}

fn is_users(message: &Value) -> bool {
    message["role"] == "user"
}

fn ends_in_result(exchange: &[Value]) -> bool {
    exchange[exchange.len() - 1].to_string().contains("\"ok\"")
}

async fn play(agent: Agent, story: &[Step], fixed_ids: bool) -> usize {
    let has_ids = !fixed_ids && APIS_WITH_IDS.contains(&agent.api);
    let (mut client, mut jobs, mut cuts) = (Trimmer::new(agent), Vec::new(), 0);
    for (number, step) in story.iter().enumerate() {
        let is_fair = |&(head, tail, drops_task): &(usize, usize, bool)| {
            let kept = &client.exchanges;
            if head + tail >= kept.len() {
                return false;
            }
            let called = |back: usize| story[number - back].calls > 0;
            // Without a random id, a conversation is known by its task and its end, or by its last three exchanges.
            let has_task_and_end = head == 0
                && tail == 1
                && !drops_task
                && !client.task.is_empty()
                && called(1)
                && called(2)
                && !is_users(&kept[0][0]);
            let is_known =
                (has_ids && called(1)) || has_task_and_end || (tail >= 3 && (1..=3).any(called));
            let joins_replies = head > 0
                && !ends_in_result(&kept[head - 1])
                && !is_users(&kept[kept.len() - tail][0]);
            is_known && !joins_replies
        };
        let cut = step.cut.filter(is_fair);
        if let Some((head, tail, drops_task)) = cut {
            client.cut(head, tail);
            if drops_task {
                client.task.clear();
            }
            drop_thinking(&mut client);
            cuts += 1;
        }
        let (earlier, first) = (jobs.clone(), client.agent.rounds.len());
        client.turn(step.rounds(number, fixed_ids, &mut jobs)).await;

        assert_eq!(client.agent.rig.upstream.refusals(), [""; 0], "turn {number}: {step:?}");
        assert_eq!(client.jobs(), earlier, "turn {number}: {step:?}");
        let from = if cut.is_some() { first } else { first.saturating_sub(1) };
        client.agent.rounds[from..].windows(2).for_each(|pair| assert_extends(&pair[0], &pair[1]));
    }
    cuts
}

async fn any_cuts(api: Api) {
    let rig = Rig::configured("trail.budget = 4000").await;
    let mut cuts = 0;
    let stories = samples(vec(step(), 16), 8 * setting("PLANTAIL_TEST_SEEDS", 2) as usize);
    for (number, story) in stories.iter().enumerate() {
        cuts += play(rig.agent(api, number % 2 == 0), story, number % 4 == 3).await;
    }
    assert!(cuts >= stories.len(), "too few cuts: {cuts}");
}

#[tokio::test]
async fn any_cuts_on_chat() {
    any_cuts(Api::Chat).await;
}

#[tokio::test]
async fn any_cuts_on_responses() {
    any_cuts(Api::Responses).await;
}

#[tokio::test]
async fn any_cuts_on_messages() {
    any_cuts(Api::Messages).await;
}

#[tokio::test]
async fn any_cuts_on_gemini() {
    any_cuts(Api::Gemini).await;
}

#[tokio::test]
async fn any_cuts_on_ollama() {
    any_cuts(Api::Ollama).await;
}
