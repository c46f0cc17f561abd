//! A claim and the result of its check pass between a turn and its run through the store.

use super::Engine;
use crate::{
    people::{laptop::assert_has, verify::*},
    support::*,
};

on_both_engines!(a_check_fails_and_then_passes);

async fn a_check_fails_and_then_passes(engine: Engine) {
    let mut project = Project::new().await;
    project.write("plantail.toml", &engine.config());
    project.laptop.variables.push(("PLANTAIL_CONFIG", "plantail.toml".into()));
    project.write("tasks.md", "- [ ] Schema\n  Check: `true`\n- [ ] Test\n");
    let check = format!("printf 'a\\0b\\377\\n'; {CHECK}");
    let flags = ["--check", "--verify", &check, "--item-checks", "--sync", "tasks.md"];
    let mut job = project.start(&flags).await;
    job.agent.say("Go", [tick("Schema"), tick("Test"), work()]).await;
    assert_has(&job.agent.last_recitation(), &["│ 4242"]);
    assert_eq!(project.states().await, ["completed passed", "pending failed"]);

    project.mend();
    job.agent.go_on([tick("Test"), done()]).await;
    job.ends_with(0).await;
    assert_eq!(project.runs(), 2);
    let receipt = project.laptop.ok("billing", &["report"]).await.stdout;
    assert_has(&receipt, &["**2 of 2 done**, 2 verified"]);
}
