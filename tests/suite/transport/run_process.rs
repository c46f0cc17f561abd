//! To its shell and its terminal, `plantail run` behaves as its command does.

use std::{
    fs::File,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::Stdio,
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use super::{
    kit::*,
    run::{install, run, upstream},
    run_connects::write,
};
use crate::support::*;

/// `run`, started by `wrapper`.
fn under(wrapper: &[&str], run: &std::process::Command) -> std::process::Command {
    let mut command = std::process::Command::new(wrapper[0]);
    command.args(&wrapper[1..]).arg(run.get_program()).args(run.get_args()).env_clear();
    command.envs(run.get_envs().map(|(name, value)| (name, value.unwrap())));
    command.current_dir(run.get_current_dir().unwrap()).process_group(0);
    command
}

/// Whoever started the tests may ignore some.
const HEARING_ALL_SIGNALS: &[&str] = &["env", "--default-signal"];

#[tokio::test]
async fn signals_reach_the_command_and_leave_the_proxy_up() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    let signals = [
        (Signal::HUP, "HUP"),
        (Signal::INT, "INT"),
        (Signal::TERM, "TERM"),
        (Signal::QUIT, "QUIT"),
        (Signal::USR1, "USR1"),
        (Signal::USR2, "USR2"),
        (Signal::ALARM, "ALRM"),
        (Signal::WINCH, "WINCH"),
        (Signal::TSTP, "TSTP"),
    ];
    let traps = signals.map(|(_, name)| format!("trap 'echo {name}' {name}")).join("; ");
    let script = format!(
        "{traps}; echo $OPENAI_BASE_URL; for try in $(seq 99); do read line && exit 7; done"
    );
    let run = run(&home, &["--upstream", &upstream.url()], &["sh", "-c", &script]);
    let mut command = Command::from(under(HEARING_ALL_SIGNALS, &run));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut next_line = async || patiently("a line", lines.next_line()).await.unwrap().unwrap();
    let url = format!("{}/chat/completions", next_line().await);

    for (signal, name) in signals {
        let pid = Pid::from_raw(child.id().unwrap().try_into().unwrap()).unwrap();
        kill_process(pid, signal).unwrap();
        assert_eq!(next_line().await, name);
        http::post(&url).json(turn_body(Api::Chat, false)).send().await.ok();
    }
    child.stdin.as_mut().unwrap().write_all(b"\n").await.unwrap();
    assert_eq!(patiently("the run to end", child.wait()).await.unwrap().code(), Some(7));
}

#[tokio::test]
async fn it_dies_of_the_signal_that_killed_its_command_after_it_has_cleared_up() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    std::fs::create_dir(home.path().join("tmp")).unwrap();
    for signal in [Signal::INT, Signal::TERM, Signal::KILL, Signal::PIPE, Signal::QUIT] {
        let script = format!("ulimit -c 0; ls tmp; kill -{} $$", signal.as_raw());
        let mut run =
            run(&home, &["--upstream", &upstream.url()], &[&install(&home, "pi", &script)]);
        run.env("TMPDIR", home.path().join("tmp"));
        let ended = output(under(HEARING_ALL_SIGNALS, &run)).await;
        assert_eq!(
            (ended.status.signal(), ended.status.core_dumped()),
            (Some(signal.as_raw()), false)
        );
        assert_has(&text(&ended.stderr), "no request came");
        assert_has(&text(&ended.stdout), "plantail-run-");
        assert_eq!(home.path().join("tmp").read_dir().unwrap().count(), 0);
    }
}

#[tokio::test]
async fn the_command_ignores_the_signals_that_we_were_started_ignoring() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    for (wrapper, name) in [(&["nohup"][..], "HUP"), (&["env", "--ignore-signal=INT"], "INT")] {
        let script = format!("kill -{name} $PPID $$; exit 5");
        let run = run(&home, &["--upstream", &upstream.url()], &["sh", "-c", &script]);
        assert_eq!(output(under(wrapper, &run)).await.status.code(), Some(5));
    }
}

