//! Who may name a session, and by what.

use super::operator::*;
use crate::support::*;

async fn off_loopback() -> Rig {
    Rig::with(|launch| launch.listen("0.0.0.0:0")).await
}

#[tokio::test]
async fn off_loopback_callers_without_a_secret_share_no_names_and_get_no_plan_api() {
    let rig = off_loopback().await;
    let seed = rig.proxy.admin("PUT", "/sessions/job/todo.md").body("- [ ] The admin's step");
    assert_eq!(seed.send().await.status, 201);
    for (api, key) in APIS.into_iter().zip(["", "ollama", "not-needed", "sk-no-key-required", ""]) {
        let agent = keyed(rig.agent(api, true), key);
        for mut first in
            [agent.clone().named("job"), agent.clone().with_header("x-session-id", "1")]
        {
            let mut second = first.clone();
            let task = format!("Work on {}", first.prefix);
            first.say(&task, [plan(&["The first one's step"]), work()]).await;
            second.say("What is left?", [work()]).await;
            second.assert_ends_with(&[]);
            assert_ne!(first.session, second.session);
            first.go_on([work()]).await;
            first.assert_ends_with(&["The first one's step"]);
            assert!(
                first.rounds.iter().all(|round| !round.json().to_string().contains("admin's step"))
            );
        }
        agent
            .http("GET", "/plantail/api/sessions")
            .send()
            .await
            .assert_error(401, "plantail_unauthorized");
    }
    rig.proxy.until_logged("a session name was ignored").await;
}

#[tokio::test]
async fn a_secret_key_has_its_names_anywhere_and_any_key_on_loopback() {
    let placeholder = keyed(Rig::start().await.agent(Api::Chat, true), "ollama");
    for agent in [off_loopback().await.agent(Api::Chat, true), placeholder] {
        agent.clone().named("job").say("Go", [plan(&["a"]), work()]).await;
        let mut next = agent.clone().named("job");
        next.say("What is left?", [work()]).await;
        next.assert_ends_with(&["a"]);
        agent.http("GET", "/plantail/api/sessions/job").send().await.ok();
    }
}

#[tokio::test]
async fn a_clients_own_header_keeps_its_session_though_it_is_unfit_as_a_name() {
    for agent in Rig::start().await.streaming_agents() {
        for id in ["a".repeat(3000), "a\tb".into()] {
            let under = |id: &str| agent.clone().with_header("x-session-id", id);
            let (mut first, mut resumed, mut other) =
                (under(&id), under(&id), under(&format!("{id}b")));
            first.say("Go", [plan(&["a"]), work()]).await;
            resumed.say("What is left?", [work()]).await;
            resumed.assert_ends_with(&["a"]);
            other.say("Something else", [work()]).await;
            other.assert_ends_with(&[]);

            let mut child =
                under(&format!("child-{}", id.len())).with_header("x-parent-session-id", &id);
            child.say("Look it up", [work()]).await;
            assert_eq!(child.stored().await["parent"], first.session);
        }
    }
}
