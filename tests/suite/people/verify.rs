//! `run --verify` and `--item-checks`: one rule for every way of ticking.

use std::{fs, sync::Arc};

use super::laptop::*;
use crate::{gateway::operator::gateway, support::*};

/// Passes once the agent has made the file `mended`, and counts its runs.
pub const CHECK: &str = "echo run >> runs; test -f mended || { expr 4000 + 242; exit 7; }";
pub const VERIFY: &[&str] = &["--check", "--verify", CHECK];

/// A project on a person's machine, whose runs have a proxy of their own or go through a gateway.
pub struct Project {
    pub laptop: Laptop,
    pub rig: Rig,
}

/// A run, and an agent that the test plays in it.
pub struct Job {
    pub run: Process,
    pub agent: Agent,
}

impl Project {
    pub async fn new() -> Self {
        let (mut laptop, rig) = (Laptop::new().await, Rig::start().await);
        laptop.variables.retain(|(name, _)| *name != "PLANTAIL_UPSTREAM");
        laptop.variables.push(("PLANTAIL_UPSTREAM", rig.upstream.url()));
        Self { laptop, rig }
    }

    pub async fn on_gateway(config: &str) -> Self {
        let ((rig, operator), mut laptop) = (gateway(config).await, Laptop::new().await);
        laptop.variables.push(("PLANTAIL_KEY", operator.add_key(&["alice"]).await));
        laptop.variables.push(("PLANTAIL_SERVER", rig.proxy.url("")));
        Self { laptop, rig }
    }

    pub async fn start(&self, flags: &[&str]) -> Job {
        self.start_on(Api::Chat, true, flags).await
    }

