//! `plantail sessions`, `show`, `edit`, `log`, `restore`, `rm` and `completions`.

use std::process::Stdio;

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::{laptop::Laptop, *};
use crate::gateway::operator::gateway;

fn command(rig: &Rig, arguments: &[&str]) -> Command {
    let mut command = Command::from(Proxy::command(rig.proxy.data_dir().parent().unwrap()));
    command
        .args(arguments)
        .env("PLANTAIL_DATA_DIR", rig.proxy.data_dir())
        .env("PATH", "/usr/bin:/bin")
        .kill_on_drop(true);
    command.env("TMPDIR", rig.proxy.data_dir());
    command
}

/// Its standard output, or its complaint.
async fn outcome(command: &mut Command) -> Result<String, String> {
    let output = tokio::time::timeout(PATIENCE, command.output()).await.unwrap().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

async fn run(rig: &Rig, arguments: &[&str]) -> String {
    outcome(&mut command(rig, arguments)).await.unwrap()
}

#[tokio::test]
async fn they_show_what_the_api_does_with_no_proxy_running() {
    let rig = Rig::start().await;
    assert!(run(&rig, &["sessions"]).await.contains("plantail run --"));
    let mut agent = rig.agent(Api::Chat, true).named("job");
    agent.say("Build it", [plan(&["▶ A", "B"]), plan(&["☑ A", "▶ B"]).and_work()]).await;
    let stored = agent.stored().await;
    rig.proxy.kill();

    let json =
        async |arguments| serde_json::from_str::<Value>(&run(&rig, arguments).await).unwrap();
    assert_eq!(json(&["show", "job", "--json"]).await, stored);
    assert_eq!(json(&["sessions", "--json"]).await["sessions"], json!([stored]));
    assert_eq!(json(&["log", "--json"]).await["revisions"][0]["changes"]["ticked"], json!(["A"]));
    let row = run(&rig, &["sessions"]).await;
    assert!(
        row.contains(&format!("{}  job   A      active  1/2", &agent.session[..11]))
            && row.ends_with("▶ B\n"),
        "{row}"
    );
    let label = string(&stored["taken"][0]["agent"]);
    let checklist = format!("☑ A\n▶ B ({label})\n(1/2 completed, 1 in progress, 0 pending)\n");
    assert!(run(&rig, &["show"]).await.ends_with(&checklist));
    assert!(run(&rig, &["log", &agent.session]).await.contains("ticked    A"));
    assert!(run(&rig, &["restore", "job", "1"]).await.contains("▶ A\n☐ B"));

    assert!(run(&rig, &["rm", "job"]).await.contains(&agent.session));
    assert!(
        outcome(&mut command(&rig, &["show", "job"]))
            .await
            .unwrap_err()
            .contains("`plantail sessions`")
    );
    assert!(run(&rig, &["completions", "bash"]).await.contains("--watch"));
}

#[tokio::test]
async fn colour_is_ours_alone() {
    let rig = Rig::start().await;
    planned(&rig, &[HOSTILE]).await;
    for arguments in [&["sessions"][..], &["show"], &["log"], &["show", "--json"]] {
        assert!(!run(&rig, arguments).await.contains(['\u{1b}', '\u{9b}']));
        let coloured = outcome(command(&rig, arguments).env("CLICOLOR_FORCE", "1")).await.unwrap();
        assert_eq!(coloured.contains('\u{1b}'), arguments.len() == 1);
        assert!(
            !coloured.contains("\u{1b}[2J")
                && !coloured.contains('\u{9b}')
                && !coloured.contains("\n- [x]")
        );
    }
}

#[tokio::test]
async fn watch_prints_each_change() {
    let rig = Rig::start().await;
    let mut agent = planned(&rig, &["A"]).await;
    let mut watcher =
        command(&rig, &["show", "--watch", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watcher.stdout.take().unwrap()).lines();
    let mut next =
        async || tokio::time::timeout(PATIENCE, lines.next_line()).await.unwrap().unwrap().unwrap();
    assert!(next().await.contains(r#""status":"pending""#));
    agent.go_on([plan(&["☑ A"]).and_work()]).await;
    assert!(next().await.contains(r#""status":"completed""#));
}

#[cfg(unix)]
#[tokio::test]
async fn edit_applies_the_editors_text_or_keeps_it() {
    let rig = Rig::start().await;
    let edit = async |script: &str| {
        outcome(command(&rig, &["edit", "job"]).env("EDITOR", format!("sh -c '{script}'"))).await
    };
    edit(r#"echo "- [ ] First" >> $0"#).await.unwrap();
    let mut agent = rig.agent(Api::Chat, true).named("job");
    agent.say("Get going", [work()]).await;
    agent.assert_ends_with(&["First"]);

    assert!(edit("true").await.unwrap().contains("Nothing was changed"));
    assert!(edit("exit 3").await.unwrap_err().contains("nothing was changed"));
    let meanwhile = format!(
        r#"EDITOR="sed -i.old s/First/Theirs/" {} edit job; echo "- [ ] Precious" >> $0"#,
        env!("CARGO_BIN_EXE_plantail")
    );
    for (script, reason) in [("echo Precious prose > $0", "checklist"), (&meanwhile, "has changed")]
    {
        let complaint = edit(script).await.unwrap_err();
        let kept = complaint.trim().rsplit_once("Your text is in ").unwrap().1;
        assert!(
            complaint.contains(reason)
                && std::fs::read_to_string(kept).unwrap().contains("Precious"),
            "{complaint}"
        );
    }
    assert_eq!(agent.stored_plan().await, ["Theirs"]);
}

#[tokio::test]
async fn a_wrong_path_to_the_server_is_not_taken_for_a_session_that_is_yet_to_come() {
    let ((rig, operator), mut laptop) = (gateway("").await, Laptop::new().await);
    laptop.variables.push(("PLANTAIL_KEY", operator.add_key(&["alice"]).await));
    let arguments = ["show", "job", "--watch", "--server", &rig.proxy.url("/elsewhere")];
    let ended = laptop.start("billing", &arguments).end("").await;
    assert_eq!(ended.status, Some(1), "{ended:?}");
    assert!(ended.stderr.contains("no such route"), "{ended:?}");
}
