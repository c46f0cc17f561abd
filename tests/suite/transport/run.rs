//! `plantail run`.

use std::{collections::HashMap, os::unix::process::CommandExt, process::Stdio};

use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::kit::*;
use crate::support::*;

/// `plantail run` of a shell that tells its variables, and then waits for its input to end.
pub struct Running {
    child: Child,
    pub variables: HashMap<String, String>,
}

/// In a process group of its own, so that it is never in the foreground of the terminal that runs the tests.
pub fn run(home: &TempDir, flags: &[&str], command: &[&str]) -> std::process::Command {
    let mut run = Proxy::command(home.path());
    run.arg("run")
        .args(flags)
        .arg("--")
        .args(command)
        .env("PATH", std::env::var_os("PATH").unwrap());
    run.process_group(0);
    run
}

pub const TELLS_VARIABLES: &str = r#"env; echo "ARGUMENTS=$*"; echo; read line"#;

/// Makes a shell script of this name in `home`, and gives its path.
pub fn install(home: &TempDir, name: &str, script: &str) -> String {
    let program = home.path().join(name);
    // Written by another process, since a file that one of our threads has open cannot be run.
    let mut write = std::process::Command::new("sh");
    write
        .args(["-c", "printf '#!/bin/sh\\n%s' \"$1\" > \"$0\"; chmod +x \"$0\""])
        .arg(&program)
        .arg(script);
    assert!(write.status().unwrap().success());
    program.to_str().unwrap().to_owned()
}

impl Running {
    async fn start(home: &TempDir, flags: &[&str], variables: &[(&str, &str)]) -> Self {
        Self::start_as("agent", home, flags, variables).await
    }

    /// It has the name `program`, and tells its arguments as the variable `ARGUMENTS`.
    pub async fn start_as(
        program: &str,
        home: &TempDir,
        flags: &[&str],
        variables: &[(&str, &str)],
    ) -> Self {
        let program = install(home, program, TELLS_VARIABLES);
        let mut command = run(home, flags, &[&program, "go"]);
        command.envs(variables.iter().copied());
        Self::of(command).await
    }

    /// `command` is a run of a program that is [`TELLS_VARIABLES`].
    pub async fn of(command: std::process::Command) -> Self {
        let mut command = Command::from(command);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let (mut lines, mut variables) =
            (BufReader::new(child.stdout.take().unwrap()).lines(), HashMap::new());
        while let Some((name, value)) =
            patiently("the variables", lines.next_line()).await.unwrap().unwrap().split_once('=')
        {
            variables.insert(name.to_owned(), value.to_owned());
        }
        Self { child, variables }
    }

    /// As each vendor's SDK would.
    pub async fn turn(&self, api: Api, key: &str) -> http::Response {
        let url = match api {
            Api::Messages => format!("{}/v1/messages", self.variables["ANTHROPIC_BASE_URL"]),
            _ => format!("{}{}", self.variables["OPENAI_BASE_URL"], &api.path()["/v1".len()..]),
        };
        http::post(&url).bearer(key).json(turn_body(api, false)).send().await
    }

    /// Gives what the run said on standard error.
    pub async fn end(self) -> String {
        text(&patiently("the run to end", self.child.wait_with_output()).await.unwrap().stderr)
    }
}

pub async fn upstream() -> Upstream {
    Upstream::start(|_| Reply::text("hi")).await.unwrap()
}

#[tokio::test]
async fn each_api_goes_where_the_variable_that_it_replaces_pointed() {
    let (home, openai, anthropic) = (TempDir::new().unwrap(), upstream().await, upstream().await);
    for name in ["OPENAI_BASE_URL", "OPENAI_API_BASE"] {
        let urls = (
            format!("http://{}/api/v2/", openai.address()),
            format!("http://{}/anthropic", anthropic.address()),
        );
        let running =
            Running::start(&home, &[], &[(name, &urls.0), ("ANTHROPIC_BASE_URL", &urls.1)]).await;
        assert_eq!(running.variables["OPENAI_API_BASE"], running.variables["OPENAI_BASE_URL"]);
        let ([to_openai, to_anthropic], upstreams) =
            ([openai.seen_count(), anthropic.seen_count()], [&openai, &anthropic]);
        for api in APIS_WITH_IDS {
            upstreams[usize::from(api == Api::Messages)].preempt(Reply::status(200, "{}"));
            assert!(running.turn(api, "key").await.header("x-plantail-session").is_some());
        }
        let paths = |seen: Vec<Seen>| seen.into_iter().map(|seen| seen.path).collect::<Vec<_>>();
        assert_eq!(
            paths(openai.seen_since(to_openai)),
            ["/api/v2/chat/completions", "/api/v2/responses"]
        );
        assert_eq!(paths(anthropic.seen_since(to_anthropic)), ["/anthropic/v1/messages"]);
    }
}

#[tokio::test]
async fn the_flag_beats_the_variables_and_a_proxy_is_told_to_leave_ours_alone() {
    let (home, chosen, other) = (TempDir::new().unwrap(), upstream().await, upstream().await);
    let other_url = other.url();
    let variables = [
        ("OPENAI_BASE_URL", &*other_url),
        ("HTTP_PROXY", &other_url),
        ("NO_PROXY", "in.test"),
        ("KEPT", "1"),
    ];
    let running = Running::start(&home, &["--upstream", &chosen.url()], &variables).await;
    running.turn(Api::Chat, "key").await.ok();
    assert_eq!((chosen.seen_count(), other.seen_count()), (1, 0));
    assert_eq!(
        ["no_proxy", "NO_PROXY", "KEPT"].map(|name| &running.variables[name]),
        ["in.test,127.0.0.1", "in.test,127.0.0.1", "1"]
    );
}

#[tokio::test]
async fn the_next_run_of_a_session_takes_over_its_plan_whatever_its_key() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    let flags = ["--upstream", &upstream.url(), "--session", "fix/é #1?"];
    upstream.push(plan(&["a"]));
    for key in ["first token", "second token"] {
        let running = Running::start(&home, &flags, &[]).await;
        running.turn(Api::Chat, key).await.ok();
        running.end().await;
    }
    assert_eq!(
        upstream.seen().iter().map(open_items).collect::<Vec<_>>(),
        [vec![], vec!["a"], vec!["a"]]
    );

    let mut show = Proxy::command(home.path());
    show.args(["show", "fix/é #1?"]);
    assert_has(&text(&output(show).await.stdout), "☐ a");
}

#[tokio::test]
async fn it_exits_as_its_command_did_and_leaves_the_terminal_to_it() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    let url = upstream.url();
    for (flag, command, code, complaint) in [
        ("--session=s", &["sh", "-c", "printf %s \"$0\"", "--help"][..], 0, ""),
        ("--session=s", &["sh", "-c", "exit 7"], 7, ""),
        ("--session=s", &["./missing"], 127, "cannot run ./missing"),
        ("--session=s", &["/"], 126, "cannot run /"),
        ("--session= ", &["true"], 1, "the session name is empty"),
        ("--session=..", &["true"], 1, "only dots"),
    ] {
        let output = output(run(&home, &["--upstream", &url, "--quiet", flag], command)).await;
        assert_eq!(
            (output.status.code(), &*text(&output.stdout)),
            (Some(code), if code == 0 { "--help" } else { "" })
        );
        assert_has(&text(&output.stderr), complaint);
        assert_eq!(output.stderr.is_empty(), complaint.is_empty());
    }
}
