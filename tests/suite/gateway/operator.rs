//! What the person who runs a gateway does: configure it, and use the commands beside it.

use std::{fs, path::PathBuf, process::Stdio};

use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use crate::support::*;

pub const STORED_KEY: &str = "sk-stored-7f3a9c1e5b8d4026";

/// Runs commands on one configuration and data directory.
pub struct Operator {
    pub data_dir: PathBuf,
    pub home: TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub worked: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Operator {
    pub fn new(config: &str) -> Self {
        let home = TempDir::new().unwrap();
        fs::write(home.path().join("plantail.toml"), config).unwrap();
        Self { data_dir: home.path().join("data"), home }
    }

    /// For the store that `launch` is going to use.
    pub fn before(launch: &Launch, config: &str) -> Self {
        Self { data_dir: launch.data_dir(), ..Self::new(config) }
    }

    pub fn of(proxy: &Proxy) -> Self {
        let config = fs::read_to_string(proxy.config_file()).unwrap_or_default();
        Self { data_dir: proxy.data_dir(), ..Self::new(&config) }
    }

    pub async fn run(&self, arguments: &[&str]) -> Ran {
        self.pipe(arguments, "").await
    }

    pub async fn pipe(&self, arguments: &[&str], input: &str) -> Ran {
        let mut command = tokio::process::Command::from(Proxy::command(self.home.path()));
        command
            .args(arguments)
            .args(["--config", "plantail.toml", "--data-dir"])
            .arg(&self.data_dir);
        command.env("STORED_KEY", STORED_KEY).kill_on_drop(true);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        // It may refuse its input before it has read it all.
        let feed = async move { _ = stdin.write_all(input.as_bytes()).await };
        let ((), output) =
            tokio::join!(feed, tokio::time::timeout(PATIENCE, child.wait_with_output()));
        let output = output.expect("the command did not end").unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked at"), "{stderr}");
        Ran { worked: output.status.success(), stdout, stderr }
    }

    /// The output of a command that must work.
    pub async fn ok(&self, arguments: &[&str]) -> String {
        let ran = self.run(arguments).await;
        assert!(ran.worked, "{arguments:?}: {ran:?}");
        ran.stdout
    }

    /// `arguments` are the owner and any limits.
    pub async fn add_key(&self, arguments: &[&str]) -> String {
        self.ok(&[&["keys", "add"], arguments].concat()).await.trim().to_owned()
    }

    pub async fn keys(&self) -> Vec<Value> {
        // Two days, in case midnight passes.
        let listed = self.ok(&["keys", "list", "--json", "--days", "2"]).await;
        elements(&serde_json::from_str::<Value>(&listed).unwrap()["keys"]).to_vec()
    }

    /// The turns, rounds, prompt tokens and completion tokens of an owner's first key.
    pub async fn usage(&self, owner: &str) -> [u64; 4] {
        let keys = self.keys().await;
        let usage = &keys.iter().find(|key| key["owner"] == owner).unwrap()["usage"];
        ["turns", "rounds", "prompt_tokens", "completion_tokens"]
            .map(|name| usage[name].as_u64().unwrap())
    }
}

impl Ran {
    #[track_caller]
    pub fn assert_refused(&self, reason: &str) {
        assert!(
            !self.worked && self.stderr.contains(reason),
            "wanted a refusal with {reason:?}: {self:?}"
        );
    }
}

/// A proxy whose upstream has a stored credential.
pub async fn gateway(config: &str) -> (Rig, Operator) {
    let upstream = Upstream::replying(Vec::new()).await.unwrap();
    upstream.set_strict(true);
    let launch = Launch::new(&upstream.url()).without_upstream().variable("STORED_KEY", STORED_KEY);
    let proxy = launch.config(&format!("{config}\n{}", shared(&upstream))).start().await;
    let operator = Operator::of(&proxy);
    (Rig { proxy, upstream: upstream.into() }, operator)
}

pub fn shared(upstream: &Upstream) -> String {
    format!("[[upstreams]]\nurl = {:?}\nkey_env = \"STORED_KEY\"\n", upstream.url())
}

pub fn keyed(mut agent: Agent, key: &str) -> Agent {
    key.clone_into(&mut agent.key);
    agent
}

/// Sends a turn that must be refused before it reaches the upstream.
pub async fn refused(agent: &Agent, status: u16, code: &str) -> http::Response {
    let (mut agent, before) = (agent.clone(), agent.rig.upstream.seen_count());
    agent.push_user("Go");
    let response = agent.http("POST", agent.api.path()).json(agent.request()).send().await;
    response.assert_error(status, code);
    assert_eq!(agent.rig.upstream.seen_count(), before, "it reached the upstream");
    response
}

/// Daily quotas renew at midnight UTC, so a test of them does not begin just before it.
pub async fn clear_of_midnight() {
    let left = seconds_to_midnight();
    if left < 120 {
        tokio::time::sleep(std::time::Duration::from_secs(left + 1)).await;
    }
}

pub fn seconds_to_midnight() -> u64 {
    86_400 - std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() % 86_400
}
