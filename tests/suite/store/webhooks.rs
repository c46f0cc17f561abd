//! Events: when they are stored, how they are sent, and what they say.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Engine;
use crate::{gateway::operator::*, support::*};

on_both_engines!(
    a_plan_that_enters_a_state_is_told_once_by_one_replica,
    a_plan_that_stalls_is_told_once_until_it_moves,
    a_circle_is_told_once_with_its_reason,
    an_event_is_sent_again_as_it_was_after_a_kill,
    an_event_that_waits_goes_with_its_session,
    an_event_waits_for_the_earlier_ones_of_its_plan_and_of_no_other,
);

async fn receiver() -> Upstream {
    Upstream::start(|_| Reply::status(200, "{}")).await.unwrap()
}

fn webhook(receiver: &Upstream, more: &str) -> String {
    format!("[[webhooks]]\nurl = 'http://{}/hook/PRIVATE'\n{more}\n", receiver.address())
}

async fn until_told(receiver: &Upstream, count: usize) -> Vec<Seen> {
    eventually("the events", async || Some(receiver.seen()).filter(|seen| seen.len() >= count))
        .await
}

fn types(seen: &[Seen]) -> Vec<String> {
    seen.iter().map(|seen| string(&seen.json()["type"]).to_owned()).collect()
}

/// A process sends what is due before it ends, so nothing more will come.
async fn stop(proxy: &Proxy) {
    proxy.signal(rustix::process::Signal::TERM);
    assert!(proxy.exited().await.success());
}

async fn a_plan_that_enters_a_state_is_told_once_by_one_replica(engine: Engine) {
    let (all, picky) = (receiver().await, receiver().await);
    let rig = engine.rig(&(webhook(&all, "") + &webhook(&picky, "events = ['finished']"))).await;
    let replica = rig.proxy.replica().await;
    let mut agent = rig.agent(Api::Chat, true);
    agent.say("Go", [plan(&["▶ a", "b"]).and_work()]).await;
    agent.go_on([set(&[("a", "blocked")]).and_work()]).await;
    agent.go_on([set(&[("b", "completed")]), work()]).await;
    until_told(&all, 1).await;
    agent.go_on([set(&[("a", "completed")]).and_work()]).await;
    agent.go_on([work()]).await;
    until_told(&all, 2).await;

    // A command that knows of no webhook stores the event all the same.
    let operator = Operator { data_dir: rig.proxy.data_dir(), ..Operator::new(&engine.config()) };
    assert!(operator.pipe(&["edit", "chores", "--file", "-"], "- [x] Sweep").await.worked);
    stop(&rig.proxy).await;
    stop(&replica).await;
    assert_eq!(types(&all.seen()), ["plan.blocked", "plan.finished", "plan.finished"]);
    assert_eq!(types(&picky.seen()), ["plan.finished"; 2]);

    let session = &all.seen()[0].json()["session"];
    assert_eq!(
        [&session["id"], &session["status"], &session["todos"][1]["status"]],
        [&*agent.session, "blocked", "pending"]
    );
    assert_eq!(all.seen()[1].header("webhook-id"), picky.seen()[0].header("webhook-id"));
    assert_eq!(all.seen()[0].header("webhook-signature"), None);
}

async fn a_plan_that_stalls_is_told_once_until_it_moves(engine: Engine) {
    let receiver = receiver().await;
    let rig = engine.rig(&format!("[stalled]\nafter_turns = 2\n{}", webhook(&receiver, ""))).await;
    let mut agent = rig.agent(Api::Chat, true);
    agent.say("Go", [work()]).await;
    for (told, items) in [(1, ["▶ a", "b"]), (2, ["☑ a", "▶ b"])] {
        agent.go_on([plan(&items).and_work()]).await;
        agent.go_on([work()]).await;
        agent.go_on([work()]).await;
        until_told(&receiver, told).await;
        agent.go_on([work()]).await;
    }

    std::fs::write(
        rig.proxy.config_file(),
        format!("{}[stalled]\nafter = '1s'\n{}", engine.config(), webhook(&receiver, "")),
    )
    .unwrap();
    stop(&rig.proxy).await;
    rig.proxy.restart().await;
    // This one is older, but waits for its agent.
    let waiting = rig.proxy.admin("PUT", "/sessions/later/todo.md").body("- [ ] Not begun");
    assert_eq!(waiting.send().await.status, 201);
    rig.agent(Api::Chat, true).say("Go", [plan(&["▶ Left alone"]).and_work()]).await;
    let last = until_told(&receiver, 3).await[2].json();
    assert_eq!(
        last["text"],
        "The plan `Left alone` is stalled. 0 of 1 items are completed.\n▶ `Left alone`"
    );
    stop(&rig.proxy).await;
    assert_eq!(types(&receiver.seen()), ["plan.stalled"; 3]);
}

