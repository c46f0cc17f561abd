//! An upstream that cuts a context silently must not drop the task because of what we added.

use super::refusals::steps_down;
use crate::support::*;

const WINDOW: u64 = 4096;

fn tokens(bytes: usize) -> u64 {
    bytes as u64 / 4
}

/// It counts the prompt after cutting it, as Ollama does.
async fn cutting_at(window: u64) -> Rig {
    Rig::scripted(move |seen| work().usage(tokens(seen.body.len()).min(window), 10)).await
}

async fn begin(agent: &mut Agent) {
    let steps: Vec<_> =
        (0..8).map(|step| format!("Port module {step} to the new parser and test it")).collect();
    agent.say("Go", [plan(&steps.iter().map(String::as_str).collect::<Vec<_>>())]).await;
}

/// Takes turns until the client's own request has so many tokens, and gives the tokens of each round.
async fn grow_to(agent: &mut Agent, size: u64) -> Vec<u64> {
    grow_by(agent, 80, size).await
}

async fn grow_by(agent: &mut Agent, words: usize, size: u64) -> Vec<u64> {
    let start = agent.rounds.len();
    while tokens(agent.request().to_string().len()) < size {
        agent.push_results(&"word ".repeat(words));
        agent.turn([]).await;
    }
    agent.rounds[start..].iter().map(|round| tokens(round.body.len())).collect()
}

#[tokio::test]
async fn a_window_that_the_request_states_is_never_overfilled() {
    for mut agent in cutting_at(WINDOW).await.agents_on(Api::Ollama) {
        agent.set("options", json!({"num_ctx": WINDOW}));
        begin(&mut agent).await;
        let mut sizes = grow_to(&mut agent, 3000).await;
        assert_eq!(open_items(agent.last_round()).len(), 8, "the plan stays while it fits");

        sizes.extend(grow_to(&mut agent, WINDOW - 200).await);
        assert!(sizes.iter().all(|size| *size <= WINDOW), "{sizes:?}");
        assert_eq!(recitations(agent.last_round()), [""; 0]);

        grow_to(&mut agent, WINDOW + 300).await;
        assert_eq!(
            recitations(agent.last_round()).len(),
            1,
            "once the task is lost anyway, the plan is back"
        );
    }
}

#[tokio::test]
async fn a_hidden_round_that_would_overfill_it_gives_way_to_the_recitation() {
    let mut agent = cutting_at(WINDOW).await.agent(Api::Ollama, false);
    agent.set("options", json!({"num_ctx": WINDOW}));
    let long_write = plan(&["Parse"]).reasoning("Hmm. ".repeat(1500));
    agent.say(&"task ".repeat(1800), [long_write]).await;
    assert!(tokens(agent.last_round().body.len()) <= WINDOW);
    agent.assert_ends_with(&["Parse"]);
}

#[tokio::test]
async fn a_window_that_the_counts_reveal_is_overfilled_only_until_they_do() {
    for (window, words, most) in [(WINDOW, 80, 2), (WINDOW, 3, 2), (3500, 80, 3)] {
        let rig = cutting_at(window).await;
        for mut agent in [Api::Ollama, Api::Chat].map(|api| rig.agent(api, words > 3)) {
            begin(&mut agent).await;
            let sizes = grow_by(&mut agent, words, 1500 + 12 * words as u64).await;
            let overfilled = sizes.iter().filter(|size| **size > window).count();
            assert!((1..=most).contains(&overfilled), "{sizes:?}");
            assert!(open_items(agent.last_round())[0].starts_with("Port module 0"));
        }
    }
}

#[tokio::test]
async fn neither_a_sparse_result_nor_another_providers_counts_reveal_one() {
    let script = |seen: &Seen| {
        let request = String::from_utf8_lossy(&seen.body);
        let count = tokens(request.split_whitespace().map(|word| word.len() + 1).sum());
        work().usage(if count > 3000 { count * 9 / 10 } else { count }, 10)
    };
    let mut agent = Rig::scripted(script).await.agent(Api::Chat, false);
    begin(&mut agent).await;
    grow_to(&mut agent, 3000).await;
    agent.push_results(&format!("$ ls{}", " ".repeat(10_000)));
    agent.turn([]).await;
    grow_to(&mut agent, 7000).await;
    agent.assert_append_only();
}

#[tokio::test]
async fn counts_that_grow_or_that_cannot_be_true_reveal_none() {
    for window in [u64::MAX, 100] {
        let mut agent = cutting_at(window).await.agent(Api::Chat, false);
        begin(&mut agent).await;
        grow_to(&mut agent, 5000).await;
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_window_is_forgotten_when_a_larger_count_disproves_it() {
    let mut agent = cutting_at(u64::MAX).await.agent(Api::Chat, false);
    begin(&mut agent).await;
    grow_to(&mut agent, 1500).await;
    let stalled = work().usage(tokens(agent.last_round().body.len()), 10);
    agent.go_on([stalled.clone()]).await;
    agent.go_on([stalled]).await;
    agent.go_on([]).await;
    assert_eq!(steps_down(&agent).await, json!(["shed"]));

    grow_to(&mut agent, 6000).await;
    agent.rounds.clear();
    grow_to(&mut agent, 7000).await;
    agent.assert_append_only();
}
