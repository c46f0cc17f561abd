//! The binary under test, as a child process.

use std::{
    fs::{self, File},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tempfile::TempDir;

use super::{eventually, http};

const READY: &str = "plantail is listening on ";
const LOG_LINES_SHOWN: usize = 30;

/// How a proxy is to be started.
#[derive(Clone)]
#[must_use]
pub struct Launch {
    upstream: Option<String>,
    listen: String,
    config: Option<String>,
    flags: Vec<String>,
    variables: Vec<(String, String)>,
    data: Arc<TempDir>,
}

/// A running `plantail serve`. Clones are the same process, which is killed when the last one is dropped.
#[derive(Clone)]
pub struct Proxy(Arc<Inner>);

struct Inner {
    launch: Launch,
    /// Its home directory, configuration and output.
    scratch: TempDir,
    child: Mutex<Option<Child>>,
    origin: Mutex<String>,
}

impl Launch {
    pub fn new(upstream: &str) -> Self {
        Self {
            upstream: Some(upstream.to_owned()),
            listen: "127.0.0.1:0".into(),
            config: None,
            flags: Vec::new(),
            variables: Vec::new(),
            data: Arc::new(TempDir::new().unwrap()),
        }
    }

    /// Leaves out `--upstream`. The configuration must then route every request that the test sends.
    pub fn without_upstream(self) -> Self {
        Self { upstream: None, ..self }
    }

    pub fn listen(self, address: &str) -> Self {
        Self { listen: address.to_owned(), ..self }
    }

    pub fn config(self, toml: &str) -> Self {
        Self { config: Some(toml.to_owned()), ..self }
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn sharing_data_with(self, other: &Proxy) -> Self {
        Self { data: other.0.launch.data.clone(), ..self }
    }

    pub fn data_dir(&self) -> PathBuf {
        self.data.path().join("data")
    }

    pub async fn start(self) -> Proxy {
        let proxy = self.spawn();
        proxy.until_ready().await;
        proxy
    }

    /// For a proxy that is to refuse to start. Gives its log.
    pub async fn refusal(self) -> String {
        let proxy = self.spawn();
        assert!(!proxy.exited().await.success());
        proxy.log()
    }

    fn spawn(self) -> Proxy {
        let (scratch, child, origin) =
            (TempDir::new().unwrap(), Mutex::default(), Mutex::default());
        let proxy = Proxy(Arc::new(Inner { launch: self, scratch, child, origin }));
        if let Some(toml) = &proxy.0.launch.config {
            fs::write(proxy.config_file(), toml).unwrap();
        }
        proxy.spawn();
        proxy
    }
}

impl Proxy {
    /// The binary, with nothing of this process's environment.
    pub fn command(home: &Path) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_plantail"));
        command.env_clear().env("HOME", home).current_dir(home).stdin(Stdio::null());
        command
    }

    /// `path` begins with a slash. The port changes with every restart.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", lock(&self.0.origin))
    }

    pub fn address(&self) -> SocketAddr {
        self.url("").split_once("://").unwrap().1.parse().unwrap()
    }

    /// A request of the plan API with the admin token; `path` is what follows `/plantail/api`.
    pub fn admin(&self, method: &str, path: &str) -> http::Request {
        http::request(method, &self.url(&format!("/plantail/api{path}")))
            .bearer(&self.admin_token())
    }

    pub fn admin_token(&self) -> String {
        fs::read_to_string(self.data_dir().join("admin-token")).unwrap().trim().to_owned()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.0.launch.data_dir()
    }

    pub fn config_file(&self) -> PathBuf {
        self.0.scratch.path().join("plantail.toml")
    }

    /// The same launch again: a second process on the same data directory.
    pub async fn replica(&self) -> Self {
        self.0.launch.clone().start().await
    }

    /// For a test that goes on to read or change the store's tables itself. A list has the journal folded into them.
    pub async fn fold(&self) {
        self.admin("GET", "/sessions?limit=1").send().await.ok();
    }

    /// All that it has written to stderr, across restarts.
    pub fn log(&self) -> String {
        self.0.output("stderr")
    }

    /// The same, once it has every line of the requests so far. Lines are written in order, by a thread of their own.
    pub async fn whole_log(&self) -> String {
        let marker = format!("marker-{:x}", rand::random::<u64>());
        http::post(&self.url("/healthz")).header("x-request-id", &marker).send().await;
        self.until_logged(&marker).await;
        self.log()
    }

    pub fn stdout(&self) -> String {
        self.0.output("stdout")
    }

    pub async fn until_logged(&self, text: &str) {
        eventually(&format!("{text:?} in the log"), async || {
            self.log().contains(text).then_some(())
        })
        .await;
    }

    pub fn pid(&self) -> u32 {
        lock(&self.0.child).as_ref().unwrap().id()
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        assert!(self.status().is_none(), "it has exited, so its id may be another process's");
        let pid = rustix::process::Pid::from_raw(self.pid().try_into().unwrap()).unwrap();
        rustix::process::kill_process(pid, signal).unwrap();
    }

    /// `None` while it runs.
    pub fn status(&self) -> Option<ExitStatus> {
        lock(&self.0.child).as_mut().unwrap().try_wait().unwrap()
    }

    pub async fn exited(&self) -> ExitStatus {
        eventually("the proxy to exit", async || self.status()).await
    }

    /// `kill -9`.
    pub fn kill(&self) {
        self.0.kill();
    }

    /// Kills it if it still runs, and starts it again on the same data.
    pub async fn restart(&self) {
        self.kill();
        self.spawn();
        self.until_ready().await;
    }

    fn spawn(&self) {
        let Inner { launch, scratch, child, .. } = &*self.0;
        let mut command = Self::command(scratch.path());
        command.args(["serve", "--listen", &launch.listen, "--data-dir"]).arg(self.data_dir());
        if let Some(upstream) = &launch.upstream {
            command.args(["--upstream", upstream]);
        }
        if launch.config.is_some() {
            command.arg("--config").arg(self.config_file());
        }
        command.args(&launch.flags).envs(launch.variables.iter().cloned());
        command.stdout(File::create(scratch.path().join("stdout")).unwrap());
        command.stderr(
            File::options().create(true).append(true).open(scratch.path().join("stderr")).unwrap(),
        );
        *lock(child) = Some(command.spawn().unwrap());
    }

    async fn until_ready(&self) {
        let announced = async || {
            assert_eq!(self.status(), None, "the proxy did not start");
            Some(self.stdout().split_once(READY)?.1.split_once(char::is_whitespace)?.0.to_owned())
        };
        let origin = eventually("the proxy to listen", announced).await;
        *lock(&self.0.origin) = origin.replace("0.0.0.0", "127.0.0.1");
    }
}

impl Inner {
    fn output(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.scratch.path().join(name)).unwrap_or_default())
            .into_owned()
    }

    fn kill(&self) {
        if let Some(child) = &mut *lock(&self.child) {
            // Either fails only if it has exited already.
            let _ = (child.kill(), child.wait());
        }
    }
}

impl Drop for Inner {
    /// A panic in one of the proxy's tasks need not show in any reply, so every test looks for one.
    fn drop(&mut self) {
        self.kill();
        let log = self.output("stderr");
        if std::thread::panicking() {
            let lines: Vec<_> = log.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
            eprintln!("--- the end of the proxy's log\n{}", tail.join("\n"));
        } else {
            assert!(!log.contains("panicked at"), "the proxy panicked:\n{log}");
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
