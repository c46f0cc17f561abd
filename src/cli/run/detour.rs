//! What sends an agent that takes its base URL from a file through us, for one run. Its own files are only read.

use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;
use tokio::process::Command;

use crate::config::BaseUrl;

/// Stands for our base URL, which is not known until the server listens.
const OUR_BASE: &str = "http://plantail.invalid";

#[derive(Default)]
pub(super) struct Detour {
    /// An upstream has been given, and takes the place of any address in a file.
    has_upstream: bool,
    /// The addresses that we stand in for, each at `/u/NUMBER`.
    pub addresses: Vec<BaseUrl>,
    /// These go before the user's.
    arguments: Vec<String>,
    variables: Vec<(&'static str, String)>,
    files: Vec<(PathBuf, String)>,
    /// Private, since a copy of the agent's settings may hold its keys. Deleted when the run ends.
    folder: Option<TempDir>,
}

impl Detour {
    pub fn new(has_upstream: bool) -> Self {
        Self { has_upstream, ..Self::default() }
    }

    /// The base URL to give the agent in place of `url`. `None` if that is not one that we can read.
    pub fn stand_in_for(&mut self, url: &str) -> Option<String> {
        let address =
            url.parse().ok().filter(|_| url.starts_with("http") && !url.contains(['{', '$']))?;
        if self.has_upstream {
            let version = ["/v1", "/v1beta"]
                .into_iter()
                .find(|version| url.trim_end_matches('/').ends_with(version));
            return Some(format!("{OUR_BASE}{}", version.unwrap_or_default()));
        }
        self.addresses.push(BaseUrl::taken_as_written(address));
        Some(format!("{OUR_BASE}/u/{}", self.addresses.len() - 1))
    }

    /// The base URL that `OPENAI_BASE_URL` is set to.
    pub fn usual_url() -> String {
        format!("{OUR_BASE}/v1")
    }

    pub fn add_flag(&mut self, flag: &str, value: String) {
        self.arguments.extend([flag.to_owned(), value]);
    }

    pub fn set_variable(&mut self, name: &'static str, value: String) {
        self.variables.push((name, value));
    }

    /// Gives the path that the file will have.
    pub fn add_file(&mut self, name: &str, text: String) -> Option<String> {
        if self.folder.is_none() {
            self.folder = Some(private_folder().ok()?);
        }
        let path = self.folder.as_ref()?.path().join(name);
        self.files.push((path.clone(), text));
        path.into_os_string().into_string().ok()
    }

    pub fn apply(&self, base: &str, command: &mut Command) -> Result<()> {
        let filled = |text: &str| text.replace(OUR_BASE, base);
        for (path, text) in &self.files {
            std::fs::write(path, filled(text))?;
        }
        command.args(self.arguments.iter().map(|argument| filled(argument)));
        command.envs(self.variables.iter().map(|(name, value)| (name, filled(value))));
        Ok(())
    }
}

fn private_folder() -> std::io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("plantail-run-").tempdir()
}
