//! What sends an agent that takes its base URL from a file through us, for one run. Its own files are only read.

use std::{
    ffi::OsString,
    fs::File,
    io::{Read, Seek},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::Result;
use tempfile::TempDir;
use tokio::process::Command;

use super::{agents::Agent, command_line::CommandLine};
use crate::{
    cli::{program, settings::variable_text},
    config::{BaseUrl, Vendor, is_loopback_host},
};

/// Stands for our base URL, which is not known until the server listens.
const OUR_BASE: &str = "http://plantail.invalid";
/// Agents go by the end of a base URL, so ours keeps these.
const VERSIONS: [&str; 2] = ["/v1", "/v1beta"];
const ASKING_TIME: Duration = Duration::from_secs(20);
const ASKING_PAUSE: Duration = Duration::from_millis(10);
const MAX_ANSWER_BYTES: u64 = 16 << 20;

pub(super) struct Detour {
    pub command: CommandLine,
    /// An upstream has been given, and takes the place of any address in a file.
    has_upstream: bool,
    /// An address in a file may be this one, which the user has put there by hand.
    listen: SocketAddr,
    /// The agent's settings that were found, and whether each could be read.
    pub sources: Vec<(String, bool)>,
    /// The addresses that we stand in for. Unless there is an upstream, each is at `/u/NUMBER`.
    pub found: Vec<FoundAddress>,
    pub obstacles: Vec<Obstacle>,
    /// Its settings do not say which provider it will use, and some would go round us.
    pub is_undecided: bool,
    /// `None` leaves a variable as the user has it.
    variables: Vec<(String, Option<String>)>,
    files: Vec<(PathBuf, String)>,
    links: Vec<(PathBuf, PathBuf)>,
    /// Private, since a copy of the agent's settings may hold its keys. Deleted when the run ends.
    folder: Option<TempDir>,
}

pub(super) struct FoundAddress {
    /// The provider or the variable that has it.
    pub name: String,
    pub source: String,
    /// Without `ending`, which the agent's requests bring with them.
    url: BaseUrl,
    ending: &'static str,
}

/// Why some of the agent's requests will go round us.
pub(super) struct Obstacle {
    pub reason: String,
    pub remedy: Option<Remedy>,
}

/// A line for the agent's settings that leads it to a fixed address of ours.
pub(super) struct Remedy {
    /// With `{url}` for that address.
    pub line: String,
    pub place: String,
    /// Where its requests go now, if that is known.
    pub upstream: Option<BaseUrl>,
}

pub(super) struct Answer {
    pub stdout: String,
    pub stderr: String,
}

impl Detour {
    /// Reads the settings of the agent that `command` starts.
    pub fn find(command: &[OsString], has_upstream: bool, listen: SocketAddr) -> Self {
        let mut this = Self {
            command: CommandLine::new(command),
            has_upstream,
            listen,
            sources: Vec::new(),
            found: Vec::new(),
            obstacles: Vec::new(),
            is_undecided: false,
            variables: Vec::new(),
            files: Vec::new(),
            links: Vec::new(),
            folder: None,
        };
        Agent::of(command).connect(&mut this);
        this
    }

    /// What the proxy is to serve at `/u/NUMBER`.
    pub fn addresses(&self) -> Vec<BaseUrl> {
        self.found.iter().filter(|_| !self.has_upstream).map(|found| found.url.clone()).collect()
    }

    /// The base URL to give the agent in place of `url`, which `source` has for `name`. If there is none, that is an
    /// obstacle.
    ///
    /// For `https://example.com/api/v1/` it is `http://OURS/u/0/v1/`, and `/u/0` leads to `https://example.com/api`.
    pub fn stand_in_for(&mut self, name: &str, url: &str, source: &str) -> Option<String> {
        let (root, ending) = split_ending(url);
        let Some(address) = parse(root) else {
            self.cannot_help(format!(
                "the address of {name} in {source} is not a plain URL; write it out"
            ));
            return None;
        };
        if address.host().starts_with("bedrock-runtime") {
            self.cannot_help(format!("{name} is on Bedrock, whose API plantail does not speak"));
            return None;
        }
        let slash = if url.ends_with('/') { "/" } else { "" };
        if self.is_ours(&address) {
            return Some(url.to_owned());
        }
        let ours = match (self.has_upstream, ending) {
            (true, Vendor::CHATGPT_PATH) => Self::usual_url(),
            (true, _) => format!("{OUR_BASE}{ending}{slash}"),
            (false, _) => format!("{OUR_BASE}/u/{}{ending}{slash}", self.found.len()),
        };
        let (name, source) = (name.to_owned(), source.to_owned());
        self.found.push(FoundAddress { name, source, url: address, ending });
        Some(ours)
    }

    /// The base URL that `OPENAI_BASE_URL` is set to.
    pub fn usual_url() -> String {
        format!("{OUR_BASE}/v1")
    }

    pub fn note_source(&mut self, source: &str, is_readable: bool) {
        if self.sources.iter().any(|(known, _)| known == source) {
            return;
        }
        self.sources.push((source.to_owned(), is_readable));
        if !is_readable {
            self.cannot_help(format!("{source} cannot be read, so its address is not known"));
        }
    }

    /// An obstacle that no base URL gets past. `reason` says what would, if anything.
    pub fn cannot_help(&mut self, reason: String) {
        self.obstacles.push(Obstacle { reason, remedy: None });
    }

    /// `source` has `url`, and nothing that we can give the agent beats it. `line` is that setting, with `{url}`.
    pub fn cannot_redirect(&mut self, url: &str, source: &str, why: &str, line: &str) {
        let (version, upstream) = match split_ending(url) {
            (_, "/v1") => ("/v1", parse(url).and(url.parse().ok())),
            (root, "/v1beta") => ("/v1beta", parse(root)),
            _ => ("", parse(url)),
        };
        if upstream.as_ref().is_some_and(|url| self.is_ours(url)) {
            return;
        }
        let line = line.replace("{url}", &format!("{{url}}{version}"));
        self.obstacles.push(Obstacle {
            reason: format!("{source} sets a base URL, and {why}"),
            remedy: Some(Remedy { line, place: "there".into(), upstream }),
        });
    }

    /// The agent has `provider`'s address built in. `line` would set it, with `{url}`.
    pub fn lacks_address(&mut self, provider: &str, line: &str, place: &str) {
        let line = line.replace("{url}/v1", "{url}").replace("{url}", "{url}/v1");
        self.obstacles.push(Obstacle {
            reason: format!("its settings have no address for {provider}"),
            remedy: Some(Remedy { line, place: place.into(), upstream: None }),
        });
    }

    /// The one address that its requests would have gone to, if it has only one.
    pub fn only_upstream(&self) -> Option<String> {
        match &self.found[..] {
            _ if self.has_upstream => None,
            [only] => Some(only.to_string()),
            [] => {
                let variable =
                    Agent::of(std::slice::from_ref(&self.command.program)).url_variable?;
                Some(parse(&variable_text(variable)?)?.plain())
            }
            _ => None,
        }
    }

    fn is_ours(&self, url: &BaseUrl) -> bool {
        let is_our_host =
            is_loopback_host(url.host()) || url.host() == self.listen.ip().to_string();
        is_our_host && url.port() == self.listen.port()
    }

    pub fn set_variable(&mut self, name: &str, value: impl Into<String>) {
        self.variables.push((name.to_owned(), Some(value.into())));
    }

    /// For one of the usual variables, where ours would hide the agent's own.
    pub fn leave_variable(&mut self, name: &str) {
        self.variables.push((name.to_owned(), None));
    }

    /// Gives the path that the file will have.
    pub fn add_file(&mut self, name: &str, text: String) -> Option<String> {
        if self.folder.is_none() {
            let made = private_folder();
            let fault = |error: &_| format!("no temporary folder can be made: {error}");
            self.folder = Some(made.inspect_err(|error| self.cannot_help(fault(error))).ok()?);
        }
        let path = self.folder.as_ref()?.path().join(name);
        self.files.push((path.clone(), text));
        path.into_os_string().into_string().ok()
    }

    /// A link to `original`, beside a file that has been added.
    pub fn add_link(&mut self, name: PathBuf, original: PathBuf) {
        let link = self.folder.as_ref().map(|folder| folder.path().join(name));
        self.links.extend(link.filter(|_| original.exists()).map(|link| (link, original)));
    }

    /// What the agent prints for a command of its own that calls no model. `None` if that fails.
    pub fn ask(&self, arguments: &[&str], folder: &Path) -> Option<Answer> {
        // Files, since a process that it leaves behind would keep a pipe open.
        let [stdout, stderr] = [tempfile::tempfile().ok()?, tempfile::tempfile().ok()?];
        let mut command = std::process::Command::new(program::find(&self.command.program));
        command.args(arguments).current_dir(folder).stdin(Stdio::null());
        command.stdout(stdout.try_clone().ok()?).stderr(stderr.try_clone().ok()?);
        let (mut child, started) = (command.spawn().ok()?, Instant::now());
        while matches!(child.try_wait(), Ok(None)) && started.elapsed() < ASKING_TIME {
            std::thread::sleep(ASKING_PAUSE);
        }
        _ = child.kill();
        child.wait().ok().filter(|status| status.success())?;
        Some(Answer { stdout: read_back(stdout)?, stderr: read_back(stderr)? })
    }

    /// Gives `command` all of its arguments, and the override.
    pub fn apply(&self, base: &str, command: &mut Command) -> Result<()> {
        let filled = |text: &str| text.replace(OUR_BASE, base);
        for (path, text) in &self.files {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(path, filled(text))?;
        }
        for (link, original) in &self.links {
            make_link(link, original)?;
        }
        let argument =
            |given: &OsString| given.to_str().map_or(given.clone(), |it| filled(it).into());
        command.args(self.command.arguments.iter().map(argument));
        for (name, value) in &self.variables {
            match value.as_deref().map(filled).map(OsString::from).or(std::env::var_os(name)) {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(())
    }
}

impl std::fmt::Display for FoundAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.url.plain(), self.ending)
    }
}

