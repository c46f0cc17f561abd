//! The plan during one turn: runs our tool, mirrors the client's, and tracks what the model has been shown.

use std::sync::Arc;

use super::Start;
use crate::{
    plan::{Concern, Listing, Plan, Rules, Write},
    session::{Author, Id, Mirrored, MirroredCall, NativeTool, Revision, State, Task},
    wire::{Document, Entry, Kind, Part, Request, Role, Said, ToolResult},
};

/// Writes in one turn. Each is stored whole, so their number is bounded too.
const MAX_WRITES: usize = 64;

pub(super) struct Ledger<'r> {
    pub state: State,
    pub native_tools: Vec<&'r NativeTool>,
    pub unsaved: Vec<Arc<Revision>>,
    pub mirrored: Option<Mirrored>,
    /// The last result shows the plan as it now is.
    pub just_listed: bool,
    /// Whether the context has the call and result that gave the model every id.
    pub ids_known: bool,
    pub offers_tool: bool,
    /// Accepted writes that left the plan as it was.
    pub idle_writes: usize,
    /// Our tool has changed the plan.
    pub written: bool,
    turn: Id,
    rules: Rules,
    revision: Option<Arc<Revision>>,
    revisions_made: usize,
    calls_run: usize,
}

impl<'r> Ledger<'r> {
    pub fn open(
        start: &Start,
        native_tools: Vec<&'r NativeTool>,
        rules: Rules,
        request: &Request<'_>,
    ) -> Self {
        let mut ledger = Self {
            state: start.state.clone(),
            native_tools,
            unsaved: Vec::new(),
            mirrored: None,
            just_listed: false,
            ids_known: false,
            offers_tool: false,
            idle_writes: 0,
            written: false,
            turn: start.id,
            rules,
            revision: start.plan.clone(),
            revisions_made: 0,
            calls_run: 0,
        };
        let mut since_last_reply =
            request.entries.iter().rev().take_while(|entry| entry.role != Role::Assistant);
        if since_last_reply.any(|entry| entry.role == Role::User) {
            ledger.state.task = Task::default();
        }
        let mirrored = start.branch.first().and_then(|parent| parent.mirrored.as_ref());
        if let (Some(mirrored), Some(before)) = (mirrored, &start.before_mirroring) {
            ledger.confirm(mirrored, before.as_ref().map_or(Plan::NONE, |before| &before.plan), request);
        }
        ledger
    }

    pub fn plan(&self) -> &Plan {
        self.revision.as_ref().map_or(Plan::NONE, |revision| &revision.plan)
    }

    pub fn take_edit(&mut self, edit: Arc<Revision>) {
        self.state.take_edit(edit.id);
        self.revision = Some(edit);
        self.ids_known = false;
    }

    /// The recitation of the plan as it stands, and its tokens.
    pub fn current_recitation(&self) -> Option<(Listing, usize)> {
        let uses_ids = self.offers_tool || self.native_tools.iter().any(|tool| tool.needs_ids());
        self.revision.as_ref()?.recitation(self.rules.budget, uses_ids && !self.ids_known)
    }

    /// Notes that the model is shown `listing`.
    pub fn show(&mut self, listing: &Listing) {
        self.state.unseen.clone_from(&listing.unseen);
        self.state.shown = self.state.revision;
        self.state.turns_since_shown = 0;
        self.state.edit_untold = false;
    }

    /// Ends `result` with the recitation if it is not the checklist itself. Returns the tokens added.
    pub fn recite_unless_listed(&mut self, result: &mut ToolResult) -> usize {
        let Some((listing, tokens)) = self.current_recitation().filter(|_| !self.just_listed) else {
            return 0;
        };
        result.recite(&listing.text);
        self.show(&listing);
        tokens
    }

    /// Runs our calls, whose arguments read as `writes`, and makes them fit to be replayed.
    pub fn run_our_calls(&mut self, said: &mut Said, writes: &[Result<Write, String>]) -> Vec<ToolResult> {
        // Every call of this reply was written before the model could read of the edit.
        let is_stale = self.state.edit_untold;
        let ours = said.parts.iter_mut().filter(|part| part.kind == Kind::OurCall);
        ours.zip(writes)
            .map(|(call, write)| {
                self.calls_run += 1;
                self.state.used_tool = true;
                let text = if is_stale { self.refuse_as_stale() } else { self.write(write) };
                self.make_replayable(call);
                ToolResult { call_id: call.call_id.clone(), text }
            })
            .collect()
    }

