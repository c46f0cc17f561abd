//! `plantail run` connects the agent, or says that it did not.

use std::fs;

use tempfile::TempDir;

use super::{
    kit::*,
    run::{Running, TELLS_VARIABLES, install, run, upstream},
};
use crate::support::*;

/// The path at which a turn that is sent to `url` reaches `upstream`.
pub async fn arrives_at(upstream: &Upstream, api: Api, url: &str) -> String {
    upstream.preempt(Reply::status(200, "{}"));
    http::post(url).json(turn_body(api, false)).send().await.ok();
    let seen = upstream.seen().pop().unwrap();
    assert!(seen.tool_names().contains(&TOOL.into()), "{url} was no turn");
    seen.path
}

pub fn write(home: &TempDir, path: &str, text: &str) {
    let file = home.path().join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

#[tokio::test]
async fn a_variable_means_what_it_meant_to_its_sdk() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    let at = |path: &str| format!("http://{}{path}", upstream.address());
    for (name, value, api, route, prefix) in [
        ("OPENAI_BASE_URL", at(""), Api::Chat, "/chat/completions", ""),
        (
            "GOOGLE_GEMINI_BASE_URL",
            at("/v1"),
            Api::Gemini,
            "/v1beta/models/g:generateContent",
            "/v1",
        ),
        ("OLLAMA_HOST", upstream.address().to_string(), Api::Ollama, "/api/chat", ""),
        (
            "OLLAMA_HOST",
            format!(":{}/llm", upstream.address().port()),
            Api::Ollama,
            "/api/chat",
            "/llm",
        ),
        (
            "AZURE_OPENAI_ENDPOINT",
            at("/"),
            Api::Chat,
            "/openai/deployments/d/chat/completions?api-version=1",
            "",
        ),
        (
            "ANTHROPIC_VERTEX_BASE_URL",
            at("/v1"),
            Api::Messages,
            "/projects/p/locations/l/publishers/anthropic/models/c:rawPredict",
            "/v1",
        ),
    ] {
        let running = Running::start_as("agent", &home, &["--session=s"], &[(name, &value)]).await;
        let url = format!("{}{route}", running.variables[name]);
        assert_eq!(arrives_at(&upstream, api, &url).await, format!("{prefix}{route}"));
    }
}

#[tokio::test]
async fn a_variable_is_left_alone_if_no_upstream_could_serve_it() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    let variables = [("OPENAI_BASE_URL", &*upstream.url()), ("OLLAMA_HOST", "not a host")];
    let running = Running::start_as("agent", &home, &[], &variables).await;
    assert_eq!(running.variables["OLLAMA_HOST"], "not a host");
    assert!(!running.variables.contains_key("AZURE_OPENAI_ENDPOINT"));

    let running = Running::start_as("agent", &home, &["--upstream", &upstream.url()], &[]).await;
    for name in ["AZURE_OPENAI_ENDPOINT", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST"] {
        assert_eq!(running.variables[name], running.variables["ANTHROPIC_BASE_URL"]);
    }
}

#[tokio::test]
async fn it_says_when_no_request_came_with_the_line_to_paste() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    for (program, line) in [
        ("agent", "\n    http://127.0.0.1:8787/v1\n"),
        ("cline", "\n    cline auth -p openai-compatible"),
        ("claude", r#""env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:8787"}"#),
        ("ollama", "OLLAMA_HOST=http://127.0.0.1:8787\n"),
    ] {
        let said = Running::start_as(program, &home, &["--upstream", &upstream.url()], &[])
            .await
            .end()
            .await;
        assert_has(&said, &format!("no request came from {program}"));
        assert_has(&said, line);
        assert_has(
            &said,
            &format!("run --listen 127.0.0.1:8787 --upstream {} -- ", upstream.url()),
        );
        assert_has(&said, &format!("/{program} go\n"));
    }
}

#[tokio::test]
async fn it_ends_with_one_line_of_how_the_plan_stands() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    let blocked = json!({"content": "a", "status": "blocked"});
    let todos = |items: Value| crate::support::write(json!({"todos": items}));
    for (write, expected) in [
        (None, "the model wrote no plan"),
        (Some(plan(&["☑ a", "▶ b\u{1b}[2J", "c"])), "1 of 3 done; next: b"),
        (Some(todos(json!([blocked, {"content": "b"}]))), "0 of 2 done; next: b"),
        (
            Some(todos(json!([blocked]))),
            "0 of 1 done; blocked: a. Set it to pending with `plantail edit pt_",
        ),
        (Some(plan(&["☑ a"])), "1 of 1 done, and nothing is open"),
    ] {
        let running =
            Running::start_as("agent", &home, &["--upstream", &upstream.url()], &[]).await;
        write.into_iter().for_each(|reply| upstream.push(reply));
        running.turn(Api::Chat, "key").await.ok();
        let said = running.end().await;
        assert_has(&said, expected);
        assert!(said.lines().count() == 1 && !said.contains('\u{1b}'), "{said:?}");
    }
}

#[tokio::test]
async fn it_forwards_no_mention_of_an_admin_token() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    let running = Running::start_as("agent", &home, &["--upstream", &upstream.url()], &[]).await;
    let url = format!("{}/chat/completions", running.variables["OPENAI_BASE_URL"]);
    let request = http::post(&url)
        .header("x-note", &format!("pta_{}", "0".repeat(48)))
        .header("x-kept", "yes");
    request.json(turn_body(Api::Chat, false)).send().await.ok();
    let seen = upstream.seen().pop().unwrap();
    assert_eq!([seen.header("x-note"), seen.header("x-kept")], [None, Some("yes")]);
}

