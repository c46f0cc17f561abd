//! A `Check:` line that changed during a run may be the agent's, so the next run does not start until a person accepts it.
//!
//! The data directory has a copy of the file from the start of a run. A run that ends with the same checks removes it.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use super::MAX_NAME_CHARS;
use crate::{
    cli::{
        edit::read_plan_file,
        terminal::{self, inert, shortened},
    },
    config::Config,
    owner_only,
    plan::PlanDocument,
    sync::SyncedFile,
};

const MAX_LISTED: usize = 20;

/// Dropped when the run has ended.
pub(in crate::cli::run) struct WatchedFile {
    path: PathBuf,
    copy: PathBuf,
    at_start: PlanDocument,
}

impl WatchedFile {
    pub(super) fn open(
        path: &Path,
        document: &PlanDocument,
        config: &Config,
        is_accepted: bool,
    ) -> Result<Self> {
        let folder = config.create_data_dir()?.join("checks");
        owner_only::create_folder(&folder)?;
        let copy = folder.join(SyncedFile::session_of(path)?);
        let earlier = read(&copy).filter(|_| !is_accepted);
        if let Some(changes) = earlier.and_then(|earlier| changes(&earlier, document)) {
            changes.iter().for_each(|change| terminal::remark(change));
            bail!(
                "these checks of {} have changed since the last run began, and its agent may have done that; undo it, or give --accept-checks once",
                path.display()
            );
        }
        let this = Self { path: path.into(), copy, at_start: document.clone() };
        this.keep_copy().with_context(|| format!("cannot write {}", this.copy.display()))?;
        Ok(this)
    }

    fn keep_copy(&self) -> std::io::Result<()> {
        let draft = self.copy.with_extension(std::process::id().to_string());
        _ = fs::remove_file(&draft);
        owner_only::open_to_append(&draft)?.write_all(&self.at_start.bytes())?;
        fs::rename(draft, &self.copy)
    }
}

impl Drop for WatchedFile {
    fn drop(&mut self) {
        match read(&self.path).map(|now| changes(&self.at_start, &now)) {
            Some(None) => _ = fs::remove_file(&self.copy),
            changes => {
                // Another run on the file may have removed the copy.
                _ = self.keep_copy();
                for change in changes.flatten().unwrap_or_default() {
                    terminal::remark(&format!("during the run, {change}"));
                }
            }
        }
    }
}

fn read(path: &Path) -> Option<PlanDocument> {
    let bytes = path.is_file().then(|| read_plan_file(path).ok())??;
    PlanDocument::read(&bytes).ok()
}

/// A line for each, if there are any.
fn changes(earlier: &PlanDocument, now: &PlanDocument) -> Option<Vec<String>> {
    let changed = now.checks_changed_since(earlier);
    let lines = changed.iter().take(MAX_LISTED).map(|check| {
        let name = shortened(&check.item, MAX_NAME_CHARS);
        let verb = if check.is_added { "gained" } else { "lost" };
        format!("\"{name}\" {verb} the check: {}", inert(&check.command))
    });
    let more = changed.len().saturating_sub(MAX_LISTED);
    let rest = (more > 0).then(|| format!("{more} more checks changed"));
    (!changed.is_empty()).then(|| lines.chain(rest).collect())
}
