//! `plantail run`: going on with a plan, and being held to one.

use super::laptop::*;
use crate::support::*;

#[tokio::test]
async fn continue_takes_this_projects_latest_unfinished_plan_and_keeps_it_through_a_clear() {
    let laptop = Laptop::new().await;
    laptop.plan_in("billing", &[], &["Older"]).await;
    assert_has(
        &laptop.plan_in("billing", &[], &["☑ Read", "▶ Export"]).await.stderr,
        &["run --continue -- sh"],
    );
    laptop.plan_in("billing", &[], &["☑ Finished"]).await;
    laptop.plan_in("website", &[], &["Pick colours"]).await;

    let mut run = laptop.start_agent("billing", &["--continue"]);
    let agent = run.line().await;
    for _ in 0..2 {
        assert_eq!(converse(&agent, &laptop.upstream, work()).await, ["Export"]);
    }
    assert_has(&run.end("0\n").await.stderr, &["going on with \"Read\", 1 of 2 done"]);

    let fresh = laptop.plan_in("notes", &["--continue"], &["Sort"]).await;
    assert_has(&fresh.stderr, &["notes has no unfinished plan", "0 of 1 done"]);
}

#[tokio::test]
async fn a_new_name_says_so_and_suggests_a_near_one() {
    let laptop = Laptop::new().await;
    for (name, remark) in [
        ("refactor", "plantail: \"refactor\" is a new session\n"),
        ("refactor", "plantail: 0 of 1 done"),
        ("refacter", "plantail: \"refacter\" is a new session; did you mean \"refactor\"?\n"),
    ] {
        let said = laptop.plan_in("billing", &["--session", name], &["A"]).await.stderr;
        assert!(said.starts_with(remark), "{said}");
    }
}

#[tokio::test]
async fn check_fails_a_command_that_succeeds_with_items_open() {
    let laptop = Laptop::new().await;
    laptop.write("billing/todo.md", "- [ ] Read\n- [ ] Export\n- [ ] ~~Port~~");
    for (items, status, expected) in [
        (["☑ Read", "Export"], "0\n", 3),
        (["☑ Read", "Export"], "7\n", 7),
        (["☑ Read", "☑ Export"], "0\n", 0),
    ] {
        let mut run = laptop.start_agent("billing", &["--plan", "todo.md", "--check", "--quiet"]);
        let recited = converse(&run.line().await, &laptop.upstream, plan(&items).and_work()).await;
        assert_eq!(recited, ["Read", "Export"]);
        let ended = run.end(status).await;
        assert_eq!(ended.status, Some(expected), "{ended:?}");
        assert_has(&ended.stderr, &["☒ Port"]);
        assert_eq!(ended.stderr.contains("☐ Export"), expected != 0);
    }

    let piped = laptop
        .start("billing", &["run", "--plan", "-", "--check", "--", "true"])
        .end("- [ ] Piped")
        .await;
    assert_eq!(piped.status, Some(3));
    assert_has(&piped.stderr, &["☐ Piped"]);
    let refused = laptop
        .start("billing", &["run", "--plan", "-", "--", "echo", "ran"])
        .end("Only prose")
        .await;
    assert_eq!((refused.status, &*refused.stdout), (Some(1), ""));
}

#[tokio::test]
async fn repeat_goes_on_while_items_are_open_and_the_last_run_closed_one() {
    let laptop = Laptop::new().await;
    laptop.write("billing/todo.md", "- [ ] A\n- [ ] B\n- [ ] C");
    // The limit, how many items are closed after each run, and the status.
    for (limit, closed, status) in [("9", &[1, 2, 3][..], 0), ("9", &[1, 1], 3), ("1", &[1, 2], 3)]
    {
        let mut run =
            laptop.start_agent("billing", &["--plan", "todo.md", "--repeat", limit, "--check"]);
        let mut before = 0;
        for closed in closed {
            let items = [&["☑ A", "☑ B", "☑ C"][..*closed], &["A", "B", "C"][*closed..]].concat();
            let recited =
                converse(&run.line().await, &laptop.upstream, plan(&items).and_work()).await;
            assert_eq!(recited, ["A", "B", "C"][before..]);
            before = *closed;
            run.tell("0\n").await;
        }
        let ended = run.end("").await;
        assert_eq!((ended.status, &*ended.stdout), (Some(status), ""), "{ended:?}");
    }
}

