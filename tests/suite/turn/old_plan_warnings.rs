//! An old plan does not pass for a new order.

use crate::support::*;

const BEFORE_MESSAGE: &str = "Written before the user's latest message.";

async fn with_a_plan(mut agent: Agent) -> Agent {
    agent.say("Go", [plan(&["▶ A", "B"]), work()]).await;
    agent
}

#[tokio::test]
async fn recitations_from_before_a_cut_stay_out() {
    for agent in Rig::start().await.agents_with_ids() {
        let mut agent = with_a_plan(agent).await;
        for _ in 0..3 {
            agent.go_on([work()]).await;
        }
        agent.go_on([plan(&["☑ A", "▶ B"]), work()]).await;
        agent.history.drain(1..3);
        agent.rounds.clear();
        for expected in 1..=3 {
            agent.go_on([work()]).await;
            let blocks = recitations(agent.last_round());
            assert_eq!(blocks.len(), expected);
            assert!(blocks.iter().all(|block| !block.contains("▶ A")), "{blocks:?}");
        }
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_rewind_is_no_cut() {
    for agent in Rig::start().await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([work()]).await;
        let mut rewound = agent.clone();
        agent.go_on([work()]).await;
        agent.go_on([work()]).await;
        rewound.go_on([work()]).await;
        rewound.assert_append_only();
    }
}

#[tokio::test]
async fn signed_reasoning_keeps_the_recitations_that_it_was_signed_over() {
    for agent in Rig::start().await.agents_on(Api::Messages) {
        let mut agent = with_a_plan(agent).await;
        for _ in 0..2 {
            agent.go_on([work().reasoning("Hmm")]).await;
        }
        for _ in 0..2 {
            agent.go_on([work()]).await;
        }
        // What is cut comes after all the reasoning, so the signatures still hold.
        let end = agent.history.len();
        agent.history.drain(end - 3..end - 1);
        agent.go_on([work()]).await;
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
        assert_eq!(agent.last_round().json().to_string().matches("Hmm").count(), 2);
    }
}

#[tokio::test]
async fn a_plan_from_before_the_users_message_says_so_until_it_is_written_again() {
    for agent in Rig::start().await.agents_of_every_memory() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([Reply::text("So far, so good")]).await;
        assert!(!agent.last_recitation().contains(BEFORE_MESSAGE));
        agent.say("Leave that. What does this function do?", [work()]).await;
        assert!(agent.last_recitation().contains(BEFORE_MESSAGE));
        agent.go_on([plan(&["▶ A", "B"]), work()]).await;
        assert!(agent.last_recitation().contains(BEFORE_MESSAGE));
        agent.go_on([work()]).await;
        assert!(!agent.last_recitation().contains(BEFORE_MESSAGE));
    }
}

#[tokio::test]
async fn a_clients_own_reminder_is_no_message_of_the_users() {
    for agent in Rig::start().await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.say("<system-reminder>Be brief.</system-reminder>", [work()]).await;
        agent.assert_ends_with(&["A", "B"]);
        assert!(!agent.last_recitation().contains(BEFORE_MESSAGE));
    }
}

#[tokio::test]
async fn a_plan_that_has_gone_long_without_an_update_says_so() {
    for agent in Rig::start().await.streaming_agents() {
        let mut agent = with_a_plan(agent).await;
        for turn in 1..=22 {
            agent.go_on([work()]).await;
            assert_eq!(
                agent.last_recitation().contains("Not updated for over 20 turns."),
                turn > 20,
                "{turn}"
            );
        }
        agent.edit_plan("- [ ] A\n- [ ] C").await;
        agent.go_on([work()]).await;
        assert!(!agent.last_recitation().contains("Not updated"));
    }
}

#[tokio::test]
async fn a_plan_that_a_person_has_finished_says_so_once() {
    for agent in Rig::start().await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.edit_plan("- [x] A\n- [x] B").await;
        agent.go_on([work()]).await;
        assert!(agent.last_recitation().contains("Nothing is open."));
        agent.go_on([work()]).await;
        assert_eq!(agent.last_round().last_text(), "ok");
        agent.assert_append_only();
    }
}
