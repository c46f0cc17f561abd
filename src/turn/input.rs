//! What a turn is given. None of it changes while the turn lasts.

use super::{Keeper, Options, Start};
use crate::{
    session::{Clue, Evidence, Mark, NativeTool},
    wire::{Document, Facts, Purpose, Request},
};

pub struct Input<'r> {
    pub document: &'r Document,
    pub evidence: &'r Evidence<'r>,
    pub purpose: Purpose,
    /// The client has asked us to keep out, so the turn adds only what the request cannot work without.
    pub keeps_out: bool,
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

    pub(super) fn model(&self) -> Mark {
        self.evidence.marker.mark("model", [self.request().root.get("model").raw()])
    }

    pub(super) fn is_side(&self) -> bool {
        self.start.side.is_some()
    }

    /// Whether the client has tools of its own.
    pub(super) fn has_tools(&self) -> bool {
        let request = self.request();
        let had_tools = self.start.parent().is_some_and(|parent| parent.state.had_tools);
        !request.tools.is_empty() || (request.inherits_tools && had_tools)
    }

    /// The names of the client's tools that could be taken for ours, or for its start.
    pub(super) fn lookalikes(&self) -> Vec<String> {
        let inherited = self.start.inherited_tools(self.request()).iter().cloned();
        self.request().lookalikes().map(Into::into).chain(inherited).collect()
    }

    /// Whether the client has dropped replies that the last turn's context had, for a summary or for nothing.
    pub(super) fn is_cut(&self) -> bool {
        let Some(parent) = self.start.parent().filter(|_| self.request().link.is_none()) else {
            return false;
        };
        let uncut = parent.replies_held + usize::from(parent.is_finished());
        self.start.clue == Clue::Summary || self.request().replies().count() < uncut
    }

    /// Whether the keeper may have questions before this turn.
    pub fn is_for_keeper(&self) -> bool {
        self.options.keeper == Keeper::Proxy && self.changes_session() && !self.keeps_out
    }

    /// Whether what it does to the plan is stored.
    pub(super) fn changes_session(&self) -> bool {
        self.purpose == Purpose::Turn && !self.is_side()
    }
}