#[tokio::test]
async fn show_line_tells_of_the_plan_of_the_run_that_it_is_in_or_else_of_the_project() {
    let mut laptop = Laptop::new().await;
    let line = async |laptop: &Laptop| laptop.ok("billing", &["show", "--line"]).await.stdout;
    assert_eq!(line(&laptop).await, "");
    let made = std::fs::read_dir(laptop.home.path()).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(Vec::from_iter(made), ["billing"]);

    let script = r#"echo "$PLANTAIL_RUN"; echo "$OPENAI_BASE_URL key"; read line"#;
    let mut run = laptop.start("billing", &["run", "--", "sh", "-c", script]);
    let (of_run, agent) = (run.line().await, run.line().await);
    laptop.plan_in("billing", &[], &["☑ Read", "Other \u{1b}[2J\nwork"]).await;
    let of_project = "1/2 ☐ Other \\u{1b}[2J work\n";
    assert_eq!(line(&laptop).await, of_project);

    laptop.variables.push(("PLANTAIL_RUN", of_run.clone()));
    assert_eq!(line(&laptop).await, "");
    converse(&agent, &laptop.upstream, plan(&["A", "▶ B"]).and_work()).await;
    laptop.plan_in("billing", &[], &["Newer"]).await;
    assert_eq!(line(&laptop).await, "0/2 ▶ B\n");
    let guessed = format!("{}/1", of_run.rsplit_once('/').unwrap().0);
    assert_eq!(http::get(&guessed).send().await.status, 404);

    // A terminal multiplexer can keep the variable for longer than the run lasts.
    run.end("\n").await;
    assert_eq!(line(&laptop).await, "0/1 ☐ Newer\n");
}

#[tokio::test]
async fn continue_hands_over_another_git_branchs_plan_only_when_asked() {
    let gateway = Rig::start().await;
    for is_on_gateway in [false, true] {
        let mut laptop = Laptop::new().await;
        if is_on_gateway {
            laptop.variables.push(("PLANTAIL_SERVER", gateway.proxy.url("")));
            laptop.variables.push(("PLANTAIL_KEY", "key".into()));
        }
        let upstream = if is_on_gateway { &gateway.upstream } else { &laptop.upstream };
        // As in a worktree.
        laptop.write("billing/.git", "gitdir: ../git\n");
        let check_out = |name| laptop.write("git/HEAD", &format!("ref: refs/heads/{name}\n"));
        let play = async |flags: &[&str], reply| {
            let mut run = laptop.start_agent("billing", flags);
            let recited = converse(&run.line().await, upstream, reply).await;
            (recited, run.end("0\n").await.stderr)
        };

        check_out("main");
        play(&[], plan(&["Export"]).and_work()).await;
        check_out("fix/tax");
        assert_eq!(laptop.ok("billing", &["show", "--line"]).await.stdout, "");
        let (recited, said) = play(&["--continue"], plan(&["Round"]).and_work()).await;
        assert!(recited.is_empty(), "{recited:?}");
        assert_has(
            &said,
            &["\"Export\" is of the git branch main", "no unfinished plan on this branch"],
        );

        check_out("main");
        let (recited, said) = play(&["--continue"], work()).await;
        assert_eq!(recited, ["Export"]);
        let (_, advice) = said.split_once("To go on with it here: plantail run ").unwrap();
        let flags: Vec<_> = advice.split(' ').take(2).collect();
        assert_eq!(play(&flags, work()).await.0, ["Round"]);
        // That has made it this branch's.
        assert_eq!(play(&["--continue"], work()).await.0, ["Round"]);
    }
}

#[tokio::test]
async fn a_plan_follows_its_agent_to_a_new_git_branch() {
    let laptop = Laptop::new().await;
    laptop.write("billing/.git/HEAD", "ref: refs/heads/main\n");
    let mut run = laptop.start_agent("billing", &["--session", "export"]);
    let agent = run.line().await;
    converse(&agent, &laptop.upstream, plan(&["Export"]).and_work()).await;
    laptop.write("billing/.git/HEAD", "ref: refs/heads/export\n");
    converse(&agent, &laptop.upstream, work()).await;
    run.kill().await;

    let said = laptop.start_agent("billing", &["--continue"]).end("0\n").await.stderr;
    assert_has(&said, &["going on with \"Export\""]);
}
