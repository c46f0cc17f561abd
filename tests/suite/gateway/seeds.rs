//! A plan that waits under a name goes to the first key that the upstream accepts.

use crate::support::*;

const STEP: &str = "Rotate the password hunter2";

async fn seeded(agent: Agent, name: &str) -> Agent {
    let put = agent.rig.proxy.admin("PUT", &format!("/sessions/{name}/todo.md"));
    assert_eq!(put.body(format!("- [ ] {STEP}")).send().await.status, 201);
    agent.named(name)
}

fn with_another_key(agent: &Agent) -> Agent {
    let mut other = agent.rig.agent(agent.api, agent.streams);
    other.prefix.clone_from(&agent.prefix);
    other
}

async fn reads_the_plan(agent: &Agent) -> bool {
    let url = agent.rig.proxy.url(&agent.prefix.replace("/s/", "/plantail/api/sessions/"));
    http::get(&url).bearer(&agent.key).send().await.text().contains("hunter2")
}

#[tokio::test]
async fn a_key_that_is_refused_neither_takes_nor_reads_it() {
    let rig = Rig::scripted(|seen| failure(401, &format!("bad key for {}", seen.json()))).await;
    for (number, agent) in rig.agents().enumerate() {
        let mut real = seeded(agent, &format!("job-{number}")).await;
        let mut made_up = with_another_key(&real);
        made_up.push_user("Go");
        let error = json!({"type": "error", "error": {"type": "authentication_error", "message": "bad key"}});
        let within =
            if real.streams { stream_on(real.api, [&error]) } else { Reply::status(200, &error) };
        for (refusal, status) in
            [(Some(failure(401, "bad key")), 401), (None, 401), (Some(within), 200)]
        {
            let is_passed_on = refusal.is_some();
            let answer = made_up.begin(refusal).await.send().await;
            assert!(answer.status == status || answer.status == 401, "{}", answer.text());
            assert!(!answer.text().contains("hunter2") && !reads_the_plan(&made_up).await);
            assert!(
                status == 200 || answer.text().contains("bad key") == is_passed_on,
                "{}",
                answer.text()
            );
        }
        real.say("Go", [work()]).await;
        real.assert_ends_with(&[STEP]);
        assert!(reads_the_plan(&real).await && !reads_the_plan(&made_up).await);
        assert_eq!(real.stored().await["usage"]["turns"], 1);
    }
}

#[tokio::test]
async fn the_first_turn_can_write_to_it_and_can_be_tried_again() {
    for (number, agent) in Rig::start().await.agents().enumerate() {
        let mut agent = seeded(agent, &format!("job-{number}")).await;
        agent.push_user("Go");
        assert_eq!(agent.attempt([failure(429, "slow down")]).await.http.status, 429);
        agent.turn([set(&[(STEP, "completed")]), work()]).await;
        assert_eq!(agent.stored_plan().await, [format!("☑ {STEP}")]);
    }
}

#[tokio::test]
async fn of_two_keys_that_are_accepted_one_gets_it_and_the_other_hears_nothing_of_it() {
    for (number, agent) in Rig::start().await.agents().enumerate() {
        let mut winner = seeded(agent, &format!("job-{number}")).await;
        let (mut loser, gate, upstream) =
            (with_another_key(&winner), Gate::new(), winner.rig.upstream.clone());
        loser.push_user("Go");
        let before = upstream.seen_count();
        let waiting =
            tokio::spawn(loser.begin([Reply::text(STEP).held_after(0, &gate)]).await.send());
        eventually("the first request", async || (upstream.seen_count() > before).then_some(()))
            .await;
        winner.say("Go", [work()]).await;
        winner.assert_ends_with(&[STEP]);

        upstream.push(Reply::text("Hello"));
        gate.release();
        let answer = Answer::read(loser.api, waiting.await.unwrap());
        assert_eq!((answer.text.as_str(), &answer.error), ("Hello", &None));
        assert_ne!(answer.http.header("x-plantail-session"), Some(&*winner.session));
        assert_eq!(open_items(upstream.seen().last().unwrap()), [""; 0]);
        assert!(reads_the_plan(&winner).await && !reads_the_plan(&loser).await);
        assert_eq!(winner.stored().await["usage"]["turns"], 1);
    }
}