#[tokio::test]
async fn the_command_to_go_on_with_works_when_pasted() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    let prompt = "It's\n$HOME \u{1b}";
    write(&home, "todo.md", "- [ ] Export\n");
    write(&home, "my agent.sh", &format!(r#"printf %s "$2" > prompt; set --; {TELLS_VARIABLES}"#));
    let flags = ["--plan=todo.md", "--data-dir", "our plans", "--upstream", &upstream.url()];
    let running = Running::of(run(&home, &flags, &["sh", "my agent.sh", "-p", prompt])).await;
    running.turn(Api::Chat, "key").await.ok();
    let said = running.end().await;
    let (_, advice) = said.split_once("Go on with: ").unwrap();
    assert!(advice.starts_with("plantail run --continue --data-dir 'our plans'"), "{advice}");
    assert!(advice.lines().count() == 1 && !advice.contains('\u{1b}'), "{advice:?}");

    fs::remove_file(home.path().join("prompt")).unwrap();
    install(&home, "plantail", &format!(r#"exec '{}' "$@""#, env!("CARGO_BIN_EXE_plantail")));
    let mut pasted = std::process::Command::new("bash");
    pasted.args(["-c", advice]).current_dir(&home).env_clear().env("HOME", home.path());
    pasted.env("PATH", format!("{}:/usr/bin:/bin", home.path().display()));
    Running::of(pasted).await.turn(Api::Chat, "key").await.ok();
    assert_eq!(open_items(&upstream.seen().pop().unwrap()), ["Export"]);
    assert_eq!(fs::read_to_string(home.path().join("prompt")).unwrap(), prompt);
}

#[tokio::test]
async fn advice_repeats_no_secret() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    let flags = ["--upstream", &format!("{}?key=hunter2", upstream.url())];
    let command = ["env", "OPENAI_API_KEY=hunter2", "true", "--api-key", "hunter2", "--model=m"];
    let said = text(&output(run(&home, &flags, &command)).await.stderr);
    assert_has(&said, "--upstream HIDDEN -- env 'OPENAI_API_KEY=HIDDEN' true --api-key HIDDEN");
    assert!(!said.contains("hunter2"), "{said}");

    let secret = [
        r#"{"env": {"ANTHROPIC_AUTH_TOKEN": "a hunter2", "MODEL": "m"}}"#,
        r#"{"apiKey":"hunter2"}"#,
        "model_providers.mine.experimental_bearer_token=hunter2",
        "--set-env=MY_API_KEY=hunter2",
        "cd app && DB_PASSWORD='a hunter2' make",
        "Authorization: Bearer hunter2",
        "x-api-key: hunter2",
        "postgres://dana:hunter2@127.0.0.1/db",
        "http://127.0.0.1:9/?key=hunter2&v=1",
        "-khunter2-from-a-variable",
    ];
    let plain = [
        "--no-token",
        "notes.md",
        "KEY",
        "model_providers.mine.env_key=MY_KEY",
        "A_KEY=$MY_KEY make",
        "Fix the token: the monkey=1 case, and Bearer auth",
    ];
    let mut command = run(&home, &[], &[&["true"][..], &secret, &plain].concat());
    command.env("MY_KEY", "hunter2-from-a-variable");
    command.env("SHORT_TOKEN", "hunter2!").arg("in hunter2!");
    let said = text(&output(command).await.stderr);
    assert!(!said.contains("hunter2"), "{said}");
    assert_has(&said, r#"'{"env": {"ANTHROPIC_AUTH_TOKEN": "HIDDEN", "MODEL": "m"}}'"#);
    assert_has(&said, &shell_words::join(plain));
}

#[tokio::test]
async fn a_status_line_gives_up_on_a_gateway_that_does_not_answer() {
    let (home, silent) = (TempDir::new().unwrap(), Port::open().await);
    let mut show = Proxy::command(home.path());
    show.args(["show", "--line", "--server", &format!("http://{}", silent.address)]);
    show.env("PLANTAIL_KEY", "key");
    assert_has(&text(&output(show).await.stderr), "did not come in time for a status line");
}

#[tokio::test]
async fn run_and_serve_name_an_api_that_they_do_not_speak() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    let proxy = Launch::new(&upstream.url()).start().await;
    for (path, name, status) in [
        ("/v1beta/interactions", "Gemini's Interactions API", 200),
        ("/model/claude/converse-stream", "Bedrock's own API", 404),
        ("/model/claude/invoke", "Bedrock's own API", 404),
    ] {
        let running =
            Running::start_as("agent", &home, &["--upstream", &upstream.url()], &[]).await;
        for origin in [running.variables["ANTHROPIC_BASE_URL"].clone(), proxy.url("")] {
            if status == 200 {
                upstream.preempt(Reply::status(200, "{}"));
            }
            let reply =
                http::post(&format!("{origin}{path}")).json(json!({"input": "Go"})).send().await;
            assert_eq!(reply.status, status);
            assert!(status == 200 || text(&reply.body).contains(name));
        }
        assert_has(&running.end().await, &format!("{path}: plantail does not speak {name}"));
        proxy.until_logged(name).await;
    }
}
