//! A model that keeps getting the same results from the same calls stalls its session.

use super::*;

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
    for exchanges in [
        [("sleep 30", ""), ("cat build.log", "")].repeat(6),
        [("gh run view", "Status: in_progress")].repeat(8),
        attempts,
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
