//! The guard's three modes.

use super::*;

const START: [&str; 4] = ["☑ A", "▶ B", "C", "D"];

#[tokio::test]
async fn off_says_nothing_warn_names_the_concern_and_strict_rejects() {
    for mode in ["off", "warn", "strict"] {
        let rig = Rig::with(|launch| launch.flags(&["--guard", mode])).await;
        for (items, concern) in [
            (&["☑ A", "▶ B", "C"][..], "open items dropped: \"D\""),
            (&["▶ A", "B", "C", "D"], "completed items reopened: \"A\""),
            (&["☑ A", "▶ B", "▶ C", "D"], "several items in progress: \"B\", \"C\""),
            (&["☑ A", "☑ B", "C", "▶ D"], "earlier open items skipped: \"C\""),
        ] {
            let mut agent = planned(&rig, &START).await;
            agent.go_on([plan(items), work()]).await;
            let result = our_results(agent.last_round()).pop().unwrap();
            assert_eq!(result.contains(concern), mode != "off", "{mode}: {result}");
            assert_eq!(result.starts_with("Error"), mode == "strict", "{mode}: {result}");
            assert_eq!(agent.stored_plan().await, if mode == "strict" { &START } else { items });
        }
    }
}

#[tokio::test]
async fn strict_lets_an_item_be_passed_once_that_is_on_record() {
    let mut agent =
        planned(&Rig::configured("[tool]\nguard = 'strict'").await, &["▶ A", "B"]).await;
    let todos = json!([{"id": "1", "status": "blocked", "note": "needs a key"}, {"id": "2", "status": "in_progress"}]);
    agent.go_on([plan(&["A", "▶ B"]), write(json!({"merge": true, "todos": todos})), work()]).await;
    assert!(our_results(agent.last_round())[1].contains("cancelled or blocked with a note"));
    assert_eq!(agent.stored_plan().await, ["blocked A", "▶ B"]);
    edit(&agent, "- [ ] A person may drop anything").await;
}
