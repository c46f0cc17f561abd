//! A plan's document is kept whole, and comes back up to date.

use super::{as_owner, laptop::*, on_session, planned};
use crate::support::*;

const TASKS: &str = "\u{feff}# CSV export\r\n\r\nNever touch the `migrations`.\r\n<!-- private -->\r\n\r\n\
    ## Phase 1\r\n\r\n* [ ] Schema\r\n* Ask Ann\r\n* [ ] Docs\r\n- **Status:** pending";

fn ticks(content: &str) -> Reply {
    let todos = json!({"merge": true, "todos": [{"content": content, "status": "completed"}]});
    Reply::call("todo_write", todos).and_work()
}

async fn markdown(agent: &Agent) -> String {
    on_session(agent, "GET", "/todo.md").send().await.text()
}

#[tokio::test]
async fn a_document_comes_back_with_only_its_ticks_changed() {
    let rig = Rig::start().await;
    let mut agent = planned(&rig, &["Old"]).await;
    assert_eq!(markdown(&agent).await, "- [ ] Old <!-- id: 1 -->\n");

    let saved = on_session(&agent, "PUT", "/todo.md").body(TASKS).send().await;
    assert_eq!(saved.text(), TASKS);
    assert_has(saved.header("x-plantail-remark").unwrap(), &["line 9", "read as text"]);
    agent.say("Go on", [work()]).await;
    agent.say("Go on", [ticks("Schema")]).await;
    let ticked = TASKS.replace("[ ] Schema", "[x] Schema");
    assert_eq!(markdown(&agent).await, ticked);

    // This changes nothing in the plan.
    let commented = ticked.replace("private", "still private");
    on_session(&agent, "PUT", "/todo.md").body(commented.clone()).send().await;
    assert_eq!(markdown(&agent).await, commented);
}

#[tokio::test]
async fn a_brief_that_is_changed_elsewhere_is_changed_in_the_document() {
    let rig = Rig::start().await;
    let agent = planned(&rig, &["Old"]).await;
    let file = "# Export\n\nBe quick.\n<!-- mine -->\n\n## One\n\n- [ ] Schema\n";
    on_session(&agent, "PUT", "/todo.md").body(file).send().await;
    let plan = json!({"todos": [{"content": "Schema"}], "brief": "# Export\n\nBe careful."});
    on_session(&agent, "PUT", "").json(plan).send().await.ok();
    assert_eq!(
        markdown(&agent).await,
        "# Export\n\nBe careful.\n\n<!-- mine -->\n\n## One\n\n- [ ] Schema\n"
    );
}

#[tokio::test]
async fn a_long_item_is_cut_for_the_model_and_stays_whole_in_the_document() {
    let rig = Rig::start().await;
    let agent = planned(&rig, &["Old"]).await;
    let file = format!("- [ ] B\n- [ ] {}\n", "x".repeat(2001));
    let saved = on_session(&agent, "PUT", "/todo.md").body(file.clone()).send().await;
    assert_has(saved.header("x-plantail-remark").unwrap(), &["item 2", "over 2000 characters"]);
    assert_eq!(agent.stored().await["todos"][1]["content"], "x".repeat(1999) + "…");
    assert_eq!(markdown(&agent).await, file);
}

#[tokio::test]
async fn a_document_is_deleted_with_its_session() {
    let rig = Rig::start().await;
    let agent = rig.agent(Api::Chat, true);
    as_owner(&agent, "PUT", "/sessions/job/todo.md").body(TASKS).send().await;
    assert_eq!(as_owner(&agent, "DELETE", "/sessions/job").send().await.status, 204);
    as_owner(&agent, "PUT", "/sessions/job")
        .json(json!({"todos": [{"content": "New"}]}))
        .send()
        .await;
    let again = as_owner(&agent, "GET", "/sessions/job/todo.md").send().await;
    assert_eq!(again.text(), "- [ ] New <!-- id: 1 -->\n");
}

#[tokio::test]
async fn a_plan_file_given_again_brings_its_changes_and_keeps_the_ticks() {
    let mut laptop = Laptop::new().await;
    laptop.write("shop/tasks.md", TASKS);
    let flags = ["--session", "job", "--plan", "tasks.md"];
    let mut run = laptop.start_agent("shop", &flags);
    converse(&run.line().await, &laptop.upstream, ticks("Schema")).await;
    assert_has(&run.end("0\n").await.stderr, &["line 9: this bullet has no box", "1 of 2 done"]);

    // An edit in between has the tick in it, which the file has not thereby taken back.
    laptop.write("shop/editor", r#"sed 's/Never/Do not/' "$1" > edited && cp edited "$1""#);
    laptop.variables.push(("EDITOR", "sh editor".into()));
    laptop.ok("shop", &["edit", "job"]).await;
    let shown = laptop.ok("shop", &["show", "job", "--markdown"]).await.stdout;
    assert_eq!(
        shown.trim_end(),
        TASKS.replace("[ ] Schema", "[x] Schema").replace("Never", "Do not")
    );

    let changed = TASKS.replace("* Ask Ann", "* [ ] Ask Ann");
    laptop.write("shop/tasks.md", &changed);
    let mut run = laptop.start_agent("shop", &flags);
    converse(&run.line().await, &laptop.upstream, work()).await;
    assert_has(&run.end("0\n").await.stderr, &["1 of 3 done"]);
    let shown = laptop.ok("shop", &["show", "job", "--markdown"]).await.stdout;
    assert!(
        shown.contains("* [x] Schema\r\n* [ ] Ask Ann\r\n") && shown.contains("Do not touch"),
        "{shown}"
    );
    assert_has(
        &laptop.ok("shop", &["show", "job", "--json"]).await.stdout,
        &[r#""file":"tasks.md""#],
    );
}

#[tokio::test]
async fn deleting_every_item_in_the_editor_clears_the_plan_and_keeps_the_text() {
    let mut laptop = Laptop::new().await;
    laptop.write("shop/tasks.md", "# Export\n\nBe quick.\n\n- [ ] Schema\n");
    laptop.ok("shop", &["edit", "job", "--file", "tasks.md"]).await;
    laptop.write("shop/editor", r#"grep -v Schema "$1" > edited && cp edited "$1""#);
    laptop.variables.push(("EDITOR", "sh editor".into()));
    assert_has(&laptop.ok("shop", &["edit", "job"]).await.stdout, &["No plan"]);
    let shown = laptop.ok("shop", &["show", "job", "--markdown"]).await.stdout;
    assert!(shown.starts_with("# Export\n\nBe quick.\n"), "{shown}");
}

#[tokio::test]
async fn a_document_is_exported_and_imported() {
    let (laptop, other) = (Laptop::new().await, Laptop::new().await);
    laptop.write("shop/tasks.md", TASKS);
    laptop.ok("shop", &["edit", "job", "--file", "tasks.md"]).await;
    other.write("shop/export.jsonl", &laptop.ok("shop", &["export"]).await.stdout);
    other.ok("shop", &["import", "export.jsonl"]).await;
    assert_eq!(other.ok("shop", &["show", "job", "--markdown"]).await.stdout, TASKS);
}
