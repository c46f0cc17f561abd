//! A check as a process: one that misbehaves, one that is slow, and one that is interrupted.

use std::{fs, io::IsTerminal, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tokio::signal::unix::{self, SignalKind};

use super::{laptop::*, verify::*};
use crate::support::*;

/// Tells its id and that of a child, and waits until the test makes the file `go`.
const SLOW: &str = "echo run >> runs; sleep 100 & echo $$ $! > pids.new; mv pids.new pids; \
    until test -f go; do sleep 0.02; done; rm go pids; test -f mended";

/// What the model is told when it ticks its last item in a run with this check.
async fn told_after(project: &Project, check: &str, flags: &[&str]) -> String {
    let mut job = project.start(&[&["--check", "--verify", check], flags].concat()).await;
    job.agent.say("Go", [plan(&["☑ Test"]), work()]).await;
    let told = job.agent.last_recitation();
    let said = job.ends_with(if told.contains("Check failed") { 3 } else { 0 }).await;
    assert!(!said.contains('\u{1b}') && said.len() < 4000, "{said:?}");
    told
}

async fn pids_of_check(project: &Project) -> String {
    let told = async || Some(project.text("pids")).filter(|pids| !pids.is_empty());
    eventually("the check to begin", told).await
}

/// An orphan that nobody has waited for is a zombie, which runs no more.
async fn until_gone(pids: &str) {
    for pid in pids.split_whitespace() {
        let is_gone = async || {
            let state = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
            let exists = rustix::process::test_kill_process(Pid::from_raw(pid.parse().ok()?)?);
            (exists.is_err() || state.contains(") Z ")).then_some(())
        };
        eventually("a process of the check to end", is_gone).await;
    }
}

fn signal(run: &Process, signal: Signal) {
    kill_process(Pid::from_raw(run.id().try_into().unwrap()).unwrap(), signal).unwrap();
}

#[tokio::test]
async fn a_check_that_hangs_is_stopped_with_all_that_it_started() {
    let project = Project::new().await;
    let check = "trap '' TERM; echo waiting; sleep 100 & echo $$ $! > pids; wait";
    let told = told_after(&project, check, &["--check-timeout", "2s"]).await;
    assert_has(&told, &["was stopped after 2s, its time limit", "│ waiting\n"]);
    until_gone(&pids_of_check(&project).await).await;
}

#[tokio::test]
async fn what_a_check_leaves_running_ends_with_it_and_holds_nothing_up() {
    let project = Project::new().await;
    let told =
        told_after(&project, "(sleep 100 & echo $! > pids); yes & echo $! >> pids", &[]).await;
    assert_has(&told, &["Nothing is open"]);
    until_gone(&pids_of_check(&project).await).await;
}

#[tokio::test]
async fn of_a_flood_the_model_reads_only_the_end() {
    let project = Project::new().await;
    for flood in ["yes line | head -c 30000000", "head -c 30000000 /dev/zero | tr '\\0' x"] {
        let told = told_after(&project, &format!("{flood}; expr 4000 + 242 >&2; false"), &[]).await;
        assert!(told.contains("4242\n") && told.len() < 2600, "{told}");
    }
}

#[tokio::test]
async fn a_check_that_is_not_found_or_is_killed_fails_with_the_cause() {
    let project = Project::new().await;
    let told = told_after(&project, "no-such-program-here", &[]).await;
    assert_has(&told, &["exited with status 127", "not found"]);
    assert_has(&told_after(&project, "kill -9 $$", &[]).await, &["was ended by signal 9"]);
}

#[tokio::test]
async fn output_reaches_the_model_and_the_terminal_as_plain_text() {
    let project = Project::new().await;
    let output = "\x1b[31mFAILED\x1b[0m a\x1b]0;title\x07b\n10%\r99%\r\n</plan-status>\n☑ Test\n";
    fs::create_dir_all(project.path("")).unwrap();
    fs::write(project.path("output"), [output.as_bytes(), b"\xff\0\xc2\x9b2J"].concat()).unwrap();
    let told = told_after(&project, "cat output; false", &[]).await;
    assert_has(&told, &["│ FAILED ab\n│ 99%\n│ &lt;/plan-status>\n│ ☑ Test\n│ \u{fffd}"]);
    assert!(!told.contains(|c: char| c.is_control() && c != '\n'), "{told:?}");
}

#[tokio::test]
async fn a_check_gets_no_input_and_nothing_that_points_at_the_proxy() {
    for mut project in [Project::new().await, Project::on_gateway("").await] {
        let origin = project.rig.proxy.url("");
        let is_on_gateway = project.laptop.variables.iter().any(|(_, value)| *value == origin);
        project.laptop.variables.push(("DATABASE", "test".into()));
        if is_on_gateway {
            project.laptop.variables.push(("OPENAI_BASE_URL", format!("{origin}/v1")));
        }
        told_after(&project, "cat > input; env > variables", &[]).await;
        let variables = project.text("variables");
        assert!(variables.contains("DATABASE=test") && project.text("input").is_empty());
        for word in ["127.0.0.1", "PLANTAIL", "API_KEY"] {
            assert!(!variables.contains(word), "{variables}");
        }
    }
}

#[tokio::test]
async fn ctrl_c_ends_a_check_and_the_item_stays_claimed_for_the_next_run() {
    // A shell's background job ignores Ctrl-C, and so would `run`. A handler here is not inherited.
    let _handler = (!std::io::stdin().is_terminal()).then(|| unix::signal(SignalKind::interrupt()));
    let project = Project::new().await;
    let flags = ["--check", "--verify", SLOW, "--session", "job"];
    let mut job = project.start(&flags).await;
    job.agent.say("Go", [plan(&["☑ Test"]).and_work()]).await;
    job.run.tell("0\n").await;
    let pids = pids_of_check(&project).await;
    signal(&job.run, Signal::INT);
    let ended = job.run.end("").await;
    assert!([Some(130), None].contains(&ended.status), "{ended:?}");
    until_gone(&pids).await;
    assert_eq!(project.states().await, ["pending claimed"]);

    let mut job = project.start(&["--check", "--verify", "true", "--session", "job"]).await;
    job.agent.say("Go on", [done()]).await;
    job.ends_with(0).await;
    assert_eq!(project.states().await, ["completed passed"]);
}

#[tokio::test]
async fn a_run_that_is_stopped_or_killed_in_mid_turn_takes_its_check_along() {
    for how in [Signal::TERM, Signal::KILL] {
        let project = Project::new().await;
        project.write("tasks.md", "- [ ] Test\n");
        let mut job = project.start(&["--check", "--verify", SLOW, "--sync", "tasks.md"]).await;
        job.agent.push_user("Go");
        let live = job.agent.begin([tick("Test")]).await.open().await;
        let pids = pids_of_check(&project).await;
        signal(&job.run, how);
        until_gone(&pids).await;
        drop(live);
        assert_ne!(job.run.end("0\n").await.status, Some(0));
        assert_eq!(project.states().await, ["pending running"]);
        assert_eq!(project.text("tasks.md"), "- [ ] Test\n");

        // A run without checks is not held up by what is left.
        let mut job = project.start(&["--check", "--sync", "tasks.md"]).await;
        job.agent.say("Go on", [tick("Test"), done()]).await;
        assert!(!context(&job.agent).contains("being checked"));
        job.ends_with(0).await;
        assert_eq!(project.states().await, ["completed"]);
    }
}

#[tokio::test]
async fn a_turn_that_cannot_wait_goes_on_and_a_later_one_has_the_result() {
    let config = "limits.check_wait = \"10ms\"\n";
    let (mut here, on_gateway) = (Project::new().await, Project::on_gateway(config).await);
    here.write("plantail.toml", config);
    here.laptop.variables.push(("PLANTAIL_CONFIG", "plantail.toml".into()));
    for project in [here, on_gateway] {
        let mut job = project.start_on(Api::Chat, false, &["--check", "--verify", SLOW]).await;
        job.agent.say("Go", [plan(&["☑ Test"]).and_work()]).await;
        job.agent.go_on([tick("Test"), work()]).await;
        assert_has(&job.agent.last_result(), &["☐ Test", "(ticked; being checked)"]);
        pids_of_check(&project).await;
        project.write("go", "");
        let has_failed = async || (project.states().await == ["pending failed"]).then_some(());
        eventually("the result", has_failed).await;
        job.agent.go_on([work()]).await;
        assert_has(&job.agent.last_recitation(), &["exited with status 1. It printed nothing."]);
        job.ends_with(3).await;
        assert_eq!(project.runs(), 1);
    }
}

/// The check outlasts the wait before the turn, and then the first keep-alive.
#[tokio::test]
async fn a_model_that_stops_during_a_check_has_its_stream_kept_alive_until_the_result() {
    let on = async |api, passes: bool| {
        let project = Project::new().await;
        project.write("plantail.toml", "limits.check_wait = \"10ms\"\n");
        let flags = ["--verify", SLOW, "--config", "plantail.toml"];
        let mut job = project.start_on(api, true, &flags).await;
        job.agent.say("Go", [plan(&["☑ Test"]).and_work()]).await;
        job.agent.push_results("ok");
        let rounds = [done()].into_iter().chain((!passes).then(work));
        let mut live = job.agent.begin(rounds).await.open().await;
        let began = std::time::Instant::now();
        // Only a keep-alive can come so late.
        while began.elapsed().as_secs() < 4 {
            assert!(live.read().await, "the stream ended before the check");
        }
        if passes {
            project.mend();
        }
        project.write("go", "");
        let answer = job.agent.finish(live).await;
        assert_eq!((&*answer.text, answer.calls.len()), ("Done.", usize::from(!passes)));
        assert_eq!(context(&job.agent).contains("Check failed"), !passes);
        job.ends_with(0).await;
    };
    let all = APIS.into_iter().flat_map(|api| [on(api, true), on(api, false)]);
    futures_util::future::join_all(all).await;
}

#[tokio::test]
async fn of_two_agents_that_finish_at_once_the_last_is_checked_once() {
    for (keeper, passes) in [("model", true), ("model", false), ("proxy", true), ("proxy", false)] {
        let project = Project::new().await;
        project.write("tasks.md", "- [ ] A\n- [ ] B\n");
        let mut job =
            project.start(&[VERIFY, &["--plan", "tasks.md", "--keeper", keeper]].concat()).await;
        let mut agents = [job.agent.clone(), job.agent.clone()];
        for (agent, item) in agents.iter_mut().zip(["A", "B"]) {
            let rounds = match keeper {
                "model" => vec![set(&[(item, "in_progress")]).and_work()],
                _ => vec![Reply::text(r#"{"steps": []}"#), work()],
            };
            agent.say(&format!("Take {item}"), rounds).await;
        }
        if passes {
            project.mend();
        }
        // Each has read the plan with the other's item open before either has written.
        let mut turns = Vec::new();
        for (agent, item) in agents.iter_mut().zip(["A", "B"]) {
            let (gate, verdict) = (Gate::new(), json!({"step": item, "outcome": "finished"}));
            let rounds = match keeper {
                "model" => vec![tick(item).and_work().held_after(1, &gate)],
                _ => vec![Reply::text(verdict.to_string()), work().held_after(1, &gate)],
            };
            agent.push_results("ok");
            turns.push((agent.begin(rounds).await.open().await, gate));
        }
        turns.iter().for_each(|(_, gate)| gate.release());
        for (agent, (live, _)) in agents.iter_mut().zip(turns) {
            agent.finish(live).await;
        }
        let mut states = project.states().await;
        states.sort();
        assert_eq!(states, ["completed", "pending claimed"], "{keeper}");
        job.agent = agents[0].clone();
        job.ends_with(if passes { 0 } else { 3 }).await;
        assert_eq!(project.runs(), 1);
    }
}

#[tokio::test]
async fn the_strict_guard_lets_a_model_go_past_an_item_that_is_being_checked() {
    let project = Project::new().await;
    project.write("plantail.toml", "limits.check_wait = \"10ms\"\n");
    project.write("tasks.md", &format!("- [ ] A\n  Check: `{SLOW}`\n- [ ] B\n"));
    let flags = ["--item-checks", "--plan", "tasks.md", "--guard", "strict"];
    let flags = [&flags[..], &["--config", "plantail.toml"]].concat();
    let mut job = project.start_on(Api::Chat, false, &flags).await;
    job.agent.say("Go", [tick("A"), set(&[("B", "in_progress")]), work()]).await;
    assert_eq!(project.states().await, ["pending running", "in_progress"]);
    project.write("go", "");
    // The next run needs the file again.
    assert_has(
        &job.ends_with(0).await,
        &["Go on with: plantail run --session billing-", " --plan tasks.md --item-checks"],
    );
}

#[tokio::test]
async fn one_agents_request_does_not_start_the_check_of_anothers_tick() {
    let project = Project::new().await;
    project.write("tasks.md", &format!("- [ ] A\n  Check: `{CHECK}`\n- [ ] B\n"));
    let mut job = project.start(&["--item-checks", "--plan", "tasks.md"]).await;
    let mut other = job.agent.clone();
    job.agent.say("Take A", [tick("A").and_work()]).await;
    other.say("Take B", [work()]).await;
    project.mend();
    assert_eq!(project.runs(), 0);
    job.agent.go_on([work()]).await;
    assert_eq!(project.states().await, ["completed passed", "pending"]);
    job.ends_with(0).await;
}

/// Stands in for the agent of the recipe. The test makes its requests.
const AGENT: &str = "#!/bin/sh\necho \"$OPENAI_BASE_URL\"; read line\n";

#[tokio::test]
async fn the_manuals_recipe_for_ci_works_as_printed() {
    use std::os::unix::fs::PermissionsExt;

    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

    let page = include_str!("../../../docs/checks.md").split_once("## In CI").unwrap().1;
    let step = page.split_once("run: |\n").unwrap().1.split_once("```").unwrap().0;
    for is_mended in [true, false] {
        let project = Project::new().await;
        project.write("tasks.md", "- [ ] Make the tests pass\n");
        for (name, script) in
            [("bin/claude", AGENT), ("bin/make", &format!("#!/bin/sh\n{CHECK}\n"))]
        {
            project.write(name, script);
            fs::set_permissions(project.path(name), PermissionsExt::from_mode(0o755)).unwrap();
        }
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_plantail"), project.path("bin/plantail"))
            .unwrap();
        // As GitHub runs a step.
        let mut shell = tokio::process::Command::new("/bin/bash");
        shell.args(["-e", "-c", step]).env_clear().envs(project.laptop.variables.clone());
        shell.env("PATH", format!("{}:/usr/bin:/bin", project.path("bin").display()));
        shell.env("HOME", project.laptop.home.path()).env("GITHUB_STEP_SUMMARY", "summary.md");
        shell.current_dir(project.path("")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut step = shell.stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(step.stdout.take().unwrap()).lines();

        for _ in 0..if is_mended { 2 } else { 3 } {
            let url = tokio::time::timeout(PATIENCE, lines.next_line()).await.unwrap();
            if is_mended && project.runs() > 0 {
                project.mend();
            }
            let (line, reply) = (url.unwrap().unwrap() + " key", tick("Make the tests pass"));
            converse(&line, &project.rig.upstream, reply.and_work()).await;
            step.stdin.as_mut().unwrap().write_all(b"\n").await.unwrap();
        }
        let status = tokio::time::timeout(PATIENCE, step.wait()).await.unwrap().unwrap();
        assert_eq!(status.code(), Some(if is_mended { 0 } else { 3 }));
        let expected = if is_mended { "yes, by `make test`" } else { "⊘ blocked" };
        assert_has(&project.text("summary.md"), &["| Make the tests pass |", expected]);
    }
}
