//! `plantail run` connects the agent, or says that it did not.

use std::{fs, path::Path};

use tempfile::TempDir;

use super::{
    kit::*,
    run::{Running, upstream},
};
use crate::support::*;

/// The path at which a turn that is sent to `url` reaches `upstream`.
async fn arrives_at(upstream: &Upstream, api: Api, url: &str) -> String {
    upstream.preempt(Reply::status(200, "{}"));
    http::post(url).json(turn_body(api, false)).send().await.ok();
    let seen = upstream.seen().pop().unwrap();
    assert!(seen.tool_names().contains(&TOOL.into()), "{url} was no turn");
    seen.path
}

fn write(home: &TempDir, path: &str, text: &str) {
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
async fn an_agent_that_reads_a_file_is_pointed_at_us_and_its_file_is_not_changed() {
    type Override = fn(&Running) -> String;
    let agents: [(_, _, _, Override); 4] = [
        (
            "cline",
            ".cline/data/settings/providers.json",
            r#"{"lastUsedProvider": "mine", "providers": {"mine": {"settings": {"baseUrl": "THEIRS"}}}}"#,
            |running| {
                fs::read_to_string(&running.variables["CLINE_PROVIDER_SETTINGS_PATH"]).unwrap()
            },
        ),
        (
            "codex",
            ".codex/config.toml",
            "model_provider = 'mine'\nmodel_providers.mine.base_url = 'THEIRS'",
            |running| running.variables["ARGUMENTS"].clone(),
        ),
        (
            "opencode",
            ".config/opencode/opencode.json",
            r#"{"provider": {"mine": {"options": {"baseURL": "THEIRS"}}}}"#,
            |running| running.variables["OPENCODE_CONFIG_CONTENT"].clone(),
        ),
        (
            "pi",
            ".pi/agent/models.json",
            r#"{"providers": {"mine": {"baseUrl": "THEIRS"}}}"#,
            |running| {
                fs::read_to_string(running.variables["ARGUMENTS"].split(' ').nth(1).unwrap())
                    .unwrap()
            },
        ),
    ];
    let (theirs, chosen) = (upstream().await, upstream().await);
    for (program, file, settings, read_override) in agents {
        let (home, settings) = (
            TempDir::new().unwrap(),
            settings.replace("THEIRS", &format!("http://{}/api/v4", theirs.address())),
        );
        write(&home, file, &settings);
        for (flags, upstream, path) in [
            (&["--session=s"][..], &theirs, "/api/v4/chat/completions"),
            (&["--upstream", &chosen.url()], &chosen, "/v1/chat/completions"),
        ] {
            let running = Running::start_as(program, &home, flags, &[]).await;
            let given = read_override(&running);
            let url = given[given.rfind("mine").expect(program)..]
                .split(['"', ' ', '='])
                .find(|word| word.starts_with("http"))
                .unwrap();
            assert_eq!(
                arrives_at(upstream, Api::Chat, &format!("{url}/chat/completions")).await,
                path
            );
            let copy = running.variables.get("CLINE_PROVIDER_SETTINGS_PATH").cloned();
            running.end().await;
            assert!(
                copy.is_none_or(|copy| !Path::new(&copy).exists()),
                "a copy of its keys was left behind"
            );
        }
        assert_eq!(fs::read_to_string(home.path().join(file)).unwrap(), settings);
    }
}

#[tokio::test]
async fn it_says_when_no_request_came_with_the_line_to_paste() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    for (program, line) in [
        ("agent", "\n    http://127.0.0.1:8787/v1\n"),
        ("cline", "\n    cline auth -p openai-compatible"),
    ] {
        let said = Running::start_as(program, &home, &["--upstream", &upstream.url()], &[])
            .await
            .end()
            .await;
        assert_has(&said, &format!("no request came from {program}"));
        assert_has(&said, line);
        assert_has(&said, "run --listen 127.0.0.1:8787");
    }
}

#[tokio::test]
async fn it_ends_with_one_line_of_how_the_plan_stands() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    for (write, expected) in [
        (None, "the model wrote no plan"),
        (Some(plan(&["☑ a", "▶ b\u{1b}[2J", "c"])), "1 of 3 done; next: b"),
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
