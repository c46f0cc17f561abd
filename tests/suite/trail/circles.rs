//! A model that keeps getting the same results from the same calls stalls its session.

use super::*;
use crate::people::laptop::assert_has;

/// Plays calls and their results, cutting the history each time, and gives why the session is stalled.
async fn stall_after(client: &mut Trimmer, exchanges: &[(&str, &str)]) -> Value {
    for (command, result) in exchanges {
        client.turn_with_result([job(command)], result).await;
        client.cut(0, client.exchanges.len().min(2));
    }
    client.clone().turn([work()]).await;
    client.agent.stored().await["stalled_by"].clone()
}

#[tokio::test]
async fn a_circle_is_seen_across_cuts_until_something_new_happens() {
    let rig = Rig::start().await;
    for agent in rig.agents_with_ids() {
        let mut client = Trimmer::new(agent);
        let round = [("edit", "no match"), ("read", "the file")];
        assert_eq!(stall_after(&mut client, &round.repeat(3)).await, Value::Null);
        assert_eq!(stall_after(&mut client, &round).await, "circles");
        assert_eq!(client.agent.stored().await["status"], "stalled");
        let stalled = async || {
            rig.proxy.admin("GET", "/sessions?status=stalled").send().await.ok().to_string()
        };
        assert!(stalled().await.contains(&client.agent.session));

        assert_eq!(stall_after(&mut client, &[("write", "saved")]).await, Value::Null);
        assert!(!stalled().await.contains(&client.agent.session));
    }
}

#[tokio::test]
async fn polling_and_testing_after_each_edit_are_no_circles() {
    let rig = Rig::start().await;
    let edits: Vec<_> = (0..6).map(|number| format!("edit {number}")).collect();
    let attempts: Vec<_> =
        edits.iter().flat_map(|edit| [(&**edit, "saved"), ("test", "1 failed")]).collect();
    let frame = "menu ".repeat(400);
    let pages: Vec<_> = (0..6).map(|number| format!("{frame}{number}{frame}")).collect();
    for exchanges in [
        [("sleep 30", ""), ("cat build.log", "")].repeat(6),
        [("gh run view", "Status: in_progress")].repeat(8),
        [("status", r#"{"state": "processing"}"#)].repeat(8),
        attempts,
        pages.iter().map(|page| ("next", &**page)).collect(),
    ] {
        let mut client = Trimmer::new(rig.agent(Api::Chat, true));
        assert_eq!(stall_after(&mut client, &exchanges).await, Value::Null, "{exchanges:?}");
    }
}

#[tokio::test]
async fn the_model_is_told_once_and_the_client_never() {
    for agent in Rig::start().await.agents() {
        let mut client = Trimmer::after(agent, &["a"; 4]).await;
        assert_eq!(recitations(client.agent.last_round()), [""; 0]);
        client.turn([job("a")]).await;
        let warning = client.agent.last_recitation();
        assert!(warning.contains("the same result 4 times"), "{warning}");

        client.turn([Reply::text(warning).and_call("shell", json!({"command": "a"}))]).await;
        assert_eq!(recitations(client.agent.last_round()).len(), 1);
        client.assert_extended();
    }
}

#[tokio::test]
async fn screenshots_make_a_circle_only_if_they_are_the_same() {
    let rig = Rig::start().await;
    for api in [Api::Messages, Api::Chat] {
        for (screens, stalled_by) in [("ABCDE", Value::Null), ("AAAAA", "circles".into())] {
            let mut client = Trimmer::new(rig.agent(api, true));
            for screen in screens.chars() {
                client.turn([job("scroll")]).await;
                let (exchange, data) =
                    (client.exchanges.last_mut().unwrap(), format!("QUJ{screen}"));
                if api == Api::Messages {
                    let source = json!({"type": "base64", "media_type": "image/png", "data": data});
                    exchange[1]["content"][0]["content"] =
                        json!([{"type": "image", "source": source}]);
                } else {
                    let url = format!("data:image/png;base64,{data}");
                    let image = json!({"type": "image_url", "image_url": {"url": url}});
                    exchange.push(json!({"role": "user", "content": [image]}));
                }
            }
            assert_eq!(stall_after(&mut client, &[]).await, stalled_by);
        }
    }
}

#[tokio::test]
async fn a_webhook_is_told_once_though_there_is_no_plan_and_the_request_is_retried() {
    let receiver = Upstream::start(|_| Reply::status(200, "{}")).await.unwrap();
    let webhook = format!("[[webhooks]]\nurl = 'http://{}/hook'", receiver.address());
    let rig = Rig::configured(&webhook).await;
    let client = Trimmer::after(rig.agent(Api::Chat, true).named("work"), &["a"; 4]).await;
    for _ in 0..3 {
        client.clone().turn([job("a")]).await;
    }
    eventually("the event", async || receiver.seen().pop()).await;
    // A process sends what is due before it ends.
    rig.proxy.signal(rustix::process::Signal::TERM);
    assert!(rig.proxy.exited().await.success());

    let [event] = &receiver.seen()[..] else { panic!("there was more than one event") };
    assert_eq!(event.json()["session"]["stalled_by"], "circles");
    assert_has(string(&event.json()["text"]), &["The session `work`", "calls. It has no plan."]);
}
