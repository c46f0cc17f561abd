//! The upstream on one core, and proxies that are started in front of it on another.

use std::{
    ffi::OsStr,
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};
use tempfile::TempDir;

use crate::{
    client::Client,
    database::Database,
    kind::Kind,
    options::Options,
    peer::{Peer, SYNCED_SESSION, free_port},
    process::{self, CpuTimes},
    upstream::Upstream,
};

const MAX_START_TIME: Duration = Duration::from_secs(180);
const POLL_TIME: Duration = Duration::from_millis(2);
/// For what a proxy does after the last byte of a reply, such as its log line.
const SETTLE_TIME: Duration = Duration::from_millis(5);

pub struct Rig {
    pub options: Options,
    pub upstream: Upstream,
    proxy_cpu: String,
    dir: PathBuf,
}

pub struct Proxy {
    pub peer: Peer,
    pub kind: Kind,
    pub client: Client,
    pub database: Option<Database>,
    /// When it was started, if that was by us.
    pub started: Option<Instant>,
    pid: Option<u32>,
    running: Option<Running>,
}

struct Running {
    child: Child,
    dir: TempDir,
}

impl Rig {
    pub async fn new(options: Options, dir: PathBuf) -> Result<Self> {
        let (own_cpu, proxy_cpu) = process::outer_cpus()?;
        if own_cpu == proxy_cpu {
            eprintln!("There is only one CPU, so latencies include the generator's work.");
        }
        let pinned = Command::new("taskset")
            .args(["-pc", &own_cpu, &std::process::id().to_string()])
            .output();
        ensure!(
            pinned.context("running taskset")?.status.success(),
            "taskset cannot pin the generator"
        );
        // A stream takes two descriptors here, and two in the proxy, which inherits the limit.
        let limit = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
        fs::create_dir_all(&dir)?;
        let upstream =
            Upstream::start(options.upstream.unwrap_or(([127, 0, 0, 1], 0).into())).await?;
        Ok(Self { options, upstream, proxy_cpu, dir: fs::canonicalize(dir)? })
    }

