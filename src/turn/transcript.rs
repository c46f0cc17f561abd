//! The rounds of a turn so far: what the model replied, and how we answered.

use crate::{
    plan::{Write, tool},
    session::{Continuation, Id},
    wire::{Dialect, Document, HiddenRound, Kind, LastRound, Part, Reply, Setup, ToolResult},
};

pub(super) struct Transcript {
    dialect: &'static dyn Dialect,
    turn: Id,
    /// Every round that the client got anything of.
    replies: Vec<Reply>,
    /// The rounds that another followed, or would have.
    hidden: Vec<HiddenRound>,
    /// How many of those were made under a context that has since been given up.
    abandoned: usize,
    /// Our results for the round that ended the turn, if it was not a hidden one.
    last_results: Option<Vec<ToolResult>>,
    calls_answered: usize,
}

impl Transcript {
    pub fn new(dialect: &'static dyn Dialect, turn: Id) -> Self {
        Self {
            dialect,
            turn,
            replies: Vec::new(),
            hidden: Vec::new(),
            abandoned: 0,
            last_results: None,
            calls_answered: 0,
        }
    }

    pub fn replies(&self) -> &[Reply] {
        &self.replies
    }

    pub fn hidden(&self) -> &[HiddenRound] {
        &self.hidden
    }

    /// The hidden rounds that the next request has.
    pub fn current(&self) -> &[HiddenRound] {
        &self.hidden[self.abandoned..]
    }

    pub fn has_abandoned(&self) -> bool {
        self.abandoned > 0
    }

    /// The rounds so far are not sent again.
    pub fn abandon(&mut self) {
        self.abandoned = self.hidden.len();
    }

    pub fn is_empty(&self) -> bool {
        self.replies.is_empty()
    }

    /// Whether the client has got any text or call.
    pub fn has_output(&self) -> bool {
        self.replies.iter().any(|reply| reply.has_text() || reply.has(Kind::Call))
    }

    /// Pairs `texts` with our calls in `reply`, and makes those calls fit to be replayed.
    pub fn answer(&mut self, reply: &mut Reply, texts: impl Iterator<Item = String>) -> Vec<ToolResult> {
        let ours = reply.parts.iter_mut().filter(|part| part.kind == Kind::OurCall);
        let mut results = Vec::new();
        for (call, text) in ours.zip(texts) {
            self.calls_answered += 1;
            let is_of_markup = call.call_id.is_empty();
            make_replayable(call, self.turn.nth(self.calls_answered));
            results.push(ToolResult { call_id: call.call_id.clone(), text, is_of_markup });
        }
        results
    }

    pub fn push_hidden(&mut self, reply: Reply, results: Vec<ToolResult>, reminder: Option<String>) {
        let mut round = HiddenRound::new(&reply, results, self.dialect);
        round.reminder = reminder;
        self.hidden.push(round);
        self.replies.push(reply);
    }

    pub fn push_last(&mut self, reply: Reply, results: Vec<ToolResult>) {
        self.last_results = Some(results);
        self.replies.push(reply);
    }

    /// Ends with a round whose calls of ours were not run.
    pub fn push_unrun(&mut self, mut reply: Reply) {
        reply.parts.retain(|part| part.kind != Kind::OurCall);
        // The upstream may not have stored a later round, so the client's id stands for the one before it.
        if !self.is_empty() {
            reply.response_id = None;
        }
        self.push_last(reply, Vec::new());
    }

    pub fn last_round(&self) -> LastRound {
        match (self.replies.last(), &self.last_results) {
            (Some(reply), Some(results)) => LastRound::new(reply, results.clone(), self.dialect),
            _ => LastRound::default(),
        }
    }

    /// How a request that names this turn's response goes on, if the upstream gave one an id.
    pub fn continuation(&self, setup: &Setup, client_tools: Vec<String>) -> Option<Continuation> {
        let last = self.replies.iter().rposition(|reply| reply.response_id.is_some())?;
        let owed = self.hidden.get(last).map(|round| &round.results).or(self.last_results.as_ref());
        Some(Continuation {
            response_id: self.replies[last].response_id.clone()?,
            client_previous_id: setup.previous_response_id.clone(),
            owed: owed.into_iter().flatten().filter(|result| !result.is_of_markup).cloned().collect(),
            client_tools,
            added_tool: setup.added_tool,
        })
    }
}

/// A model imitates its history, so that has the call as it should have been.
/// Some servers parse the arguments in a history, and all of them pair a result with its call by id.
fn make_replayable(call: &mut Part, spare_id: Id) {
    tool::NAME.clone_into(&mut call.name);
    let is_object = || call.text.trim_start().starts_with('{') && Document::parse(call.text.clone()).is_ok();
    if let Some(repaired) = Write::repaired(&call.text) {
        call.text = repaired;
    } else if !is_object() {
        call.text = "{}".into();
    }
    if call.call_id.is_empty() {
        // Nine alphanumerics, the only form that Mistral takes.
        call.call_id = format!("{:09x}", spare_id.random() & 0xF_FFFF_FFFF);
    }
}