    /// Follows the calls to the client's own todo tool that are being relayed.
    pub fn mirror(&mut self, said: &Said) {
        let native =
            said.of_kind(Kind::Call).filter(|call| MirroredCall::is_for(&call.name, &self.native_tools));
        let as_mirrored = |call: &Part| MirroredCall {
            id: call.call_id.clone(),
            name: call.name.clone(),
            arguments: call.text.clone(),
        };
        let calls: Vec<_> = native.map(as_mirrored).collect();
        if !calls.is_empty() && !self.state.edit_untold {
            let before = self.state.revision;
            self.adopt(self.replay(&calls, self.plan(), None));
            self.mirrored = Some(Mirrored { before, calls });
        }
    }

    /// Applies the last turn's mirrored calls again, now that their results are known.
    fn confirm(&mut self, mirrored: &Mirrored, before: &Plan, request: &Request<'_>) {
        let answered = mirrored.calls.iter().any(|call| result_of(call, request).is_some());
        if answered && mirrored.calls.iter().all(|call| MirroredCall::is_for(&call.name, &self.native_tools))
        {
            self.adopt(self.replay(&mirrored.calls, before, Some(request)));
        }
    }

    fn replay(&self, calls: &[MirroredCall], before: &Plan, answered_in: Option<&Request<'_>>) -> Plan {
        calls.iter().fold(before.clone(), |plan, call| {
            let result = answered_in.and_then(|request| result_of(call, request));
            call.apply(&plan, &self.native_tools, result, &self.rules).unwrap_or(plan)
        })
    }

    fn adopt(&mut self, plan: Plan) {
        if plan != *self.plan() {
            self.revise(plan, Author::ClientTool, Vec::new());
            (self.state.ids_given_in, self.just_listed) = (None, false);
            self.state.unseen.clear();
        }
    }

    fn write(&mut self, write: &Result<Write, String>) -> String {
        let outcome = match self.calls_run > MAX_WRITES {
            true => Err(format!("more than {MAX_WRITES} calls in one turn")),
            false => write
                .as_ref()
                .map_err(String::clone)
                .and_then(|write| Ok((self.plan().apply(write, &self.state.unseen, &self.rules)?, write))),
        };
        self.just_listed = outcome.is_ok();
        let (accepted, write) = match outcome {
            Ok(outcome) => outcome,
            Err(fault) => return format!("Error: {fault}. The plan was not changed."),
        };
        let relies_on_ids = write.merge && !self.plan().items.is_empty();
        let listing = accepted.result(self.rules.budget, relies_on_ids && !self.ids_known);
        let sent_every_id = write.drafts.iter().all(|draft| draft.id.is_some())
            && accepted.plan.items.len() == write.drafts.len();
        if !listing.unseen.is_empty() && !sent_every_id {
            (self.state.ids_given_in, self.ids_known) = (None, false);
        } else if !relies_on_ids || !self.ids_known {
            (self.state.ids_given_in, self.ids_known) = (Some(self.turn), true);
        }
        if accepted.plan == *self.plan() {
            self.idle_writes += 1;
        } else {
            self.revise(accepted.plan, Author::Model, accepted.concerns);
            self.written = true;
        }
        self.show(&listing);
        listing.text
    }

    fn refuse_as_stale(&mut self) -> String {
        let listing = self.plan().checklist(self.rules.budget, &|_| true);
        self.show(&listing);
        self.just_listed = true;
        format!(
            "Error: the user edited the plan before this write, so it was not applied. The plan is now:\n{}",
            listing.text
        )
    }

    fn revise(&mut self, plan: Plan, author: Author, concerns: Vec<Concern>) {
        self.revisions_made += 1;
        self.state.task.touched_plan = true;
        let revision =
            Arc::new(Revision::new(self.turn.nth(self.revisions_made), self.plan(), plan, author, concerns));
        self.state.revision = Some(revision.id);
        self.unsaved.push(revision.clone());
        self.revision = Some(revision);
    }

    /// Some servers parse the arguments in a history, and all of them pair a result with its call by id.
    fn make_replayable(&self, call: &mut Part) {
        let is_object =
            |text: &str| Document::parse(text.to_owned()).is_ok_and(|arguments| arguments.root().is_object());
        if !call.text.trim_start().starts_with('{') || !is_object(&call.text) {
            call.text = "{}".into();
        }
        if call.call_id.is_empty() {
            // Nine alphanumerics, the only form that Mistral takes.
            call.call_id = format!("{:09x}", self.turn.nth(self.calls_run).random() & 0xF_FFFF_FFFF);
        }
    }
}

/// Ids such as `call_0` recur, so only the results of the last reply count.
pub(super) fn result_of<'r>(call: &MirroredCall, request: &'r Request<'_>) -> Option<&'r Entry<'r>> {
    let mut latest = request.entries.iter().rev().take_while(|entry| entry.role != Role::Assistant);
    latest.find(|entry| entry.role == Role::Result && entry.call_id.text() == call.id)
}