    /// A fresh process with an empty store, unless it is the user's own deployment.
    pub async fn start(&self, peer: Peer, kind: Kind) -> Result<Proxy> {
        // LiteLLM does not start without a strong key of its own.
        let mut key = match peer {
            _ if peer.is_litellm() => {
                format!("sk-{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>())
            }
            _ => self.options.key.clone(),
        };
        let at = |url: &str, key: &str, pid| {
            let client = Client::new(url, key, peer, kind)?;
            anyhow::Ok(Proxy {
                peer,
                kind,
                client,
                database: None,
                started: None,
                pid,
                running: None,
            })
        };
        match (peer, &self.options.url) {
            (Peer::Direct, _) => {
                return at(&format!("http://{}/v1", self.upstream.address), &key, None);
            }
            (Peer::Plantail, Some(url)) => return at(url, &key, self.options.pid),
            _ => {}
        }

        let (dir, port) = (TempDir::with_prefix_in("proxy", &self.dir)?, free_port()?);
        let database = match Database::socket().filter(|_| kind == Kind::Postgres) {
            Some(socket) => Some(Database::before(socket).await?),
            None => None,
        };
        let program = peer.program(&self.options).context("its program is missing")?;
        let pinned = || {
            let mut command = isolated("taskset", dir.path());
            command.args(["-c", &self.proxy_cpu]).arg(&program);
            command.envs(database.as_ref().map(|database| ("PLANTAIL_STORE", &database.url)));
            command
        };
        if kind.is_named_and_keyed() {
            key = add_key(pinned()).await?;
        }
        let (mut command, log) = (pinned(), File::create(dir.path().join("log"))?);
        command.stdout(log.try_clone()?).stderr(log).process_group(0);
        peer.configure(&mut command, dir.path(), port, self.upstream.address, &key, kind)?;

        let session = if kind.is_synced() { format!("/s/{SYNCED_SESSION}") } else { String::new() };
        let mut proxy =
            Proxy { database, ..at(&format!("http://127.0.0.1:{port}{session}/v1"), &key, None)? };
        let health = format!("http://127.0.0.1:{port}{}", peer.health_path()).parse()?;
        proxy.started = Some(Instant::now());
        let running = proxy.running.insert(Running { child: command.spawn()?, dir });
        proxy.pid = Some(running.child.id());
        let ready = async {
            while !proxy.client.is_ready(&health).await {
                if let Some(status) = running.child.try_wait()? {
                    bail!("it ended with {status}");
                }
                tokio::time::sleep(POLL_TIME).await;
            }
            Ok(())
        };
        let outcome =
            tokio::time::timeout(MAX_START_TIME, ready).await.context("it did not become ready");
        outcome.flatten().map_err(|error| proxy.with_log(error))?;
        Ok(proxy)
    }

    /// What one of `proxy`'s own commands prints, on its store.
    pub async fn command(&self, proxy: &Proxy, arguments: &str) -> Result<String> {
        let program = proxy.peer.program(&self.options).context("its program is missing")?;
        let mut command = tokio::process::Command::from(isolated(program, proxy.dir()?));
        command.args(arguments.split(' ')).kill_on_drop(true).env("PLANTAIL_DATA_DIR", "data");
        command.env("PLANTAIL_UPSTREAM", format!("http://{}/v1", self.upstream.address));
        let output = tokio::time::timeout(MAX_START_TIME, command.output()).await??;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// A command that knows nothing of the user's settings, and is at home in `dir`.
fn isolated(program: impl AsRef<OsStr>, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).stdin(Stdio::null()).env_clear().env("HOME", dir);
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command
}

async fn add_key(mut plantail: Command) -> Result<String> {
    plantail.args(["keys", "add", "load", "--data-dir", "data"]);
    let output = tokio::process::Command::from(plantail).output().await?;
    let said = String::from_utf8(output.stdout)?;
    let key = said.split_whitespace().find(|word| word.starts_with("ptk_"));
    key.map(str::to_owned)
        .with_context(|| format!("no key was made: {}", String::from_utf8_lossy(&output.stderr)))
}

impl Proxy {
    /// `None` if there is no process to measure.
    pub async fn cpu_times(&self) -> Result<Option<CpuTimes>> {
        // A list has plantail fold its journal, so every turn's share of that is counted in its own round.
        if self.peer.is_plantail() && self.running.is_some() && !self.kind.is_synced() {
            self.client.plan_api(http::Method::GET, "sessions?limit=1", String::new()).await?;
        }
        tokio::time::sleep(SETTLE_TIME).await;
        self.pid.map(CpuTimes::of).transpose()
    }

    pub fn resident_kib(&self) -> Result<Option<f64>> {
        self.pid.map(process::resident_kib).transpose()
    }

    pub fn dir(&self) -> Result<&Path> {
        Ok(self.running.as_ref().context("it was not started here")?.dir.path())
    }

    /// Whether its conversations get a plan.
    pub fn plans(&self) -> bool {
        self.peer.is_plantail() && self.kind != Kind::Off
    }

    /// What it has written to files other than its log. `None` unless the kernel counts that.
    pub fn stored_bytes(&self) -> Option<u64> {
        let log = fs::metadata(self.dir().ok()?.join("log")).ok()?;
        process::written_bytes(self.pid?)?.checked_sub(log.len())
    }

    /// `error` with the end of the proxy's log, which is about to be deleted.
    pub fn with_log(&self, error: anyhow::Error) -> anyhow::Error {
        let Some(running) = &self.running else { return error };
        let log = fs::read(running.dir.path().join("log")).unwrap_or_default();
        let end = String::from_utf8_lossy(&log[log.len().saturating_sub(1000)..]);
        anyhow::anyhow!("{error:#}\nIts log ends: {end}")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        _ = self.child.wait();
    }
}
