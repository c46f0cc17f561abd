//! What this process has seen of its clients, so that it can say when one is going without a plan.

use std::sync::{
    Mutex, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use dashmap::DashSet;

use crate::session::Instructions;

/// Clients choose the paths, so only so many are told of, and only so much of each.
const MAX_NOTICES: usize = 64;
const MAX_PATH_BYTES: usize = 200;

#[derive(Default)]
pub struct Traffic {
    has_requests: AtomicBool,
    has_turns: AtomicBool,
    agent: Mutex<Option<Instructions>>,
    notices: DashSet<(String, &'static str)>,
    unspoken_api: OnceLock<String>,
}

impl Traffic {
    pub fn has_requests(&self) -> bool {
        self.has_requests.load(Relaxed)
    }

    /// Whether any of those was a turn that got its answer, and not a refused one or a list of models.
    pub fn has_turns(&self) -> bool {
        self.has_turns.load(Relaxed)
    }

    /// Why conversations have passed with no plan.
    pub fn reasons_for_no_plan(&self) -> Vec<String> {
        self.notices.iter().map(|notice| format!("{}: {}", notice.0, notice.1)).collect()
    }

    /// The first request that was of an API in which no plan can be kept, and which API that is.
    pub fn unspoken_api(&self) -> Option<String> {
        self.unspoken_api.get().cloned()
    }

    pub fn note_unspoken_api(&self, path: &str, reason: &'static str) {
        let shown = &path[..path.floor_char_boundary(MAX_PATH_BYTES)];
        self.unspoken_api.get_or_init(|| format!("{shown}: {reason}"));
        self.note_no_plan(path, reason);
    }

    pub(super) fn note_request(&self) {
        if !self.has_requests() {
            self.has_requests.store(true, Relaxed);
        }
    }

    pub(super) fn note_turn(&self) {
        if !self.has_turns() {
            self.has_turns.store(true, Relaxed);
        }
    }

    /// Those of the latest turn that had tools. Only a run notes them.
    pub(super) fn instructions_of_agent(&self) -> Option<Instructions> {
        *self.agent.lock().ok()?
    }

    pub(super) fn note_agent(&self, instructions: Instructions) {
        if let Ok(mut agent) = self.agent.lock() {
            *agent = Some(instructions);
        }
    }

    /// Logs this once for each path and reason. `path` has no query, which could hold a key.
    pub(super) fn note_no_plan(&self, path: &str, reason: &'static str) {
        let path = &path[..path.floor_char_boundary(MAX_PATH_BYTES)];
        if self.notices.len() < MAX_NOTICES && self.notices.insert((path.to_owned(), reason)) {
            tracing::warn!(
                path,
                reason,
                "a conversation passed with no plan; this is logged only once"
            );
        }
    }
}