async fn a_circle_is_told_once_with_its_reason(engine: Engine) {
    let receiver = receiver().await;
    let rig = engine.rig(&webhook(&receiver, "")).await;
    let mut agent = rig.agent(Api::Chat, true);
    agent.say("Go", [plan(&["▶ a"]).and_work()]).await;
    for _ in 0..8 {
        agent.go_on([work()]).await;
    }
    let body = until_told(&receiver, 1).await[0].json();
    assert_eq!(body["session"]["stalled_by"], "circles");
    assert!(string(&body["text"]).contains("is stalled: its agent keeps getting the same results"));
    assert!(!body.to_string().contains("make"), "the call's arguments were sent");
    stop(&rig.proxy).await;
    assert_eq!(types(&receiver.seen()), ["plan.stalled"]);
}

async fn an_event_is_sent_again_as_it_was_after_a_kill(engine: Engine) {
    let receiver = receiver().await;
    receiver.push(Reply::status(500, "{}"));
    let rig = engine.rig(&webhook(&receiver, "secret = 'whsec_c2VjcmV0'")).await;
    let mut agent = rig.agent(Api::Chat, true);
    agent.say("Go", [plan(&["☑ a"]).and_work()]).await;
    rig.proxy.until_logged("a webhook did not take an event").await;
    agent.go_on([plan(&["☑ a", "▶ b"]).and_work()]).await;
    rig.proxy.restart().await;

    let seen = until_told(&receiver, 2).await;
    assert_eq!(
        (seen[0].header("webhook-id"), &seen[0].body),
        (seen[1].header("webhook-id"), &seen[1].body)
    );
    assert!(seen[1].header("webhook-signature").unwrap().starts_with("v1,"));
    let shown = rig.proxy.log() + &Operator::of(&rig.proxy).ok(&["check", "--offline"]).await;
    assert!(!shown.contains("PRIVATE") && !shown.contains("c2VjcmV0"), "{shown}");
}

async fn an_event_that_waits_goes_with_its_session(engine: Engine) {
    let receiver = Upstream::start(|_| Reply::status(500, "{}")).await.unwrap();
    let rig = engine.rig(&webhook(&receiver, "")).await;
    let mut agent = rig.agent(Api::Chat, true);
    agent.say("Go", [plan(&["☑ Deleted"]).and_work()]).await;
    until_told(&receiver, 1).await;
    stop(&rig.proxy).await;
    Operator::of(&rig.proxy).ok(&["rm", &agent.session]).await;
    let before = receiver.seen_count();

    // The deleted event would be due before this one's third attempt.
    rig.proxy.restart().await;
    rig.agent(Api::Chat, true).say("Go", [plan(&["☑ Kept"]).and_work()]).await;
    for seen in &until_told(&receiver, before + 3).await[before..] {
        assert_eq!(seen.json()["session"]["title"], "Kept");
    }
}

#[tokio::test]
async fn a_webhook_that_does_not_answer_holds_up_no_turn_and_no_other_webhook() {
    let silent = Upstream::start(|_| Reply::status(200, "{}").delayed(PATIENCE * 2)).await.unwrap();
    let receiver = receiver().await;
    let rig = Rig::configured(&(webhook(&silent, "") + &webhook(&receiver, ""))).await;
    for mut agent in rig.agents() {
        agent.say("Go", [plan(&["☑ a"]).and_work()]).await;
    }
    until_told(&receiver, 10).await;
    assert!(silent.seen_count() < 10);
}

async fn put(rig: &Rig, name: &str, status: &str) {
    let plan = json!({"todos": [{"content": name, "status": status}]});
    rig.proxy.admin("PUT", &format!("/sessions/{name}")).json(plan).send().await.ok();
}

fn told(seen: &[Seen]) -> Vec<String> {
    let line =
        |body: Value| format!("{} {}", string(&body["session"]["name"]), string(&body["event"]));
    seen.iter().map(Seen::json).map(line).collect()
}

