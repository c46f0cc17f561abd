//! Who has an item of a shared plan, and how a run gives it up.

use super::{laptop::*, *};
use crate::gateway::operator::gateway;

#[tokio::test]
async fn each_conversation_has_one_label_in_the_api_and_the_commands() {
    let rig = Rig::start().await;
    let person = rig.agent(Api::Chat, true).named("job");
    let mut x = person.afresh(Api::Chat).with_header("user-agent", "claude-cli/2.1");
    let mut y = person.afresh(Api::Messages);
    x.say("You are X", [plan(&["A", "B", "C"]).and_work()]).await;
    x.go_on([set(&[("A", "in_progress")]).and_work()]).await;
    y.say("You are Y", [set(&[("B", "in_progress")]).and_work()]).await;

    let taken = x.stored().await["taken"].take();
    let [of_x, of_y] = [0, 1].map(|at| string(&taken[at]["agent"]));
    assert!(of_x != of_y && of_x.starts_with("agent-"), "{taken}");
    assert_eq!(
        taken,
        json!([{"id": "1", "agent": of_x, "client": "claude-cli"}, {"id": "2", "agent": of_y, "client": null}])
    );
    assert_eq!(as_owner(&x, "GET", "/sessions").send().await.ok()["sessions"][0]["taken"], taken);
    let log = on_session(&x, "GET", "/revisions").send().await.ok();
    assert_eq!(
        Vec::from_iter(elements(&log["revisions"]).iter().map(|it| &it["agent"])),
        [of_y, of_x, of_x]
    );

    let mut laptop = Laptop::new().await;
    laptop
        .variables
        .extend([("PLANTAIL_SERVER", rig.proxy.url("")), ("PLANTAIL_KEY", x.key.clone())]);
    let shown = laptop.ok("billing", &["show", "job"]).await.stdout;
    assert_has(&shown, &[&format!("▶ A ({of_x}, claude-cli)\n▶ B ({of_y})\n☐ C\n")]);
    let logged = laptop.ok("billing", &["log", "job"]).await.stdout;
    assert_has(
        &logged,
        &[&format!("3 by the model ({of_y})"), &format!("2 by the model ({of_x}, claude-cli)")],
    );
}

#[tokio::test]
async fn a_plan_that_is_not_shared_has_no_labels() {
    let agent = planned(&Rig::start().await, &["▶ A"]).await;
    assert_eq!(agent.stored().await["taken"], json!([]));
    let log = on_session(&agent, "GET", "/revisions").send().await.ok();
    assert_eq!(log["revisions"][0].get("agent"), Some(&Value::Null));
}

#[tokio::test]
async fn a_run_gives_up_its_items_and_no_other_runs() {
    let laptop = Laptop::new().await;
    give_up_items(&laptop, &laptop.upstream).await;
}

#[tokio::test]
async fn a_run_gives_up_its_items_on_a_gateway() {
    let ((rig, operator), mut laptop) = (gateway("").await, Laptop::new().await);
    laptop.variables.push(("PLANTAIL_KEY", operator.add_key(&["alice"]).await));
    laptop.variables.push(("PLANTAIL_SERVER", rig.proxy.url("")));
    give_up_items(&laptop, &rig.upstream).await;
    assert!(rig.upstream.seen().iter().all(|seen| seen.path == "/v1/chat/completions"));
}

async fn give_up_items(laptop: &Laptop, upstream: &Upstream) {
    let mut other_run = laptop.start_agent("billing", &["--session", "job"]);
    let other = other_run.line().await;
    let (url, key) = other.split_once(' ').unwrap();
    let mut messages = vec![json!({"role": "user", "content": "Watch the others"})];
    // A turn of one more conversation. Gives the items that it is told are taken.
    let mut taken = async || {
        upstream.push(work());
        let body = json!({"model": "m", "messages": messages, "tools": [Api::Chat.tool("shell")]});
        let mut reply =
            http::post(&format!("{url}/chat/completions")).bearer(key).json(body).send().await.ok();
        let message = reply["choices"][0]["message"].take();
        let result = json!({"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "ok"});
        messages.extend([message, result]);
        let recitation = recitations(&upstream.seen().pop().unwrap()).pop().unwrap_or_default();
        let lines = recitation.lines().filter(|line| line.contains("taken by"));
        String::from_iter(lines.filter_map(|line| line.split(' ').nth(1)))
    };
    assert_eq!(taken().await, "");
    converse(&other, upstream, plan(&["▶ A", "B", "C"]).and_work()).await;

    let mut run = laptop.start_agent("billing", &["--session", "job", "--repeat", "1"]);
    converse(
        &run.line().await,
        upstream,
        set(&[("B", "in_progress"), ("C", "completed")]).and_work(),
    )
    .await;
    assert_eq!(taken().await, "AB");

    run.tell("0\n").await;
    let repeated = run.line().await;
    assert_eq!(taken().await, "A");
    converse(&repeated, upstream, set(&[("B", "in_progress")]).and_work()).await;
    assert_eq!(taken().await, "AB");

    assert_eq!(run.end("1\n").await.status, Some(1));
    assert_eq!(taken().await, "A");
    other_run.end("0\n").await;
}
