//! Ways in which work might pass for checked, or a command for a person's, and do not.

use std::fs;

use super::{laptop::*, verify::*};
use crate::support::*;

const ITEM_CHECKS: &[&str] = &["--check", "--item-checks", "--sync", "tasks.md"];

fn gated() -> String {
    format!("- [ ] Schema\n  Check: `{CHECK}`\n")
}

#[tokio::test]
async fn work_after_the_pass_is_verified_again() {
    for project in [Project::new().await, Project::on_gateway("").await] {
        for breaks_it in [false, true] {
            let mut job = project.start(VERIFY).await;
            project.mend();
            job.agent.say("Go", [plan(&["☑ Test"]), work()]).await;
            assert_eq!(project.states().await, ["completed passed"]);
            if breaks_it {
                fs::remove_file(project.path("mended")).unwrap();
            }
            job.agent.go_on([done()]).await;
            job.ends_with(if breaks_it { 3 } else { 0 }).await;
            let state = if breaks_it { "pending failed" } else { "completed passed" };
            assert_eq!(project.states().await, [state]);
            assert_eq!(project.runs(), 2);
        }
    }
}

#[tokio::test]
async fn a_model_cannot_finish_a_plan_by_giving_up_an_item_whose_check_is_owed() {
    let project = Project::new().await;
    project.write("tasks.md", &gated());
    let mut job = project.start(ITEM_CHECKS).await;
    job.agent.say("Go", [set(&[("Schema", "cancelled")]), work()]).await;
    assert_has(&job.agent.last_result(), &["Kept, since their check has yet to pass"]);
    assert_eq!(project.session().await["status"], "active");
    job.ends_with(3).await;

    for giving_up in [set(&[("Test", "cancelled")]), plan(&[])] {
        let mut job = project.start(VERIFY).await;
        job.agent.say("Go", [plan(&["☑ Test"]), giving_up, work()]).await;
        assert_eq!(project.states().await, ["pending failed"]);
        job.ends_with(3).await;
    }
}

#[tokio::test]
async fn a_run_that_lacks_a_claims_check_does_not_close_its_item() {
    let verify: &[&str] = &["--check", "--verify", CHECK, "--sync", "tasks.md"];
    let cases = [
        (gated() + "- [ ] Docs\n", ITEM_CHECKS, verify),
        ("- [ ] Schema\n".to_owned(), verify, ITEM_CHECKS),
    ];
    for (text, flags, other_flags) in cases {
        let project = Project::new().await;
        project.write("tasks.md", &text);
        let mut job = project.start(flags).await;
        job.agent.say("Go", [tick("Schema").and_work()]).await;
        project.start(other_flags).await.ends_with(3).await;
        assert_eq!(project.states().await[0], "pending required");
        job.ends_with(3).await;
        assert_eq!(project.text("tasks.md"), text);
    }
}

#[tokio::test]
async fn a_tick_in_the_file_is_checked_though_a_run_without_checks_reads_it_first() {
    let project = Project::new().await;
    project.write("tasks.md", &gated());
    let mut job = project.start(ITEM_CHECKS).await;
    job.agent.say("Go", [work()]).await;
    let other = project.start(&["--sync", "tasks.md"]).await;
    project.write("tasks.md", &gated().replace("[ ]", "[x]"));
    other.ends_with(0).await;
    job.ends_with(3).await;
    assert_eq!(project.text("tasks.md"), gated());
}

#[tokio::test]
async fn an_item_that_is_restored_has_its_check_again() {
    let project = Project::new().await;
    project.write("tasks.md", &(gated() + "- [ ] Docs\n"));
    let mut job = project.start(ITEM_CHECKS).await;
    let session = project.session().await;
    project.edit("- [ ] Docs\n").await;
    let revision = session["revision"].to_string();
    project.laptop.ok("billing", &["restore", string(&session["id"]), &revision]).await;
    job.agent.say("Go", [tick("Schema"), work()]).await;
    assert_eq!(project.states().await, ["pending failed", "pending"]);
    job.ends_with(3).await;
}