async fn an_event_waits_for_the_earlier_ones_of_its_plan_and_of_no_other(engine: Engine) {
    // The first event fails until another plan's has come.
    let has_other = AtomicBool::new(false);
    let receiver = Upstream::start(move |seen| {
        has_other.fetch_or(seen.json()["session"]["name"] == "other", Ordering::SeqCst);
        Reply::status(if has_other.load(Ordering::SeqCst) { 200 } else { 500 }, "{}")
    });
    let receiver = receiver.await.unwrap();
    let rig = engine.rig(&webhook(&receiver, "")).await;
    put(&rig, "job", "blocked").await;
    put(&rig, "job", "completed").await;
    put(&rig, "other", "completed").await;

    let has_all = |told: &Vec<String>| told.iter().any(|line| line == "job finished");
    let mut told = eventually("all", async || Some(told(&receiver.seen())).filter(has_all)).await;
    told.dedup();
    assert_eq!(told, ["job blocked", "other finished", "job blocked", "job finished"]);
}

#[tokio::test]
async fn a_webhook_that_asks_for_a_pause_or_is_gone_gets_no_event_of_any_plan() {
    for refusal in
        [Reply::status(429, "{}").header("retry-after", "3600"), Reply::status(410, "{}")]
    {
        let (receiver, witness) = (receiver().await, receiver().await);
        receiver.push(refusal);
        (0..2).for_each(|_| witness.push(Reply::status(500, "{}")));
        let rig = Rig::configured(&(webhook(&receiver, "") + &webhook(&witness, ""))).await;
        put(&rig, "job", "blocked").await;
        put(&rig, "other", "blocked").await;
        // By now an ordinary failure has been tried again.
        until_told(&witness, 4).await;
        stop(&rig.proxy).await;
        assert_eq!(told(&receiver.seen()), ["job blocked"]);
    }
}

#[tokio::test]
async fn an_event_is_sent_again_after_the_pause_that_was_asked_for() {
    let receiver = receiver().await;
    receiver.push(Reply::status(503, "{}").header("retry-after", "2"));
    let rig = Rig::configured(&webhook(&receiver, "")).await;
    let began = std::time::Instant::now();
    put(&rig, "job", "blocked").await;
    assert_eq!(told(&until_told(&receiver, 2).await), ["job blocked"; 2]);
    assert!(began.elapsed().as_secs() >= 2);
}

#[tokio::test]
async fn only_a_webhook_at_a_path_of_mattermosts_gets_no_type() {
    for (path, r#type) in [
        ("/team/hooks/3kq8zr1ce7yoxm5dnb4tawh9fu", None),
        ("/hooks/plantail", Some(json!("plan.blocked"))),
    ] {
        let receiver = receiver().await;
        let rig = Rig::configured(&webhook(&receiver, "").replace("/hook/PRIVATE", path)).await;
        put(&rig, "job", "blocked").await;
        let body = until_told(&receiver, 1).await[0].json();
        assert_eq!(body.get("type"), r#type.as_ref());
        assert!(body["event"] == "blocked" && body["text"].is_string());
    }
}

#[tokio::test]
async fn item_text_stays_text_in_a_chat() {
    let receiver = receiver().await;
    let rig = Rig::configured(&webhook(&receiver, "")).await;
    let item = json!({"content": "Ask <!channel> & @here", "status": "blocked", "note": "` [x](http://a.example)"});
    rig.proxy
        .admin("PUT", "/sessions/job")
        .json(json!({"todos": [{"content": "Ship"}, item]}))
        .send()
        .await
        .ok();
    let body = until_told(&receiver, 1).await[0].json();
    let lines: Vec<_> = string(&body["text"]).lines().collect();
    assert_eq!(lines[0], "The plan `Ship` is blocked. 0 of 2 items are completed.");
    assert!(
        lines[1]
            .ends_with(" `Ask &lt;!channel&gt; &amp; @\u{200b}here`: `' [x](http://a.example)`"),
        "{lines:?}"
    );
    assert_eq!(body["session"]["todos"][1]["content"], item["content"]);
}

#[tokio::test]
async fn a_webhook_that_cannot_work_is_refused_by_its_cause() {
    let hook = "[[webhooks]]\nurl = 'http://127.0.0.1:9/PRIVATE'\n";
    for (config, reason) in [
        ("[[webhooks]]\nurl = 'hooks.example/PRIVATE'".to_owned(), "begins with https://"),
        (format!("{hook}events = ['finish']"), "expected one of `finished`"),
        (format!("{hook}events = []"), "has no events"),
        (format!("{hook}secret = 'PRIVATE words'"), "whsec_ and base64"),
        (hook.repeat(2), "two webhooks"),
    ] {
        let ran = Operator::new(&config).run(&["check", "--offline"]).await;
        ran.assert_refused(reason);
        assert!(!ran.stderr.contains("PRIVATE"), "{ran:?}");
    }
}
