//! The trail keeps to its budget and to a window, and gives way to a refusal.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;

async fn after_many(agent: Agent, jobs: usize) -> Trimmer {
    let mut client = Trimmer::new(agent);
    for number in 0..jobs {
        client.turn([job(&format!("job {number}"))]).await;
    }
    client
}

#[tokio::test]
async fn the_newest_calls_fill_the_budget_and_the_rest_are_counted() {
    for agent in Rig::configured("trail.budget = 200").await.streaming_agents() {
        let mut client = after_many(agent, 8).await;
        for number in 8..40 {
            let is_cut = number % 4 == 0;
            if is_cut {
                client.cut(1, 3);
            }
            client.turn([job(&format!("job {number}"))]).await;
            if !is_cut {
                client.assert_extended();
            }
        }
        let expected = [0].into_iter().chain(28..39).map(|number| format!("job {number}"));
        assert_eq!(client.jobs(), Vec::from_iter(expected));
        assert_eq!(client.results()[1], "[result cleared] [27 earlier calls are not shown]");
        assert!(
            client.agent.stored().await["last_turn"]["context"]["trail"].as_u64().unwrap() <= 200
        );
    }
}

#[tokio::test]
async fn a_small_window_gets_a_shorter_trail_before_it_loses_anything_else() {
    let turns = AtomicUsize::new(0);
    let next_job = move || job(&format!("job {}", turns.fetch_add(1, Relaxed)));
    let rig = Rig::scripted(move |seen| next_job().usage(seen.body.len() as u64 / 4, 5)).await;
    let mut client = Trimmer::new(rig.agent(Api::Ollama, true));
    rig.upstream.push(plan(&["Parse"]));
    client.agent.set("options", json!({"num_ctx": 1024}));
    for _ in 0..30 {
        client.cut(0, client.exchanges.len().min(3));
        client.turn([]).await;
        assert!(client.agent.last_round().body.len() / 4 <= 1024);
    }

    let jobs = client.jobs();
    assert!((5..20).contains(&jobs.len()) && jobs[jobs.len() - 4] == "job 25", "{jobs:?}");
    assert!(has_our_tool(&client));
}

#[tokio::test]
async fn it_is_the_first_thing_to_go_at_a_refusal_and_is_not_tried_on_every_cut() {
    for agent in Rig::start().await.agents() {
        let mut client = Trimmer::new(agent);
        client.turn([plan(&["Parse"]), job("a")]).await;
        client.turn([job("b")]).await;
        client.cut(0, 1);
        client.turn([failure(400, "no such history"), job("c")]).await;
        assert_eq!(client.jobs(), ["b"]);
        client.agent.assert_ends_with(&["Parse"]);
        assert!(has_our_tool(&client));
        assert_eq!(client.agent.stored().await["last_turn"]["steps_down"], json!(["no_trail"]));

        let mut with_trail = Vec::new();
        for number in 0..9 {
            client.cut(0, 1);
            client.turn([job(&number.to_string())]).await;
            with_trail.push(client.jobs().len() > 1);
        }
        assert_eq!(with_trail.iter().position(|has| *has), Some(8));
        assert_eq!(client.jobs()[..3], ["a", "b", "c"], "nothing was forgotten meanwhile");
    }
}

fn has_our_tool(client: &Trimmer) -> bool {
    client.agent.last_round().tool_names().contains(&TOOL.into())
}

#[tokio::test]
async fn a_small_context_does_without_a_tool_that_its_model_passes_over() {
    for agent in Rig::start().await.streaming_agents() {
        let mut client = after_many(agent, 5).await;
        assert!(has_our_tool(&client), "nothing changes before a cut");
        client.cut(0, 3);
        let mut large = client.clone();
        large.agent.system = "Be careful. ".repeat(1000);
        large.turn([job("x")]).await;
        assert!(has_our_tool(&large));

        client.turn([job("a")]).await;
        assert!(!has_our_tool(&client));

        let mut with_new_task = client.clone();
        with_new_task.say("Now port it all");
        with_new_task.turn([job("b")]).await;
        with_new_task.assert_extended();
        with_new_task.cut(0, 3);
        with_new_task.turn([job("c")]).await;
        assert!(has_our_tool(&with_new_task));

        client.turn([job("d").reasoning("Hm")]).await;
        client.agent.edit_plan("- [ ] Parse").await;
        client.turn([job("e")]).await;
        assert!(has_our_tool(&client), "a plan needs the tool at once");
        assert_eq!(client.agent.rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn a_call_that_the_model_has_botched_is_not_held_against_it() {
    for agent in Rig::start().await.agents_with_ids() {
        let mut client = Trimmer::after(agent, &["a", "b"]).await;
        client.cut(0, 1);
        client.turn([failure(400, "tool_use_failed"), job("c")]).await;
        client.cut(0, 1);
        client.turn([work()]).await;
        assert_eq!(client.jobs(), ["a", "b", "c"]);
    }
}