fn parse(url: &str) -> Option<BaseUrl> {
    let is_plain = url.starts_with("http") && !url.contains(['{', '$']);
    url.parse().ok().filter(|_| is_plain).map(BaseUrl::taken_as_written)
}

fn split_ending(url: &str) -> (&str, &'static str) {
    let trimmed = url.trim().trim_end_matches('/');
    let split = |ending| Some((trimmed.strip_suffix(ending)?, ending));
    let mut endings = VERSIONS.into_iter().chain([Vendor::CHATGPT_PATH]);
    endings.find_map(split).filter(|_| !url.contains('?')).unwrap_or((url, ""))
}

fn read_back(mut file: File) -> Option<String> {
    let mut text = String::new();
    file.rewind().ok()?;
    file.take(MAX_ANSWER_BYTES).read_to_string(&mut text).ok()?;
    Some(text)
}

#[cfg(unix)]
fn make_link(link: &Path, original: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(original, link)
}

/// Links need a privilege there, so a file is copied and a folder is left out.
#[cfg(not(unix))]
fn make_link(link: &Path, original: &Path) -> std::io::Result<()> {
    if original.is_file() { std::fs::copy(original, link).map(drop) } else { Ok(()) }
}

fn private_folder() -> std::io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("plantail-run-").tempdir()
}
