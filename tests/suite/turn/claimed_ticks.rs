//! A gateway's half of a check. The test plays the run, which says what its checks found.

use crate::support::*;

async fn report(agent: &Agent, result: Value) -> u16 {
    let put = agent.rig.proxy.admin("PUT", &format!("/sessions/{}/checks", agent.session));
    put.json(json!({"results": [result]})).send().await.status
}

#[tokio::test]
async fn a_request_waits_for_the_result_of_the_last_tick() {
    for mut agent in Rig::start().await.agents_of_every_memory() {
        agent.prefix = "/s/job/run/7.verify".into();
        agent
            .say("Go", [plan(&["☑ Write", "Test"]).and_plan(&["☑ Write", "☑ Test"]).and_work()])
            .await;
        assert_eq!(agent.stored_plan().await, ["☑ Write", "Test"]);

        let failure = json!({"command": "make", "ending": "exited with status 2", "output": "no"});
        let run = agent.clone();
        let check = async {
            let is_due = async || {
                (run.stored().await["todos"][1]["check"]["state"] == "running").then_some(())
            };
            eventually("the check to be due", is_due).await;
            assert_eq!(report(&run, json!({"id": "2", "failure": failure})).await, 204);
        };
        tokio::join!(agent.go_on([work()]), check);
        let told = agent.last_round().json().to_string();
        assert!(told.contains("`make` exited with status 2") && told.contains("│ no"), "{told}");

        // A result that nothing waits for closes nothing.
        assert_eq!(report(&agent, json!({"id": "2", "passed": ["make"]})).await, 204);
        assert_eq!(agent.stored_plan().await, ["☑ Write", "Test"]);
        assert_eq!(report(&agent, json!({"passed": true})).await, 400);
    }
}
