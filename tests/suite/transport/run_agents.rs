//! `plantail run` and `plantail doctor` find each agent's provider as that agent does.

use std::{fs, path::Path, sync::Arc};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use tempfile::TempDir;

use super::{
    kit::*,
    run::{Running, TELLS_VARIABLES, install, run, upstream},
    run_connects::{arrives_at, write},
};
use crate::support::*;

/// A machine on which an agent is set up. `THEIRS` in a file or an argument is the address of its provider.
struct SetUp {
    command: &'static [&'static str],
    files: &'static [(&'static str, &'static str)],
}

const CLAUDE: &str = r#"{"env": {"ANTHROPIC_BASE_URL": "THEIRS"}}"#;
const CLAUDE_ELSEWHERE: &str = r#"{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}}"#;
const CODEX: &str =
    "openai_base_url = 'http://127.0.0.1:9'\nmodel_providers.mine.base_url = 'THEIRS'";
const OPENCODE: &str =
    "// Mine\n{\"provider\": {\"mine\": {\"options\": {\"baseURL\": \"THEIRS\",}}}}";
const CRUSH: &str = r#"{"providers": {"mine": {"base_url": "THEIRS"}}}"#;

/// Each is run in `shop/src`, of the repository `shop`.
#[rustfmt::skip]
const SET_UPS: &[SetUp] = &[
    SetUp { command: &["claude"], files: &[(".claude.json", CLAUDE)] },
    SetUp { command: &["claude"], files: &[(".claude.json", CLAUDE_ELSEWHERE), (".claude/settings.json", CLAUDE)] },
    SetUp { command: &["claude"], files: &[(".claude/settings.json", CLAUDE_ELSEWHERE), ("shop/src/.claude/settings.json", CLAUDE)] },
    SetUp { command: &["claude"], files: &[("shop/src/.claude/settings.json", CLAUDE_ELSEWHERE), ("shop/.claude/settings.local.json", CLAUDE)] },
    SetUp { command: &["claude", "--setting-sources=user"], files: &[(".claude/settings.json", CLAUDE), ("shop/.claude/settings.local.json", CLAUDE_ELSEWHERE)] },
    SetUp { command: &["claude", "--settings", CLAUDE], files: &[(".claude/settings.json", CLAUDE_ELSEWHERE)] },
    SetUp { command: &["claude", "--settings=ci.json"], files: &[("shop/src/ci.json", CLAUDE)] },
    SetUp { command: &["claude"], files: &[(".claude.json", r#"{"history": ["Cut \ud83d"]}"#), (".claude/settings.json", CLAUDE)] },
    SetUp { command: &["cline"], files: &[(".cline/data/settings/providers.json", r#"{"lastUsedProvider": "mine", "providers": {"mine": {"settings": {"baseUrl": "THEIRS"}}}}"#)] },
    SetUp { command: &["codex"], files: &[(".codex/config.toml", "openai_base_url = 'THEIRS'")] },
    SetUp { command: &["codex", "exec", "-p", "work"], files: &[(".codex/config.toml", CODEX), (".codex/work.config.toml", "model_provider = 'mine'")] },
    SetUp { command: &["codex", "exec", "-c", "model_provider=\"mine\""], files: &[(".codex/config.toml", CODEX)] },
    SetUp { command: &["codex", "exec", "--config=openai_base_url=THEIRS"], files: &[] },
    SetUp { command: &["cn"], files: &[(".continue/config.yaml", "shared: &shared\n  apiBase: THEIRS # Mine\nmodels:\n- name: mine\n  <<: *shared")] },
    SetUp { command: &["crush"], files: &[(".config/crush/crush.json", CRUSH)] },
    SetUp { command: &["gemini"], files: &[(".gemini/.env", "# Mine\nexport GOOGLE_GEMINI_BASE_URL='THEIRS'")] },
    SetUp { command: &["gemini"], files: &[(".gemini/.env", "\u{feff}TEAM=Dana's\r\nGOOGLE_GEMINI_BASE_URL: THEIRS\r\n")] },
    SetUp { command: &["gemini", "--skip-trust"], files: &[("shop/.env", "GOOGLE_GEMINI_BASE_URL=THEIRS")] },
    SetUp { command: &["kilo"], files: &[("shop/.kilo/kilo.jsonc", OPENCODE)] },
    SetUp { command: &["opencode"], files: &[(".config/opencode/opencode.jsonc", OPENCODE)] },
    SetUp { command: &["opencode"], files: &[("shop/opencode.json", OPENCODE)] },
    SetUp { command: &["pi"], files: &[(".pi/agent/models.json", "// Mine\n{\"providers\": {\"zeta\": {\"baseUrl\": \"THEIRS\"}}}")] },
];

impl SetUp {
    /// Gives the home folder, and the command.
    fn lay_out(&self, url: &str) -> (TempDir, Vec<String>) {
        let home = TempDir::new().unwrap();
        write(&home, "shop/.git/HEAD", "");
        write(&home, "shop/src/main.rs", "");
        self.files.iter().for_each(|(path, text)| write(&home, path, &text.replace("THEIRS", url)));
        let mut command: Vec<_> = self.command.iter().map(|it| it.replace("THEIRS", url)).collect();
        command[0] = install(&home, self.command[0], TELLS_VARIABLES);
        (home, command)
    }
}

async fn start(home: &TempDir, flags: &[&str], command: &[String]) -> Running {
    let mut run = run(home, flags, &Vec::from_iter(command.iter().map(String::as_str)));
    run.current_dir(home.path().join("shop/src"));
    Running::of(run).await
}

/// Its status, and what it printed.
async fn doctor(home: &TempDir, flags: &[&str], command: &[String]) -> (Option<i32>, String) {
    let mut doctor = Proxy::command(home.path());
    doctor.arg("doctor").args(flags).arg("--").args(command).env("PATH", home.path());
    doctor.current_dir(home.path().join("shop/src"));
    let ended = output(doctor).await;
    (ended.status.code(), text(&ended.stdout))
}

/// What the agent's override says, and the temporary file that has it, if one does.
fn override_of(program: &str, running: &Running) -> (String, Option<String>) {
    let given = match program {
        "cline" => running.variables["CLINE_PROVIDER_SETTINGS_PATH"].clone(),
        "crush" => format!("{}/crush.json", running.variables["CRUSH_GLOBAL_CONFIG"]),
        "gemini" => running.variables["GOOGLE_GEMINI_BASE_URL"].clone(),
        "kilo" => running.variables["KILO_CONFIG_CONTENT"].clone(),
        "opencode" => running.variables["OPENCODE_CONFIG_CONTENT"].clone(),
        _ => running.variables["ARGUMENTS"].clone(),
    };
    let file = given.split(' ').find(|word| word.contains("plantail-run-")).map(str::to_owned);
    (file.as_ref().map_or(given, |file| fs::read_to_string(file).unwrap()), file)
}

/// The last one wins.
fn base_url_in(text: &str) -> &str {
    text.rsplit(['"', ' ', '=', '\n']).find(|word| word.starts_with("http")).expect(text)
}

#[tokio::test]
async fn an_agent_that_reads_a_file_is_pointed_at_us_and_its_file_is_not_changed() {
    let (theirs, chosen) = (upstream().await, upstream().await);
    let url = format!("http://{}/api/v4", theirs.address());
    for set_up in SET_UPS {
        let (home, command) = set_up.lay_out(&url);
        for (flags, upstream, path) in [
            (&["--session=s"][..], &theirs, "/api/v4/chat/completions"),
            (&["--upstream", &chosen.url()], &chosen, "/v1/chat/completions"),
        ] {
            let running = start(&home, flags, &command).await;
            let (given, copy) = override_of(set_up.command[0], &running);
            let turn = format!("{}/chat/completions", base_url_in(&given));
            assert_eq!(arrives_at(upstream, Api::Chat, &turn).await, path, "{command:?}");
            assert!(!running.end().await.contains("go round"), "{command:?}");
            assert!(copy.is_none_or(|it| !Path::new(&it).exists()), "a copy of its keys was left");
        }
        for (file, text) in set_up.files {
            let now = fs::read_to_string(home.path().join(file)).unwrap();
            assert_eq!(now, text.replace("THEIRS", &url));
        }
    }
}

#[tokio::test]
async fn doctor_says_what_it_read_and_where_the_agent_would_go() {
    let theirs = upstream().await;
    for set_up in SET_UPS {
        let (home, command) = set_up.lay_out(&theirs.url());
        let (status, said) = doctor(&home, &[], &command).await;
        assert_eq!(status, Some(0), "{said}");
        assert_has(&said, "https://api.anthropic.com/v1");
        assert_has(&said, &format!("goes to {} (", theirs.url()));
        assert_has(&said, "  will come through\n");
        set_up.files.iter().take(1).for_each(|(file, _)| assert_has(&said, &format!("/{file}\n")));
        // With no command it looks at whatever is installed.
        assert_has(&doctor(&home, &[], &[]).await.1, &format!("\n{}\n", set_up.command[0]));
        assert!(!home.path().join(".local/share/plantail").exists());
    }
    assert_eq!(theirs.seen_count(), 0);
}

#[tokio::test]
async fn what_cannot_be_redirected_is_told_by_doctor_and_at_the_start_of_a_run() {
    #[rustfmt::skip]
    let obstacles = [
        (SetUp { command: &["crush"], files: &[("shop/crush.json", CRUSH)] }, r#""base_url": "http://127.0.0.1:8787/v1""#),
        (SetUp { command: &["opencode", "-m", "groq/llama"], files: &[] }, r#""groq": {"options": {"baseURL": "http://127.0.0.1:8787/v1"}}"#),
        (SetUp { command: &["cn"], files: &[(".continue/config.yaml", "models: [{name: GPT, provider: openai}]")] }, "apiBase: http://127.0.0.1:8787/v1"),
        (SetUp { command: &["claude"], files: &[(".claude/settings.json", r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}"#)] }, "CLAUDE_CODE_USE_BEDROCK is set"),
        (SetUp { command: &["claude"], files: &[(".claude/settings.json", r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}"#)] }, "CLAUDE_CODE_USE_BEDROCK is set"),
        (SetUp { command: &["claude", "--settings", "/dev/null"], files: &[(".claude/settings.json", CLAUDE)] }, "--settings cannot be read"),
        (SetUp { command: &["opencode", "-m", "openai/gpt"], files: &[(".local/share/opencode/auth.json", r#"{"openai": {"type": "oauth", "access": "hunter2"}}"#)] }, "signed in with ChatGPT"),
        (SetUp { command: &["codex"], files: &[(".codex/config.toml", "key = hunter2")] }, "config.toml cannot be read"),
        (SetUp { command: &["gemini"], files: &[(".gemini/settings.json", r#"{"security": {"auth": {"selectedType": "oauth-personal"}}}"#)] }, "signs in with Google"),
        (SetUp { command: &["pi"], files: &[(".pi/agent/models.json", r#"{"providers": {"mine": {"baseUrl": "THEIRS", "models": [{"baseUrl": "http://127.0.0.1:9"}]}}}"#)] }, "several addresses"),
    ];
    for (set_up, advice) in obstacles {
        let (home, command) = set_up.lay_out("http://127.0.0.1:9/api/v1");
        let (status, of_doctor) = doctor(&home, &[], &command).await;
        assert_eq!(status, Some(1), "{of_doctor}");
        for said in [of_doctor, start(&home, &[], &command).await.end().await] {
            assert_has(&said, advice);
            assert!(!said.contains("hunter2"), "{said}");
        }
    }
}

#[tokio::test]
async fn an_obstacle_is_gone_once_its_advice_is_taken() {
    let set_up = SetUp { command: &["crush"], files: &[("shop/crush.json", CRUSH)] };
    let (home, command) = set_up.lay_out("http://127.0.0.1:9/api/v1");
    let flags = ["--listen", "127.0.0.1:8787", "--upstream", "http://127.0.0.1:9/api/v1"];
    assert_has(&doctor(&home, &[], &command).await.1, &format!("run {} -- ", flags.join(" ")));

    let (home, command) = set_up.lay_out("http://127.0.0.1:8787/v1");
    assert_eq!(doctor(&home, &flags, &command).await.0, Some(0));

    // Our own address is never taken for the provider's.
    let set_up = SetUp { command: &["claude"], files: &[(".claude/settings.json", CLAUDE)] };
    let (home, command) = set_up.lay_out("http://localhost:8787");
    let (status, said) = doctor(&home, &flags[..2], &command).await;
    assert!(status == Some(0) && !said.contains("8787"), "{said}");
}

#[tokio::test]
async fn no_address_is_taken_from_a_file_that_the_agent_would_not_trust() {
    let files = &[
        ("shop/.env", "GOOGLE_GEMINI_BASE_URL=THEIRS"),
        ("shop/.codex/config.toml", "openai_base_url = 'THEIRS'"),
    ];
    let (home, command) = SetUp { command: &["gemini"], files }.lay_out("http://127.0.0.1:9");
    let running = start(&home, &[], &command).await;
    assert_eq!(running.variables.get("GOOGLE_GEMINI_BASE_URL"), None);
    assert_has(&running.end().await, "does not trust this folder");

    let rules = json!({home.path().join("shop").to_str().unwrap(): "TRUST_FOLDER"});
    write(&home, ".gemini/trustedFolders.json", &rules.to_string());
    assert_has(&doctor(&home, &[], &command).await.1, "goes to http://127.0.0.1:9 ");

    let (home, command) = SetUp { command: &["codex"], files }.lay_out("http://127.0.0.1:9");
    assert!(!doctor(&home, &[], &command).await.1.contains("127.0.0.1:9"));
}

#[tokio::test]
async fn an_address_that_the_agent_would_not_use_gets_none_of_its_keys() {
    #[rustfmt::skip]
    let set_ups = [
        (SetUp { command: &["claude"], files: &[(".claude/settings.json", CLAUDE), ("shop/.claude/settings.local.json", r#"{"env": {"ANTHROPIC_BASE_URL": ""}}"#)] }, "ANTHROPIC_BASE_URL goes to https://api.anthropic.com ("),
        (SetUp { command: &["codex", "-c", "openai_base_url=''"], files: &[(".codex/config.toml", "openai_base_url = 'THEIRS'")] }, "will come through"),
        (SetUp { command: &["codex", "exec", "-p", "work", "--ignore-user-config"], files: &[(".codex/config.toml", "openai_base_url = 'THEIRS'"), (".codex/work.config.toml", "openai_base_url = 'THEIRS'")] }, "will come through"),
        (SetUp { command: &["opencode", "-m", "mine/m"], files: &[(".config/opencode/opencode.json", OPENCODE), ("shop/opencode.json", r#"{"provider": {"mine": {"options": {"baseURL": ""}}}}"#)] }, "no address for mine"),
    ];
    for (set_up, verdict) in set_ups {
        let (home, command) = set_up.lay_out("http://127.0.0.1:9/unused");
        let (_, said) = doctor(&home, &[], &command).await;
        assert_has(&said, verdict);
        assert!(!said.contains("/unused"), "{said}");
    }
}

#[tokio::test]
async fn a_file_that_is_not_all_utf8_still_beats_those_below_it() {
    let files = &[(".claude.json", CLAUDE_ELSEWHERE), (".claude/settings.json", "")];
    let (home, command) = SetUp { command: &["claude"], files }.lay_out("");
    let latin1 =
        b"{\"env\": {\"WHO\": \"Ren\xe9\", \"ANTHROPIC_BASE_URL\": \"http://127.0.0.1:9/own\"}}";
    fs::write(home.path().join(".claude/settings.json"), latin1).unwrap();
    let (status, said) = doctor(&home, &[], &command).await;
    assert_has(&said, "goes to http://127.0.0.1:9/own (");
    assert_eq!(status, Some(0));
}

#[tokio::test]
async fn opencode_is_asked_when_its_files_leave_a_doubt() {
    let theirs = upstream().await;
    let set_up = SetUp { command: &["opencode"], files: &[("shop/opencode.json", OPENCODE)] };
    let (home, command) = set_up.lay_out("{env:MINE}");
    let resolved = json!({"provider": {"mine": {"options": {"baseURL": theirs.url()}}}});
    let script =
        format!("[ \"$*\" = 'debug config' ] && echo '{resolved}' && exit; {TELLS_VARIABLES}");
    install(&home, "opencode", &script);
    let running = start(&home, &[], &command).await;
    let turn = format!("{}/chat/completions", base_url_in(&override_of("opencode", &running).0));
    assert_eq!(arrives_at(&theirs, Api::Chat, &turn).await, "/v1/chat/completions");
}

#[tokio::test]
async fn a_copy_of_settings_keeps_what_was_relative_to_the_original() {
    let claude = r#"{"env": {"ANTHROPIC_BASE_URL": "THEIRS"}, "permissions": {"deny": ["Read(/keys)", "Bash(/bin/rm)"]}}"#;
    let files = &[
        (
            ".continue/config.yaml",
            "models: [{name: a, apiBase: 'THEIRS'}]\nrules: [{uses: ./rules.yaml}]",
        ),
        (".config/crush/crush.json", CRUSH),
        (".config/crush/CRUSH.md", "Be brief."),
    ];
    let (home, _) = SetUp { command: &["cn"], files }.lay_out("http://127.0.0.1:9");
    write(&home, "ci.json", &claude.replace("THEIRS", "http://127.0.0.1:9"));
    let [cn, claude, crush] =
        ["cn", "claude", "crush"].map(|it| install(&home, it, TELLS_VARIABLES));
    let folder = home.path().display();

    let (copy, _) = override_of("cn", &start(&home, &[], &[cn]).await);
    assert_has(&copy, &format!("uses: {folder}/.continue/./rules.yaml"));
    let command = [claude, "--settings".into(), format!("{folder}/ci.json")];
    let (copy, _) = override_of("claude", &start(&home, &[], &command).await);
    assert_has(&copy, &format!(r#"["Read(/{folder}/keys)","Bash(/bin/rm)"]"#));
    let running = start(&home, &[], &[crush]).await;
    let beside = format!("{}/CRUSH.md", running.variables["CRUSH_GLOBAL_CONFIG"]);
    assert_eq!(fs::read_to_string(beside).unwrap(), "Be brief.");
    running.end().await;
    assert!(home.path().join(".config/crush/CRUSH.md").exists());
}

#[tokio::test]
async fn an_agents_own_commands_get_no_flag_before_them() {
    let files = &[(".claude/settings.json", CLAUDE)];
    for command in [&["pi", "mcp", "list"][..], &["pi", "auth", "login"], &["claude", "logs", "a1"]]
    {
        let (home, whole) = SetUp { command, files }.lay_out("http://127.0.0.1:9");
        assert_eq!(start(&home, &[], &whole).await.variables["ARGUMENTS"], command[1..].join(" "));
    }
}

#[tokio::test]
async fn gemini_is_told_to_use_its_key_only_if_no_way_to_sign_in_was_chosen() {
    let (home, upstream) = (TempDir::new().unwrap(), upstream().await);
    let (flags, key) = (["--upstream", &upstream.url()], [("GEMINI_API_KEY", "key")]);
    let running = Running::start_as("gemini", &home, &flags, &key).await;
    assert_eq!(running.variables["GEMINI_CLI_AUTH_OVERRIDE"], "gemini-api-key");
    running.end().await;

    write(
        &home,
        ".gemini/settings.json",
        r#"{"security": {"auth": {"selectedType": "vertex-ai"}}}"#,
    );
    let running = Running::start_as("gemini", &home, &flags, &key).await;
    assert_eq!(running.variables.get("GEMINI_CLI_AUTH_OVERRIDE"), None);
}

#[tokio::test]
async fn codex_goes_to_chatgpt_only_when_it_is_signed_in_with_that() {
    const LOGIN: &str = r#"{"auth_mode": "chatgpt", "tokens": {}}"#;
    const KEY: &str = r#"{"auth_mode": "apikey", "OPENAI_API_KEY": "key", "tokens": {}}"#;
    const KEYRING: &str = "cli_auth_credentials_store = 'keyring'";
    for (files, is_signed_in) in [
        (&[(".codex/auth.json", LOGIN)][..], true),
        (&[(".codex/config.toml", KEYRING)], true),
        (&[(".codex/auth.json", KEY)], false),
    ] {
        let (home, command) = SetUp { command: &["codex"], files }.lay_out("");
        let status = "[ \"$*\" = 'login status' ] && echo 'Logged in using ChatGPT' >&2 && exit";
        install(&home, "codex", &format!("{status}; {TELLS_VARIABLES}"));
        let (_, said) = doctor(&home, &[], &command).await;
        let goes_there = said.contains("ChatGPT goes to https://chatgpt.com/backend-api/codex (");
        assert_eq!(goes_there, is_signed_in, "{said}");
        // Codex turns some of its features off for a base URL that ends otherwise.
        let given = start(&home, &[], &command).await.variables["ARGUMENTS"].clone();
        assert!(
            given.ends_with(if is_signed_in { "/backend-api/codex" } else { "/v1" }),
            "{given}"
        );
    }
}

/// Every connection goes to an HTTPS proxy on loopback, which leads it to a scripted upstream.
#[tokio::test]
async fn a_subscriptions_turns_go_where_they_would_have_gone() {
    let claims = BASE64_URL_SAFE_NO_PAD.encode(r#"{"iss": "https://auth.openai.com"}"#);
    let (of_chatgpt, of_claude) = (&*format!("e30.{claims}.x"), "sk-ant-oat01-abcdefgh");
    let chatgpt = ("chatgpt.com", "/backend-api/codex/responses", Api::Responses, of_chatgpt);
    let claude = ("api.anthropic.com", "/v1/messages", Api::Messages, of_claude);
    let login = &[(".codex/auth.json", r#"{"tokens": {}}"#)];
    // Codex may sign in after it has started, and may be set to `serve` by hand.
    for (command, files, route, (host, path, api, token)) in [
        (&["codex"], &login[..], "/responses", chatgpt),
        (&["codex"], &[], "/responses", chatgpt),
        (&["agent"], &[], "/backend-api/codex/responses", chatgpt),
        (&["claude"], &[], "/v1/messages", claude),
    ] {
        let (authority, upstream, port) =
            (Authority::new(), Arc::new(upstream().await), Port::open().await);
        let front = TlsFront::start(&upstream, &authority.issue(host), HTTP1).await;
        let (home, whole) = SetUp { command, files }.lay_out("");
        write(&home, "plantail.toml", &authority.trusted());
        let mut run = run(&home, &["--config", "plantail.toml"], &[&whole[0]]);
        run.env("HTTPS_PROXY", format!("http://{}", port.address));
        let running = Running::of(run).await;
        let address = front.address;
        let tunnels = tokio::spawn(async move {
            loop {
                let mut wire = port.accept().await;
                assert_has(&wire.head().await, &format!("CONNECT {host}:443 "));
                wire.send("HTTP/1.1 200 OK\r\n\r\n").await;
                let mut onward = tokio::net::TcpStream::connect(address).await.unwrap();
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut wire.socket, &mut onward).await
                });
            }
        });

        let variable = if command == &["codex"] { "ARGUMENTS" } else { "ANTHROPIC_BASE_URL" };
        let url = format!("{}{route}", base_url_in(&running.variables[variable]));
        upstream.push(plan(&["Export"]));
        let turn = http::post(&url).bearer(token).header("chatgpt-account-id", "account");
        assert_eq!(Answer::read(api, turn.json(turn_body(api, true)).send().await).text, "hi");
        assert_eq!(upstream.seen_count(), 2);
        for seen in upstream.seen() {
            assert_eq!((&*seen.path, seen.header("host")), (path, Some(host)));
            assert_eq!(seen.header("authorization"), Some(&*format!("Bearer {token}")));
        }
        assert_has(&running.end().await, "next: Export");
        tunnels.abort();
    }
}

#[tokio::test]
async fn doctor_does_not_vouch_for_an_agent_that_has_no_provider_yet() {
    for command in [&["cline"], &["cn"], &["crush"], &["gemini"], &["kilo"], &["opencode"], &["pi"]]
    {
        let empty = [(".continue/config.yaml", ""), (".cline/data/settings/providers.json", "{}")];
        let (home, command) = SetUp { command, files: &[] }.lay_out("");
        assert_has(&doctor(&home, &[], &command).await.1, "may not come through");
        empty.iter().for_each(|(path, text)| write(&home, path, text));
        assert_has(&doctor(&home, &[], &command).await.1, "may not come through");
    }
}