#[tokio::test]
async fn checks_that_changed_during_a_run_are_refused_until_a_person_accepts_them() {
    let saves = [
        ("- [ ] Schema\n  Check: `touch stray`\n", "\"Schema\" gained the check: touch stray"),
        ("- [ ] Schema\n", "\"Schema\" lost the check: echo run"),
    ];
    for (flag, (save, told)) in
        ["--sync", "--plan"].into_iter().flat_map(|it| saves.map(|s| (it, s)))
    {
        let (project, flags) = (Project::new().await, ["--item-checks", flag, "tasks.md"]);
        project.write("tasks.md", &gated());
        let job = project.start(&flags).await;
        project.write("tasks.md", save);
        assert_has(&job.ends_with(0).await, &[told]);

        for _ in 0..2 {
            let ended = project.laptop.start_agent("billing", &flags).end("").await;
            assert!(ended.status == Some(1) && ended.stdout.is_empty(), "{ended:?}");
            assert_has(&ended.stderr, &[told, "give --accept-checks once"]);
        }
        let mut job = project.start(&[&flags[..], &["--accept-checks"]].concat()).await;
        job.agent.say("Go", [work()]).await;
        let said = job.ends_with(0).await;
        assert!(said.contains("Go on with") && !said.contains("--accept-checks"), "{said}");

        // Between runs, the file is the person's.
        project.write("tasks.md", "- [ ] Schema\n  Check: `true`\n");
        assert_has(&project.start(&flags).await.ends_with(0).await, &["runs: true"]);
    }
}

#[tokio::test]
async fn a_check_is_read_as_people_type_it_or_else_its_line_is_named() {
    let read =
        ["check: `a`", "CHECK : `b`", "- **check**: `c`", "__Check:__ `d`", "*Checks:* `e`."];
    let not_read = ["Check: make", "Check: run `make`", "**Checks:**", "_Check_: `a` and `b`"];
    let items = |lines: &[&str]| {
        String::from_iter(lines.iter().map(|line| format!("- [ ] Item\r\n  {line}\r\n")))
    };
    let project = Project::new().await;
    project.write("tasks.md", &format!("\u{feff}{}{}", items(&read), items(&not_read)));
    let said = project.start(ITEM_CHECKS).await.ends_with(3).await;
    for command in ["a", "b", "c", "d", "e"] {
        assert_has(&said, &[&format!("when \"Item\" is ticked, runs: {command}\n")]);
    }
    for line in [12, 14, 16, 18] {
        assert_has(&said, &[&format!("line {line} is not run")]);
    }
}

#[tokio::test]
async fn a_key_that_a_check_prints_is_not_stored() {
    let mut project = Project::new().await;
    project.laptop.variables.push(("DEPLOY_TOKEN", "tok-5b8d4026".into()));
    let mut job = project.start(&["--verify", "echo sent $DEPLOY_TOKEN; false"]).await;
    job.agent.say("Go", [plan(&["☑ Test"]), work()]).await;
    assert_has(&job.agent.last_recitation(), &["│ sent HIDDEN\n"]);
    job.ends_with(0).await;
    assert!(!project.session().await.to_string().contains("5b8d4026"));
}

#[tokio::test]
async fn the_receipt_credits_a_person_who_closes_a_claim_and_has_no_markup_of_a_models() {
    let project = Project::new().await;
    let mut job = project.start(VERIFY).await;
    let findings = ["---", "1. One", "+ Two", "WWW.example.com and GH-12, high-level"];
    let todos = json!([{"content": "Test", "status": "completed"}]);
    job.agent.say("Go", [write(json!({"todos": todos, "findings": findings})).and_work()]).await;
    project
        .edit(&format!(
            "- [x] Test\n\n## Findings\n\n- \\---\n- 1\\. One\n- \\+ Two\n- {}\n",
            findings[3]
        ))
        .await;
    job.ends_with(0).await;
    assert_has(
        &project.laptop.ok("billing", &["report"]).await.stdout,
        &[
            "| Test | ☑ done | a person",
            "- \\---\n- 1\\. One\n- \\+ Two\n- W\u{2060}WW.example.com and G\u{2060}H-12, high-level\n",
        ],
    );
}

#[tokio::test]
async fn another_tenant_cannot_report_a_check() {
    let project = Project::on_gateway("").await;
    let bobs_key =
        crate::gateway::operator::Operator::of(&project.rig.proxy).add_key(&["bob"]).await;
    let mut job = project.start(&[VERIFY, &["--session", "job"]].concat()).await;
    job.agent.say("Go", [plan(&["☑ Test"]).and_work()]).await;
    for name in ["job", string(&project.session().await["id"])] {
        let url = project.rig.proxy.url(&format!("/plantail/api/sessions/{name}/checks"));
        let report = json!({"results": [{"id": "1", "passed": [CHECK]}]});
        let put = http::request("PUT", &url).bearer(&bobs_key).json(report);
        assert_eq!(put.send().await.status, 404);
    }
    assert_eq!(project.states().await, ["pending claimed"]);
    job.ends_with(3).await;
}