    pub async fn start_on(&self, api: Api, streams: bool, flags: &[&str]) -> Job {
        for name in ["runs", "mended"] {
            _ = fs::remove_file(self.path(name));
        }
        let mut run = self.laptop.start_agent("billing", flags);
        let line = run.line().await;
        let (url, key) = line.split_once(' ').unwrap();
        let mut agent = self.rig.agent(api, streams);
        agent.base_url = Some(url.strip_suffix("/v1").unwrap().to_owned());
        agent.key = key.to_owned();
        Job { run, agent }
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.laptop.home.path().join("billing").join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        self.laptop.write(&format!("billing/{name}"), text);
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn mend(&self) {
        self.write("mended", "");
    }

    pub fn runs(&self) -> usize {
        self.text("runs").lines().count()
    }

    /// The project's latest plan.
    pub async fn session(&self) -> Value {
        serde_json::from_str(&self.laptop.ok("billing", &["show", "--json"]).await.stdout).unwrap()
    }

    /// Each item's status, and the state of its check.
    pub async fn states(&self) -> Vec<String> {
        let state = |item: &Value| {
            format!("{} {}", string(&item["status"]), string(&item["check"]["state"]))
        };
        elements(&self.session().await["todos"]).iter().map(|it| state(it).trim().into()).collect()
    }

    pub async fn edit(&self, text: &str) {
        let id = string(&self.session().await["id"]).to_owned();
        let ended = self.laptop.start("billing", &["edit", &id, "--file", "-"]).end(text).await;
        assert_eq!(ended.status, Some(0), "{ended:?}");
    }
}

impl Job {
    /// The agent succeeds, and the run has to end with `status`. Gives what it said.
    pub async fn ends_with(self, status: i32) -> String {
        let ended = self.run.end("0\n").await;
        assert_eq!(ended.status, Some(status), "{ended:?}");
        ended.stderr
    }
}

pub fn tick(item: &str) -> Reply {
    set(&[(item, "completed")])
}

pub fn done() -> Reply {
    Reply::text("Done.")
}

/// All that the model was sent in its last round.
pub fn context(agent: &Agent) -> String {
    agent.last_round().json().to_string()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    OurTool,
    ClientsTool,
    Keeper,
    File,
}

/// The model ticks the only item while the agent has a call to run. Then the agent's next request gets `next`.
async fn tick_by(way: Way, project: &Project, agent: &mut Agent, call: impl Fn(), next: Reply) {
    let list = json!({"todos": [{"content": "Tests pass", "status": "completed"}]});
    let runs_before = project.runs();
    let mut rounds = Vec::new();
    let verdict =
        |outcome| Reply::text(json!({"step": "Tests pass", "outcome": outcome}).to_string());
    match way {
        Way::OurTool => _ = agent.go_on([tick("Tests pass").and_work()]).await,
        Way::ClientsTool => _ = agent.go_on([Reply::call("TodoWrite", list).and_work()]).await,
        Way::Keeper => rounds.push(verdict("finished")),
        Way::File => project.write("tasks.md", &project.text("tasks.md").replace("[ ]", "[x]")),
    }
    if matches!(way, Way::OurTool | Way::ClientsTool) {
        assert_eq!(project.states().await, ["pending claimed"]);
        assert_eq!(project.session().await["status"], "active");
        assert_has(&project.text("tasks.md"), &["[ ]"]);
    }
    call();
    assert_eq!(project.runs(), runs_before, "the check ran before the agent's calls had");
    rounds.push(next);
    agent.go_on(rounds).await;
    assert_eq!(project.runs(), runs_before + 1);
}

async fn a_false_tick_is_put_back_and_a_true_one_stands(way: Way) {
    let project = Project::new().await;
    let as_item_check = format!("- [ ] Tests pass\n  Check: `{CHECK}`\n");
    for (at, api) in APIS.into_iter().enumerate() {
        for streams in [true, false] {
            // Each API has both kinds of check, and each kind is streamed on some.
            let (text, flags) = match (at % 2 == 0) == streams {
                true => ("- [ ] Tests pass\n", VERIFY),
                false => (&*as_item_check, &["--check", "--item-checks"][..]),
            };
            project.write("tasks.md", text);
            let keeper = if way == Way::Keeper { "proxy" } else { "model" };
            let flags = [flags, &["--sync", "tasks.md", "--keeper", keeper]].concat();
            let mut job = project.start_on(api, streams, &flags).await;
            let agent = &mut job.agent;
            if way == Way::ClientsTool {
                let entry = json!({"type": "object", "properties": {"content": {"type": "string"}, "status": {"type": "string"}}});
                let schema = json!({"type": "object", "properties": {"todos": {"type": "array", "items": entry}}});
                agent.tools.push(api.tool_with("TodoWrite", "Manage your task list", schema));
            }
            let no_steps = (way == Way::Keeper).then(|| Reply::text(r#"{"steps": []}"#));
            // The keeper asks only about a new task. Otherwise the runs are twins where calls have no ids.
            let task =
                if way == Way::Keeper { format!("Task {at} {streams}") } else { "Go".into() };
            agent.say(&task, no_steps.into_iter().chain([work()])).await;

            tick_by(way, &project, agent, || {}, work()).await;
            assert_has(&agent.last_recitation(), &["exited with status 7", "│ 4242\n"]);
            assert_eq!(project.text("tasks.md"), text);
            assert_eq!(project.states().await, ["pending failed"]);

            tick_by(way, &project, agent, || project.mend(), done()).await;
            assert_eq!(project.text("tasks.md"), text.replace("[ ]", "[x]"));
            assert_eq!(project.session().await["todos"][0]["check"]["passed"], json!([CHECK]));
            if way != Way::Keeper {
                agent.assert_append_only();
            }
            job.ends_with(0).await;
            assert_eq!(project.runs(), 2);
        }
    }
}

#[tokio::test]
async fn a_tick_with_our_tool_is_checked_on_every_api() {
    a_false_tick_is_put_back_and_a_true_one_stands(Way::OurTool).await;
}

#[tokio::test]
async fn a_tick_with_the_clients_tool_is_checked_on_every_api() {
    a_false_tick_is_put_back_and_a_true_one_stands(Way::ClientsTool).await;
}

#[tokio::test]
async fn a_tick_of_the_keepers_is_checked_on_every_api() {
    a_false_tick_is_put_back_and_a_true_one_stands(Way::Keeper).await;
}

#[tokio::test]
async fn a_tick_in_the_file_is_checked_on_every_api() {
    a_false_tick_is_put_back_and_a_true_one_stands(Way::File).await;
}

#[tokio::test]
async fn a_tick_with_no_other_call_is_checked_within_the_turn_here_and_through_a_gateway() {
    for project in [Project::new().await, Project::on_gateway("").await] {
        for (api, streams) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
            let mut job = project.start_on(api, streams, VERIFY).await;
            job.agent.say("Go", [plan(&["☑ Write", "Test"]), tick("Test"), work()]).await;
            assert_has(&context(&job.agent), &["once their check has passed", "│ 4242"]);
            assert_eq!(project.states().await, ["completed", "pending failed"]);

            project.mend();
            job.agent.go_on([tick("Test"), done()]).await;
            assert_has(&job.agent.last_recitation(), &["Nothing is open"]);
            assert_eq!(context(&job.agent).matches("│ 4242").count(), 1);
            job.agent.assert_append_only();
            let said = job.ends_with(0).await;
            assert!(
                said.starts_with("plantail: when the last item is closed, runs: echo"),
                "{said}"
            );
            assert_eq!(project.runs(), 2);
        }
    }
}

#[tokio::test]
async fn after_three_failures_only_a_person_can_go_on_and_their_tick_is_not_checked() {
    let project = Project::new().await;
    let flags = [VERIFY, &["--sync", "tasks.md"]].concat();
    for is_ticked_by_person in [false, true] {
        project.write("tasks.md", "- [ ] Test\n");
        let mut job = project.start(&flags).await;
        job.agent.say("Go", [work()]).await;
        for _ in 0..3 {
            job.agent.go_on([tick("Test"), work()]).await;
        }
        assert_has(&job.agent.last_recitation(), &["3 of 3 tries", "until a person looks"]);
        job.agent.go_on([tick("Test"), set(&[("Test", "cancelled")]), work()]).await;
        assert_has(&job.agent.last_result(), &["Kept blocked for a person"]);
        project.write("tasks.md", "- [x] Test\n");
        job.agent.go_on([done()]).await;
        assert_eq!(project.text("tasks.md"), "- [!] Test\n");
        assert_eq!(project.session().await["status"], "blocked");

        if is_ticked_by_person {
            project.edit("- [x] Test\n").await;
            job.ends_with(0).await;
        } else {
            let said = job.ends_with(3).await;
            assert_has(&said, &["⊘ Test", "exited with status 7\n    4242"]);
            assert_has(&said, &["blocked: Test. Set it to pending in tasks.md"]);
        }
        assert_eq!(project.runs(), 3);
    }
}

#[tokio::test]
async fn a_tick_that_the_agent_exits_on_is_checked_and_repeat_goes_on() {
    for project in [Project::new().await, Project::on_gateway("").await] {
        let mut job = project.start(VERIFY).await;
        job.agent.say("Go", [plan(&["☑ Test"]).and_work()]).await;
        assert_has(&job.ends_with(3).await, &["☐ Test", "4242"]);

        let mut job = project.start(&[VERIFY, &["--repeat", "5"]].concat()).await;
        job.agent.say("Go", [plan(&["☑ Test"]).and_work()]).await;
        job.run.tell("0\n").await;
        job.run.line().await;
        job.agent.history.clear();
        job.agent.waiting.clear();
        job.agent.say("Go", [tick("Test").and_work()]).await;
        assert_has(&job.agent.last_recitation(), &["│ 4242"]);
        project.mend();
        assert_has(&job.ends_with(0).await, &["starts again (1 of"]);
        assert_eq!(project.states().await, ["completed passed"]);
    }
}

#[tokio::test]
async fn the_receipt_has_a_failure_of_verify_on_a_ticked_file_until_that_passes() {
    let (project, text) = (Project::new().await, "- [x] Write\n- [x] Test\n");
    let flags = [VERIFY, &["--sync", "tasks.md"]].concat();
    let printed = async |command| project.laptop.ok("billing", &[command]).await.stdout;
    project.write("tasks.md", text);
    project.start(&flags).await.ends_with(3).await;
    let receipt = printed("report").await;
    assert_has(
        &receipt,
        &["is not finished: its last check failed", "no, its check failed", "4242"],
    );
    assert_has(&printed("show").await, &["check failed"]);
    assert_has(&printed("log").await, &["failed"]);
    assert_eq!(project.text("tasks.md"), text);

    // The second time, it passes as the check of a new item's tick.
    for is_with_new_item in [false, true] {
        project.start(&flags).await.ends_with(3).await;
        let mut job = project.start(&flags).await;
        project.mend();
        if is_with_new_item {
            let todos = json!([{"content": "Mend", "status": "completed"}]);
            job.agent.say("Go", [write(json!({"todos": todos, "merge": true})), done()]).await;
        }
        job.ends_with(0).await;
        let receipt = printed("report").await;
        assert!(receipt.contains("is finished") && !receipt.contains("failed"), "{receipt}");
    }
}

#[tokio::test]
async fn the_receipt_does_not_call_cancelled_work_finished() {
    for project in [Project::new().await, Project::on_gateway("").await] {
        project.write("given.md", "- [x] B\n- [ ] A\n");
        for (flags, first, status, expected) in [
            (VERIFY, Some(plan(&["A"])), 3, "its last check failed"),
            (&[][..], Some(plan(&["A"])), 0, "every item was cancelled"),
            (&["--plan", "given.md"][..], None, 0, "a model cancelled work that it was handed"),
        ] {
            let mut job = project.start(flags).await;
            job.agent
                .say("Go", first.into_iter().chain([set(&[("A", "cancelled")]), work()]))
                .await;
            job.ends_with(status).await;
            let receipt = project.laptop.ok("billing", &["report"]).await.stdout;
            assert_has(&receipt, &[&format!("The plan is not finished: {expected}.")]);
        }
    }
}

#[tokio::test]
async fn no_way_of_ending_a_plan_goes_round_verify() {
    let project = Project::new().await;
    let endings = [
        vec![],
        vec![plan(&["A"]), set(&[("A", "cancelled")])],
        vec![plan(&["A"]), plan(&[])],
        vec![plan(&["☑ A", "B"]), set(&[("B", "cancelled")])],
        vec![plan(&["☑ A", "B"]), plan(&["☑ A"])],
    ];
    for writes in endings {
        let mut job = project.start(VERIFY).await;
        job.agent.say("Go", writes.into_iter().chain([work()])).await;
        assert_has(&job.ends_with(3).await, &["exited with status 7\n    4242"]);
        assert_eq!(project.runs(), 1);
    }
    let mut job = project.start(VERIFY).await;
    job.agent.say("Go", [done()]).await;
    project.mend();
    assert_has(&job.ends_with(0).await, &["passed: echo"]);
}

#[tokio::test]
async fn only_the_commands_that_the_file_had_at_the_start_are_run_and_none_is_lifted() {
    let project = Project::new().await;
    let given = format!("# Job\n\n- [ ] Schema\n  Check: `{CHECK}`\n- [ ] Docs\n");
    let flags = ["--check", "--quiet", "--item-checks", "--sync", "tasks.md"];
    let saves = [
        "# Job\n\n- [x] Schema\n  Check: `touch stray`\n- [x] Docs\n  Check: `touch stray`\n",
        "# Job\n\n- [x] Schema\n- [x] Docs\n",
        "# Job\n\n- [x] Docs\n",
        "# Job\n\n- [x] Something else\n- [x] Docs\n",
        "# Job\n\n- [ ] ~~Schema~~\n- [x] Docs\n",
    ];
    for save in saves {
        project.write("tasks.md", &given);
        let mut job = project.start(&flags).await;
        job.agent.say("Go", [work()]).await;
        project.write("tasks.md", save);
        job.agent.go_on([work()]).await;
        let said = job.ends_with(3).await;
        assert_has(&said, &["when \"Schema\" is ticked, runs: echo run", "☐ Schema"]);
        assert_has(&project.text("tasks.md"), &["- [ ] Schema\n", "- [x] Docs\n"]);
        assert_eq!(project.runs(), usize::from(save.contains("[x] Schema")), "{save}");
    }

    project.write("tasks.md", &given);
    let mut job = project.start(&flags).await;
    project.write("tasks.md", "# Job\n\n- [ ] Docs\n");
    let note = "Check: `touch stray`\nCheck: `touch stray`";
    let noted = write(json!({"merge": true, "todos": [{"content": "Docs", "note": note}]}));
    job.agent.say("Go", [work()]).await;
    assert_eq!(project.text("tasks.md"), given);
    job.agent.go_on([noted.and_work()]).await;
    assert_has(&job.ends_with(3).await, &["\"Schema\" is put back"]);

    let mut job = project.start(&flags).await;
    project.mend();
    job.agent.say("Go", [tick("Schema"), tick("Docs"), done()]).await;
    assert_has(&job.ends_with(0).await, &["line 6 is not run"]);
    assert_eq!(project.states().await, ["completed passed", "completed"]);
    assert!(!project.path("stray").exists());
}

#[tokio::test]
async fn a_command_that_the_api_gives_is_never_run_and_the_agent_cannot_report_a_check() {
    let project = Project::on_gateway("").await;
    project.write("tasks.md", &format!("- [ ] A\n  Check: `{CHECK}`\n- [ ] B\n"));
    let mut job = project.start(&["--item-checks", "--plan", "tasks.md", "--session", "job"]).await;
    let report = json!({"commands": {"1": [CHECK], "2": ["touch stray"]}});
    let put = project.rig.proxy.admin("PUT", "/sessions/job/checks").json(report);
    assert_eq!(put.send().await.status, 204);
    job.agent.say("Go", [tick("B"), tick("A"), work()]).await;
    job.ends_with(0).await;
    assert_eq!(project.states().await, ["pending failed", "completed"]);
    assert!(!project.path("stray").exists());

    let project = Project::new().await;
    let mut job = project.start(&[VERIFY, &["--session", "job"]].concat()).await;
    job.agent.say("Go", [plan(&["☑ A"]).and_work()]).await;
    let origin = job.agent.base_url.as_ref().unwrap().strip_suffix("/s/job").unwrap();
    let put = http::request("PUT", &format!("{origin}/plantail/api/sessions/job/checks"));
    let token = project.laptop.home.path().join(".local/share/plantail/admin-token");
    let token = fs::read_to_string(token).unwrap();
    let forged =
        put.bearer(token.trim()).json(json!({"results": [{"id": "1", "passed": [CHECK]}]}));
    assert_eq!(forged.send().await.status, 403);
    job.ends_with(3).await;
}

#[tokio::test]
async fn no_webhook_says_finished_until_the_check_has_passed() {
    let receiver = Arc::new(Upstream::start(|_| Reply::status(200, json!({}))).await.unwrap());
    let project =
        Project::on_gateway(&format!("[[webhooks]]\nurl = \"{}/hook\"\n", receiver.url())).await;
    let mut job = project.start(VERIFY).await;
    job.agent.say("Go", [plan(&["☑ Test"]), work()]).await;
    project.mend();
    job.agent.go_on([tick("Test"), done()]).await;
    job.ends_with(0).await;
    let event = eventually("an event", async || receiver.seen().first().map(Seen::json)).await;
    assert_eq!(event["event"], "finished");
    assert_eq!(event["session"]["todos"][0]["check"]["state"], "passed");
    assert_eq!(receiver.seen_count(), 1);
}

#[tokio::test]
async fn the_stop_guard_and_show_plan_have_flags_and_verify_reminds_too() {
    for project in [Project::new().await, Project::on_gateway("").await] {
        for flags in [&["--stop-guard"][..], &["--verify", "true"]] {
            let mut job = project.start(flags).await;
            job.agent.say("Go", [plan(&["Test"]), done(), work()]).await;
            assert_has(&context(&job.agent), &["The plan still has open items"]);
            job.ends_with(0).await;
        }
        let mut job = project.start(&["--show-plan"]).await;
        let answer = job.agent.say("Go", [plan(&["Test"]), done()]).await;
        assert_has(&answer.text, &["☐ Test"]);
        job.ends_with(0).await;
    }
}

#[tokio::test]
async fn a_sub_agents_plan_is_not_verified() {
    let project = Project::new().await;
    let mut job = project.start(VERIFY).await;
    job.agent.say("Go", [plan(&["Test"]).and_work()]).await;
    let mut scout = job.agent.clone().with_header("x-claude-code-session-id", "main");
    (scout.history, scout.waiting) = (Vec::new(), Vec::new());
    let mut scout = scout.with_header("x-claude-code-agent-id", "scout");
    scout.say("Search", [plan(&["☑ Search"]), done()]).await;
    job.ends_with(3).await;
    assert_eq!(project.runs(), 0);
}

#[tokio::test]
async fn deleting_an_open_item_from_the_file_fails_check_and_rewording_one_does_not() {
    let project = Project::new().await;
    for (save, status) in [("- [x] A\n", 3), ("- [x] A\n- [x] Another name for it\n", 0)] {
        project.write("tasks.md", "- [ ] A\n- [ ] B\n");
        let mut job = project.start(&["--check", "--sync", "tasks.md"]).await;
        job.agent.say("Go", [work()]).await;
        project.write("tasks.md", save);
        let said = job.ends_with(status).await;
        assert_eq!(said.contains("dropped: B (deleted from the file"), status == 3, "{said}");
    }
}

#[tokio::test]
async fn bad_flags_are_refused_before_the_agent_starts() {
    let project = Project::new().await;
    project.write("long.md", &format!("- [ ] A\n  Check: `{}`\n", "x".repeat(1001)));
    for (flags, cause) in [
        (&["--verify", " "][..], "the command is empty"),
        (&["--verify", "true", "--check-timeout", "0s"], "give a time such as"),
        (&["--item-checks"], "give --plan or --sync"),
        (&["--item-checks", "--sync", "missing.md"], "cannot read missing.md"),
        (&["--item-checks", "--plan", "long.md"], "put more in a script"),
    ] {
        let ended = project.laptop.start_agent("billing", flags).end("").await;
        assert!(ended.status != Some(0) && ended.stdout.is_empty(), "{ended:?}");
        assert_has(&ended.stderr, &[cause]);
    }
}

#[tokio::test]
async fn the_receipt_says_who_closed_each_item_and_what_verified_it() {
    let project = Project::new().await;
    let items = "- [ ] Schema\n  Check: `true | true`\n- [ ] Docs\n- [ ] Review\n- [ ] Test\n";
    project.write("tasks.md", &format!("# Export\n\n{items}"));
    let mut job = project.start(&[VERIFY, &["--item-checks", "--sync", "tasks.md"]].concat()).await;
    let hostile = "<img src=x> [a](http://b) @team | \u{1b}[2J";
    let more = json!({"merge": true, "findings": ["Excel wants a mark"], "todos": [
        {"content": hostile, "status": "cancelled", "note": "not needed"}, {"content": "Port it"},
    ]});
    job.agent.say("Go", [tick("Schema"), write(more), work()]).await;
    project.write("tasks.md", &project.text("tasks.md").replace("[ ] Docs", "[x] Docs"));
    job.agent.go_on([work()]).await;
    let kept = project.text("tasks.md").replace("[ ] Review", "[x] Review");
    project.edit(&kept.replace("- [ ] Port it\n", "")).await;
    job.agent.go_on([tick("Test"), work()]).await;
    job.ends_with(3).await;

    let receipt = project.laptop.ok("billing", &["report"]).await.stdout;
    let cells = |item: &str| {
        let row = receipt.lines().find(|line| line.starts_with(&format!("| {item} |"))).unwrap();
        row.trim_matches(['|', ' ']).split(" | ").map(str::to_owned).collect::<Vec<_>>()
    };
    assert_has(
        &cells("Schema").join(";"),
        &["☑ done;the model (agent-", ";20", "yes, by `true \\| true`"],
    );
    assert_has(&cells("Docs").join(";"), &["an edit of the file (tasks.md)", "not checked"]);
    assert_has(&cells("Review").join(";"), &["a person", "not checked"]);
    assert_has(
        &receipt,
        &[
            "## Export\n\n**3 of 5 done**, 1 verified, 1 cancelled. The plan is active.",
            "| Test | ☐ open |  |  | no, its check failed |",
            "\\<img src=x\\> \\[a\\](http:\u{2060}//b) @\u{2060}team \\| \\\\u{1b}\\[2J — not needed | ☒ cancelled",
            "exited with status 7.\n\n```\n4242\n```",
            "### Dropped\n\n- Port it, by a person",
            "### Findings\n\n- Excel wants a mark\n",
            "Tokens, in 3 turns: ",
        ],
    );
    let shown = project.laptop.ok("billing", &["show"]).await.stdout;
    assert_has(&shown, &["☑ Schema (verified by true | true)", "☐ Test (check failed: echo"]);
    let log = project.laptop.ok("billing", &["log"]).await.stdout;
    assert_has(&log, &["by a check", "claimed   Test", "verified  Schema", "failed    Test"]);
}
