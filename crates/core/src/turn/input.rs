//! What a turn is given. None of it changes while the turn lasts.

use std::sync::Arc;

use super::{Keeper, Options, Start};
use crate::{
    session::{Clue, Evidence, Mark, NativeTool, Sealer},
    wire::{Document, Facts, Purpose, Request},
};

pub struct Input<'r> {
    pub document: &'r Document,
    pub evidence: &'r Evidence<'r>,
    pub sealer: &'r Sealer,
    pub purpose: Purpose,
    /// The client has asked us to keep out, so the turn adds only what the request cannot work without.
    pub keeps_out: bool,
    /// It has come through another plantail, whose recitations are no forgeries.
    pub is_from_plantail: bool,
    /// Its model has lately refused this tenant a request whose only tool was ours.
    pub takes_no_tools: bool,
    /// The client's own todo tools.
    pub native_tools: Vec<Arc<NativeTool>>,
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
        let request = self.request();
        let name = request.model_in_path.as_deref().unwrap_or(request.root.get("model").raw());
        self.evidence.marker.mark("model", [name])
    }

    pub(super) fn is_side(&self) -> bool {
        self.start.is_side
    }

    /// Whether the client has tools of its own.
    pub(super) fn has_tools(&self) -> bool {
        let request = self.request();
        let had_tools = self.start.parent().is_some_and(|parent| parent.state.tools.had_tools);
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
        self.start.clue == Clue::Summary || self.evidence.has_lost_replies_since(parent)
    }

    /// Why the model cannot begin a plan in this turn, unless that is what the client or the settings ask for.
    pub fn obstacle_to_plan(&self) -> Option<&'static str> {
        let has_other_means = self.start.plan.is_some()
            || self.options.keeper == Keeper::Proxy
            || !self.native_tools.is_empty();
        let is_hindered =
            self.changes_session() && !has_other_means && !self.request().has_room_for_tool();
        is_hindered.then_some(
            "its settings allow no further tool, as with JSON mode; `--keeper proxy` needs none",
        )
    }

    /// Whether the keeper may have questions before this turn.
    pub fn is_for_keeper(&self) -> bool {
        let is_new = self.request().resume_token.is_none();
        self.options.keeper == Keeper::Proxy && self.changes_session() && !self.keeps_out && is_new
    }

    /// Whether what it does to the plan is stored.
    pub(super) fn changes_session(&self) -> bool {
        self.purpose == Purpose::Turn && !self.is_side()
    }
}
