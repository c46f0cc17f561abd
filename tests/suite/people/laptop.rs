//! One person's machine, with project folders and an agent that `plantail run` can start.

use std::{fs, process::Stdio};

use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use crate::support::*;

/// Tells its base URL and its key, and exits with the status that it is given. The test makes its requests.
const AGENT: &str =
    r#"echo "$OPENAI_BASE_URL ${OPENAI_API_KEY:-key}"; read status; exit "$status""#;

pub struct Laptop {
    pub home: TempDir,
    pub upstream: Upstream,
    pub variables: Vec<(&'static str, String)>,
}

pub struct Process {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

#[derive(Debug)]
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Laptop {
    pub async fn new() -> Self {
        let upstream = Upstream::replying(Vec::new()).await.unwrap();
        let variables =
            vec![("PATH", "/usr/bin:/bin".into()), ("PLANTAIL_UPSTREAM", upstream.url())];
        Self { home: TempDir::new().unwrap(), upstream, variables }
    }

    pub fn write(&self, path: &str, text: &str) {
        let file = self.home.path().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    pub fn start(&self, folder: &str, arguments: &[&str]) -> Process {
        let folder = self.home.path().join(folder);
        fs::create_dir_all(&folder).unwrap();
        let mut command = Command::from(Proxy::command(self.home.path()));
        command.args(arguments).current_dir(folder).envs(self.variables.clone()).kill_on_drop(true);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Process { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub fn start_agent(&self, folder: &str, flags: &[&str]) -> Process {
        self.start(folder, &[&["run"], flags, &["--", "sh", "-c", AGENT]].concat())
    }

    /// A command that must work.
    pub async fn ok(&self, folder: &str, arguments: &[&str]) -> Ended {
        let ended = self.start(folder, arguments).end("").await;
        assert_eq!(ended.status, Some(0), "{arguments:?}: {ended:?}");
        ended
    }

    /// A whole run, whose model writes `items`.
    pub async fn plan_in(&self, folder: &str, flags: &[&str], items: &[&str]) -> Ended {
        let mut run = self.start_agent(folder, flags);
        converse(&run.line().await, &self.upstream, plan(items).and_work()).await;
        run.end("0\n").await
    }
}

/// A new conversation of one turn, by the agent that told `line`. Gives the open items that the model was recited.
pub async fn converse(line: &str, upstream: &Upstream, reply: Reply) -> Vec<String> {
    converse_with(&[], line, upstream, [reply]).await
}

/// The same with these headers, and with hidden rounds.
pub async fn converse_with(
    headers: &[(&str, &str)],
    line: &str,
    upstream: &Upstream,
    rounds: impl IntoIterator<Item = Reply>,
) -> Vec<String> {
    let (url, key) = line.split_once(' ').unwrap();
    let task = format!("Task {}", rand::random::<u64>());
    let body = json!({"model": "m", "messages": [{"role": "user", "content": task}], "tools": [Api::Chat.tool("shell")]});
    rounds.into_iter().for_each(|reply| upstream.push(reply));
    let mut request = http::post(&format!("{url}/chat/completions")).bearer(key).json(body);
    for (name, value) in headers {
        request = request.header(name, value);
    }
    request.send().await.ok();
    open_items(&upstream.seen().pop().unwrap())
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub async fn line(&mut self) -> String {
        tokio::time::timeout(PATIENCE, self.lines.next_line())
            .await
            .unwrap()
            .unwrap()
            .expect("it has ended")
    }

    pub async fn tell(&mut self, input: &str) {
        _ = self.child.stdin.as_mut().unwrap().write_all(input.as_bytes()).await;
    }

    pub async fn first_remark(&mut self) -> String {
        let mut lines = BufReader::new(self.child.stderr.as_mut().unwrap()).lines();
        tokio::time::timeout(PATIENCE, lines.next_line()).await.unwrap().unwrap().unwrap()
    }

    /// As `kill -9` does.
    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    pub async fn end(mut self, last_input: &str) -> Ended {
        self.tell(last_input).await;
        let (mut rest, mut stdout) = (self.lines.into_inner(), String::new());
        let ending = async {
            tokio::join!(self.child.wait_with_output(), rest.read_to_string(&mut stdout)).0
        };
        let output = tokio::time::timeout(PATIENCE, ending).await.unwrap().unwrap();
        Ended {
            status: output.status.code(),
            stdout,
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "wanted {parts:?} in:\n{text}");
}
