//! `run --sync`: keeps a person's file and a session's plan the same, whichever of them changes.

mod base;
mod disk;
mod merge;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;
use tokio::{runtime::Handle, task::spawn_blocking};

use self::{base::Base, merge::Merger};
use crate::{config::Config, plan::RunChecks, store::Store};

/// Between turns, this is how soon an edit reaches the dashboard, and the dashboard's reaches the file.
const IDLE_PAUSE: Duration = Duration::from_secs(1);
const SESSION_PREFIX: &str = "sync-";

pub struct SyncedFile {
    label: String,
    /// Tells the user, whose terminal is otherwise the agent's.
    warn: fn(&str),
    /// `None` once the run has ended.
    state: Mutex<Option<SyncState>>,
}

struct SyncState {
    merger: Merger,
    /// What the user has been told is wrong.
    told: Option<String>,
}

pub struct SyncOptions<'o> {
    pub path: &'o Path,
    pub limit: ByteSize,
    pub session: &'o str,
    pub checks: Option<RunChecks>,
    pub warn: fn(&str),
}

impl SyncedFile {
    /// The name of the session that is this file's own, such as `sync-tasks-3f2a9c1e77b0`.
    pub fn session_of(path: &Path) -> Result<String> {
        let path = disk::resolve(&absolute(path)?);
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let stem: String = stem.chars().filter(|c| c.is_alphanumeric()).take(24).collect();
        Ok(format!("{SESSION_PREFIX}{stem}-{}", short_hash(path.as_os_str().as_encoded_bytes())))
    }

    /// Its path as it was given, which is also what the log of revisions calls its edits.
    pub fn label(&self) -> &str {
        &self.label
    }

    pub fn is_own_session(name: &str) -> bool {
        name.starts_with(SESSION_PREFIX)
    }

    /// Gives what the user is to be told of how the file was read.
    pub async fn open(
        options: SyncOptions<'_>,
        store: Arc<Store>,
        config: &Config,
    ) -> Result<(Arc<Self>, Vec<String>)> {
        let SyncOptions { path, limit, session, checks, warn } = options;
        let (label, own_session) = (path.display().to_string(), Self::session_of(path)?);
        let key = short_hash(format!("{own_session}\n{session}").as_bytes());
        let mut merger = Merger {
            path: absolute(path)?,
            label: label.clone(),
            limit,
            session: session.to_owned(),
            project: config.project.clone().unwrap_or_default(),
            store,
            rules: config.rules(),
            checks,
            warn,
            base: Base::open(&config.create_data_dir()?, &key)?,
            runtime: Handle::current(),
            agreed: None,
            prose: None,
        };
        let keeps_plan = session != own_session;
        let begun =
            spawn_blocking(move || merger.begin(keeps_plan).map(|remarks| (merger, remarks)));
        let (merger, remarks) = begun.await??;
        let remarks = remarks.iter().map(|remark| format!("{label}: {remark}")).collect();
        let this = Arc::new(Self {
            label,
            warn,
            state: Mutex::new(Some(SyncState { merger, told: None })),
        });
        this.sync().await;
        tokio::spawn(this.clone().follow());
        Ok((this, remarks))
    }

    /// A fault is told once, and fails no turn: that goes on with the stored plan.
    pub async fn sync(self: &Arc<Self>) {
        self.with_state(|this, state| {
            let Some(state) = state else { return };
            let fault = state.merger.pass().err().map(|error| format!("{error:#}"));
            if fault != state.told {
                let label = &this.label;
                (this.warn)(&match &fault {
                    Some(fault) => {
                        format!("{label} is left alone, and the last good plan goes on: {fault}")
                    }
                    None => format!("{label} is in sync again"),
                });
            }
            state.told = fault;
        })
        .await;
    }

    /// The last pass. An error says why the file and the plan still differ.
    pub async fn close(self: &Arc<Self>) -> Result<()> {
        let closed = self.with_state(|_, state| {
            let Some(SyncState { mut merger, .. }) = state.take() else { return Ok(()) };
            let passed = merger.pass();
            merger.end();
            passed
        });
        let closed = closed.await.unwrap_or_else(|| Err(anyhow!("the last pass failed")));
        closed.with_context(|| format!("{} is not in sync", self.label))
    }

    /// Says nothing, since a fault that no turn meets may be only a save that is under way.
    async fn follow(self: Arc<Self>) {
        loop {
            tokio::time::sleep(IDLE_PAUSE).await;
            let passed =
                self.with_state(|_, state| state.as_mut().map(|state| state.merger.pass()));
            if passed.await.flatten().is_none() {
                return;
            }
        }
    }

    /// `None` if `work` panicked.
    async fn with_state<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &mut Option<SyncState>) -> T + Send + 'static,
    ) -> Option<T> {
        let this = self.clone();
        let work =
            move || work(&this, &mut this.state.lock().unwrap_or_else(PoisonError::into_inner));
        spawn_blocking(work).await.ok()
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).context("cannot tell where the file is")
}

fn short_hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..12].to_owned()
}
