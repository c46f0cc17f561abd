//! What a turn is given. None of it changes while the turn lasts.

use super::{Options, Start};
use crate::{
    session::{Evidence, NativeTool},
    wire::{Document, Facts, Purpose, Request},
};

pub struct Input<'r> {
    pub document: &'r Document,
    pub evidence: &'r Evidence<'r>,
    pub purpose: Purpose,
    /// The client's own todo tools.
    pub native_tools: Vec<&'r NativeTool>,
    pub options: Options,
    pub start: Start<'r>,
}

impl<'r> Input<'r> {
    pub(super) fn request(&self) -> &'r Request<'r> {
        self.evidence.request
    }

    pub(super) fn facts(&self) -> &'static Facts {
        self.request().api.facts()
    }

    pub(super) fn is_side(&self) -> bool {
        self.start.side.is_some()
    }

    /// Whether what it does to the plan is stored.
    pub(super) fn changes_session(&self) -> bool {
        self.purpose == Purpose::Turn && !self.is_side()
    }
}
