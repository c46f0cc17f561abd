//! The rounds of a turn so far: what the model replied, and how we answered.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use super::Input;
use crate::{
    plan::{Write, tool},
    session::{Continuation, Id, is_random},
    wire::{
        Dialect, Document, Hidden, HiddenRound, Kind, LastRound, Part, Reply, Setup, ToolResult,
    },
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
    /// The response ids of rounds that cannot be continued from. The upstream may have stored them all the same.
    failed_ids: Vec<String>,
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
            failed_ids: Vec::new(),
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
    pub fn answer(
        &mut self,
        input: &Input<'_>,
        reply: &mut Reply,
        texts: impl Iterator<Item = String>,
    ) -> Vec<ToolResult> {
        reply.sign_written_call();
        let ours: Vec<_> =
            (0..reply.parts.len()).filter(|at| reply.parts[*at].kind == Kind::OurCall).collect();
        let own_ids = if ours.is_empty() { HashSet::new() } else { self.own_ids(input, reply) };
        let mut results = Vec::new();
        for (at, text) in ours.into_iter().zip(texts) {
            self.calls_answered += 1;
            let call = &mut reply.parts[at];
            let keeps_id = !input.facts().needs_call_ids || own_ids.contains(&call.call_id);
            let is_of_markup = call.call_id.is_empty() && input.facts().needs_call_ids;
            let mut models_call_id = None;
            if !keeps_id {
                let id = fresh_id(&call.call_id, self.turn.nth(self.calls_answered));
                models_call_id =
                    Some(std::mem::replace(&mut call.call_id, id)).filter(|id| !id.is_empty());
            }
            let has_other_name = call.name == tool::OTHER_NAME;
            tool::name(has_other_name).clone_into(&mut call.name);
            make_replayable(call);
            results.push(ToolResult {
                call_id: call.call_id.clone(),
                text,
                is_of_markup,
                has_other_name,
                models_call_id,
                clients_tool: None,
            });
        }
        results
    }

    /// The ids of our calls in `reply` that no other call has, or is likely to get later, as one would `call_0`.
    fn own_ids(&self, input: &Input<'_>, reply: &Reply) -> HashSet<String> {
        let random =
            reply.of_kind(Kind::OurCall).filter(|call| is_random(&call.call_id, &call.name));
        let mut uses: HashMap<_, _> = random.map(|call| (call.call_id.as_str(), 0)).collect();

        let parts = self.replies.iter().chain([reply]).flat_map(|reply| &reply.parts);
        let in_this_turn = parts.map(|part| Cow::from(&part.call_id));
        let clients = input.request().replies().flat_map(|(_, reply)| reply.calls());
        let earlier = input.start.branch.iter().filter_map(|turn| turn.inserted.hidden.as_ref());
        let answered = earlier.flat_map(Hidden::results).map(|result| Cow::from(&result.call_id));
        for id in in_this_turn.chain(clients.map(|call| call.call_id.text())).chain(answered) {
            if let Some(count) = uses.get_mut(&*id) {
                *count += 1;
            }
        }
        uses.into_iter().filter(|(_, count)| *count == 1).map(|(id, _)| id.to_owned()).collect()
    }

    pub fn push_hidden(
        &mut self,
        reply: Reply,
        results: Vec<ToolResult>,
        reminder: Option<String>,
    ) {
        let mut round = HiddenRound::new(&reply, results, self.dialect);
        round.reminder = reminder;
        self.hidden.push(round);
        self.replies.push(reply);
    }

    pub fn push_last(&mut self, reply: Reply, results: Vec<ToolResult>) {
        self.last_results = Some(results);
        self.replies.push(reply);
    }

    /// Undoes [`Self::push_last`], if that was done.
    pub fn take_back_last(&mut self) {
        if self.last_results.take().is_some() {
            self.replies.pop();
        }
    }

    /// Ends with a round whose calls of ours were not run.
    pub fn push_unrun(&mut self, mut reply: Reply) {
        reply.parts.retain(|part| part.kind != Kind::OurCall);
        // The upstream may not have stored a later round, so the client's id stands for the one before it.
        if !self.is_empty() {
            self.note_failed(reply.response_id.take());
        }
        self.push_last(reply, Vec::new());
    }

    pub fn note_failed(&mut self, response_id: Option<String>) {
        self.failed_ids.extend(response_id);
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
        let earlier = self.replies[..last].iter().filter_map(|reply| reply.response_id.as_ref());
        Some(Continuation {
            response_id: self.replies[last].response_id.clone()?,
            client_previous_id: setup.previous_response_id.clone(),
            other_rounds: earlier.chain(&self.failed_ids).cloned().collect(),
            owed: owed
                .into_iter()
                .flatten()
                .filter(|result| !result.is_of_markup)
                .map(ToolResult::for_stored_call)
                .collect(),
            client_tools,
            added_tool: setup.added_tool,
        })
    }
}

/// A model imitates its history, so that has the call as it should have been.
/// Some servers parse the arguments in a history.
fn make_replayable(call: &mut Part) {
    let is_object =
        || call.text.trim_start().starts_with('{') && Document::parse(call.text.clone()).is_ok();
    if let Some(repaired) = Write::repaired(&call.text) {
        call.text = repaired;
    } else if !is_object() {
        call.text = "{}".into();
    }
}

/// An id of the same form as `old`, since some models go by that: `todo_write:0` gets another number.
/// Where there is no such form it is nine alphanumerics, the only one that Mistral takes.
pub(super) fn fresh_id(old: &str, spare: Id) -> String {
    let stem = old.trim_end_matches(|c: char| c.is_ascii_digit());
    if stem.ends_with([':', '_', '-']) {
        return format!("{stem}{}", 100_000_000 + spare.random() % 900_000_000);
    }
    format!("{:09x}", spare.random() & 0xF_FFFF_FFFF)
}
