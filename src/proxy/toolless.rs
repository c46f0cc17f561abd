//! The models that take no tools, so that each new conversation is not refused once to find that out.

use std::time::{Duration, Instant};

use dashmap::DashMap;

use crate::session::Mark;

/// After this, one request tries the tool again: the server may have been restarted with another template.
const REMEMBERED_FOR: Duration = Duration::from_mins(10);
/// Clients choose the models' names.
const MAX_MODELS: usize = 4096;

/// A model is known by a mark of its upstream, its API and its name. A mark is one tenant's, so no tenant can take
/// the tool away from another.
#[derive(Default)]
pub struct ToollessModels(DashMap<Mark, Instant>);

impl ToollessModels {
    pub fn has(&self, model: Mark) -> bool {
        self.0.get(&model).is_some_and(|refused_at| refused_at.elapsed() < REMEMBERED_FOR)
    }

    pub fn add(&self, model: Mark) {
        if self.0.len() >= MAX_MODELS {
            self.0.retain(|_, refused_at| refused_at.elapsed() < REMEMBERED_FOR);
        }
        if self.0.len() < MAX_MODELS {
            self.0.insert(model, Instant::now());
        }
    }
}