#[tokio::test]
async fn a_command_that_stops_gives_the_shell_back_and_fg_wakes_it() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    // The last is what a terminal does for Ctrl-Z.
    for stop in ["kill -STOP $$", "kill -TSTP $$", "kill -TSTP 0"] {
        let agent = install(&home, "agent", &format!("{stop}; echo awake >> log; exit 7"));
        let (plantail, url) = (env!("CARGO_BIN_EXE_plantail"), upstream.url());
        let job = format!("'{plantail}' run -q --upstream {url} -- '{agent}'");
        write(&home, "job", &format!("set -m\n{job}\necho back > log\nfg\necho $? >> log\n"));
        let mut terminal = Command::new("script");
        terminal.args(["-qec", "env --default-signal bash job", "/dev/null"]).current_dir(&home);
        terminal.env_clear().env("HOME", home.path()).env("PATH", "/usr/bin:/bin");
        terminal.stdin(Stdio::piped()).stdout(Stdio::null()).kill_on_drop(true);
        let mut terminal = terminal.spawn().unwrap();
        let _kept_open = terminal.stdin.take();
        patiently("the shell to end", terminal.wait()).await.unwrap();
        let log = std::fs::read_to_string(home.path().join("log")).unwrap();
        assert_eq!(log, "back\nawake\n7\n", "{stop}");
    }
}

#[tokio::test]
async fn an_agent_that_goes_into_the_background_is_sent_to_serve() {
    let home = TempDir::new().unwrap();
    write(
        &home,
        ".claude/settings.json",
        r#"{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9/a"}}"#,
    );
    let claude = install(&home, "claude", "echo started");
    let refused = output(run(&home, &["-q"], &[&claude, "--bg", "Go"])).await;
    assert_eq!((refused.status.code(), &*text(&refused.stdout)), (Some(1), ""));
    assert_has(&text(&refused.stderr), "\n    plantail serve --upstream http://127.0.0.1:9/a\n");
    write(&home, ".claude/settings.json", "{}");
    let mut by_variable = run(&home, &["-q"], &[&claude, "--bg", "Go"]);
    by_variable.env("ANTHROPIC_BASE_URL", "http://127.0.0.1:9/b");
    by_variable.env("OPENAI_BASE_URL", "http://127.0.0.1:9/c");
    let said = text(&output(by_variable).await.stderr);
    assert_has(&said, "\n    plantail serve --upstream http://127.0.0.1:9/b\n");
    let prompted = output(run(&home, &["-q"], &[&claude, "--", "--bg"])).await;
    assert_eq!(text(&prompted.stdout), "started\n");

    // What it leaves behind ends with the test's end of the pipe.
    let script = "exec 3<&0; cat <&3 >/dev/null 2>&1 &";
    let mut command = Command::from(run(&home, &["-q"], &["sh", "-c", script]));
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _kept_open = child.stdin.take();
    let said = text(&patiently("the run to end", child.wait_with_output()).await.unwrap().stderr);
    assert_has(&said, "still running, and now with no proxy: cat");
    assert_has(&said, "\n    plantail serve\n");
}

#[tokio::test]
async fn repeat_gives_every_run_the_prompt() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    let flags = ["--upstream", &upstream.url(), "--sync", "todo.md", "--repeat", "9"];
    // More than a pipe holds.
    let prompt = "Do the next item.\n".repeat(20_000);
    write(&home, "prompt", &prompt);
    for (reads, is_piped, got) in [
        ("wc -c", true, format!("{}\n", prompt.len())),
        ("wc -c", false, format!("{}\n", prompt.len())),
        ("head -1; until [ -e written ]; do sleep 0.01; done", true, "Do the next item.\n".into()),
    ] {
        // Items with one text are progress each.
        write(&home, "todo.md", "- [x] Test\n- [ ] Test\n- [ ] Test\n- [ ] Ship\n");
        _ = std::fs::remove_file(home.path().join("written"));
        let script = format!(r"{reads}; sed -i '0,/\[ \]/s//[x]/' todo.md");
        let mut command = Command::from(run(&home, &flags, &["sh", "-c", &script]));
        let file = File::open(home.path().join("prompt")).unwrap();
        command.stdin(if is_piped { Stdio::piped() } else { file.into() });
        command.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        if let Some(mut pipe) = child.stdin.take() {
            patiently("the prompt to be read", pipe.write_all(prompt.as_bytes())).await.unwrap();
        }
        write(&home, "written", "");
        let ended = patiently("the run to end", child.wait_with_output()).await.unwrap();
        assert_eq!(text(&ended.stdout), got.repeat(3), "{reads}");
    }
}
