//! Following changes live.

use super::*;

#[tokio::test]
async fn a_session_tells_its_state_each_revision_and_its_end_from_any_process() {
    let rig = Rig::start().await;
    let mut agent = planned(&rig, &["A", "B"]).await;
    let mut live = rig.proxy.replica().await;
    std::mem::swap(&mut live, &mut agent.rig.proxy);
    let mut stream = live.admin("GET", &format!("/sessions/{}/events", agent.session)).open().await;
    stream.until("\n\n").await;

    agent.go_on([plan(&["▶ A", "B"]), plan(&["☑ A", "B"]).and_work()]).await;
    stream.until("\"ticked\":[\"A\"]").await;
    assert_eq!(on_session(&agent, "DELETE", "").send().await.status, 204);
    let told = events(&stream.finish().await.text());
    let revisions: Vec<_> = told
        .iter()
        .filter(|event| event.name == "revision")
        .map(|event| &event.data["revision"])
        .collect();
    assert_eq!(revisions, [2, 3]);
    assert_eq!((&*told[0].name, &told[0].data["revision"]), ("session", &json!(1)));
    assert_eq!(told.last().unwrap().name, "deleted");
}

#[tokio::test]
async fn a_hidden_rounds_write_shows_while_the_turn_goes_on() {
    let (rig, gate) = (Rig::start().await, Gate::default());
    let mut agent = rig.agent(Api::Chat, true);
    let mut stream = as_owner(&agent, "GET", "/events").open().await;
    agent.push_user("Build it");
    let live = agent.begin([plan(&["Early"]), work().held_after(0, &gate)]).await.open().await;
    stream.until("Early").await;
    gate.release();
    assert_eq!(agent.finish(live).await.call_names(), ["shell"]);
}

#[tokio::test]
async fn a_watcher_that_stops_reading_holds_up_no_turn_and_is_dropped() {
    let rig = Rig::configured("[limits]\nclient_idle_time = '2s'").await;
    let mut agent = planned(&rig, &["A"]).await;
    let stalled = on_session(&agent, "GET", "/events").open().await;
    // Each write makes megabytes of events, more in all than the sockets between us can hold.
    for turn in 0..12 {
        let items: Vec<_> =
            (0..250).map(|item| format!("{turn} {item} {}", "word ".repeat(390))).collect();
        let mut branch = agent.clone();
        branch.go_on([plan(&Vec::from_iter(items.iter().map(String::as_str))).and_work()]).await;
    }
    agent.go_on([work()]).await;
    agent.assert_ends_with(&["A"]);
    let connections = async || http::get(&rig.proxy.url("/metrics")).send().await.text();
    let is_alone = |metrics: String| metrics.contains("plantail_connections 1\n").then_some(());
    eventually("the watcher to be dropped", async || is_alone(connections().await)).await;
    assert!(stalled.finish().await.broken);
}
