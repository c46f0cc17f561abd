//! Builds an upstream request: the client's bytes, with our additions spliced in.

use std::{collections::HashSet, ops::RangeInclusive, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Block, Dialect, Document, Edits, Entry, Hidden, HiddenRound, Kind, Link, PastReplies, Pieces,
    Request, Role, Spent, ToolResult, json, messages::clearing, text::BLANK_LINE,
};
use crate::plan::tool::Wording;

/// Where a recitation goes in a tool's result that is an object.
const PLAN_MEMBER: &str = "plan_status";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recitation {
    pub text: Arc<str>,
    /// A user message of its own, instead of the end of the last message.
    pub own_message: bool,
    /// A block of its own after the results that end the last message, instead of the end of the last result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_results: bool,
}

/// Additions at one place keep the order in which they are made, so make them oldest first.
#[derive(Clone)]
pub struct Rewrite<'r> {
    request: &'r Request<'r>,
    dialect: &'static dyn Dialect,
    edits: Edits,
    leading: Vec<String>,
    /// The last of the entries that the upstream has stored already, and that `leading` replaces.
    stored_through: Option<usize>,
    trailing: Vec<String>,
    /// Our results that follow the client's last one, kept aside while a recitation may still join them.
    closing_results: Option<(usize, Vec<ToolResult>)>,
    /// For each call of ours, the position of the entry that it comes before.
    our_calls: Vec<usize>,
    /// The last recitation that was added to a string. Most turns recite what the one before did.
    last_appended: Option<(Arc<str>, json::Prepared)>,
}

impl<'r> Rewrite<'r> {
    pub fn new(request: &'r Request<'r>) -> Self {
        let dialect = request.api.dialect();
        Self {
            request,
            dialect,
            edits: Edits::default(),
            leading: Vec::new(),
            stored_through: None,
            trailing: Vec::new(),
            closing_results: None,
            our_calls: Vec::new(),
            last_appended: None,
        }
    }

    pub fn add_tool(&mut self, wording: &Wording) {
        let definition = self.dialect.tool_definition(wording, self.request);
        self.request.later_tool_lists.iter().for_each(|list| self.edits.push(*list, &definition));
        match self.request.tool_list {
            list if list.is_array() => self.edits.push(list, &definition),
            _ => self.edits.set(self.request.root, "tools", &json::array([definition])),
        }
    }

    /// Makes the request continue another stored reply.
    pub fn relink(&mut self, response_id: &str) {
        if let Some(Link::PreviousResponse(id)) = self.request.link {
            self.edits.replace(id, json::quote(response_id));
        }
    }

    /// Answers calls of ours that the upstream has stored. It may have stored the entries through `repeated` before them.
    pub fn answer_stored_calls(&mut self, results: &[ToolResult], repeated: Option<usize>) {
        if results.is_empty() {
            return;
        }
        self.stored_through = repeated;
        self.note_calls(0, results);
        let rendered: Vec<_> =
            results.iter().map(|result| self.dialect.tool_result(result)).collect();
        match self.request.entries.iter().find(|entry| entry.role != Role::System) {
            // The results of one reply's calls have to be in one message.
            Some(first) if first.role == Role::Result && repeated.is_none() => {
                self.edits.insert_before(first.node, &json::join(&rendered));
            }
            _ => self.leading.extend(self.dialect.result_elements(rendered)),
        }
    }

    /// Removes the reasoning from the replies at the chosen positions, since they lack what it was made with.
    pub fn drop_reasoning(&mut self, is_chosen: impl Fn(usize) -> bool) {
        let are_items = self.dialect.facts().replies_are_items;
        let replies =
            self.request.replies().filter(|(at, _)| is_chosen(*at)).map(|(_, reply)| reply);
        // A message that has nothing else would be left empty, which is refused.
        let replies =
            replies.filter(|reply| are_items || !reply.blocks.iter().all(Block::is_reasoning));
        let mut reasoning = HashSet::new();
        for block in replies.flat_map(|reply| &reply.blocks) {
            if block.is_reasoning() {
                reasoning.insert(block.node.span().start);
            } else if are_items && (block.kind == Kind::Text || block.node.get("call_id").is_set())
            {
                // Its id would tie it to the reasoning.
                self.edits.remove(block.node, &["id"]);
            }
        }
        self.request.remove(&reasoning, &mut self.edits);
    }

    /// Whether a result of ours now follows the entry at `at`, and so ends a context that it ended.
    pub fn our_result_follows(&self, at: usize) -> bool {
        self.closing_results.as_ref().is_some_and(|(after, _)| *after == at)
    }

    /// Ends with `recitation` the context whose last entry is at `tail`.
    pub fn recite(&mut self, tail: Option<usize>, recitation: &Recitation) {
        let Recitation { text, own_message, follows_results } = recitation;
        if let Some((after, results)) = &mut self.closing_results
            && Some(*after) == tail
            && !own_message
            && !follows_results
            && let Some(result) = results.last_mut()
        {
            result.recite(text);
            return;
        }
        self.place_closing_results();
        match tail.filter(|at| Some(*at) > self.stored_through).map(|at| &self.request.entries[at])
        {
            Some(entry) if *follows_results && entry.is_result_within_message() => {
                self.edits.insert_after(entry.node, &self.dialect.text_part(text))
            }
            Some(entry) if !own_message && entry.takes_text() && self.extend(entry, text) => {}
            Some(entry) if self.request.history.is_array() => {
                self.edits.insert_after(entry.last_element, &self.dialect.user_message(text))
            }
            _ => self.trailing.push(self.dialect.user_message(text)),
        }
    }

    /// Puts a turn's hidden rounds and calls back into its reply, which is these entries. Says whether all of them
    /// went back.
    pub fn restore(&mut self, reply: RangeInclusive<usize>, hidden: &Hidden) -> bool {
        self.place_closing_results();
        let answers: Vec<_> = self.request.results_of(*reply.end()).collect();
        let entries = &self.request.entries[reply.clone()];
        let notes = clearing::passing_notes(self.request, *reply.start());
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return false };
        let Some(restored) = hidden.restore(entries, !answers.is_empty(), &notes, self.dialect)
        else {
            return false;
        };
        self.edits.replace_span(
            first.node.span().start..last.last_element.span().end,
            json::join(restored.elements),
        );
        self.note_calls(*reply.start(), results_of(&hidden.rounds));
        if !restored.has_our_calls {
            return hidden.last.results.is_empty();
        }
        self.note_calls(reply.end() + 1, &hidden.last.results);
        // Results follow the order of the calls, because Gemini pairs them by position.
        let mut closing = Vec::new();
        for (position, result) in hidden.last.result_positions().zip(&hidden.last.results) {
            match answers.get(position) {
                Some(next) => self.edits.insert_before(
                    self.request.entries[*next].node,
                    &self.dialect.tool_result(result),
                ),
                None => closing.push(result.clone()),
            }
        }
        self.closing_results =
            answers.last().filter(|_| !closing.is_empty()).map(|last| (*last, closing));
        true
    }

    /// Puts back the hidden rounds of a turn whose reply the client did not keep. Its request ended at `tail`.
    pub fn restore_unanswered(&mut self, tail: usize, rounds: &[HiddenRound]) {
        self.place_closing_results();
        let trailing_system =
            self.request.entries[tail + 1..].iter().take_while(|entry| entry.role == Role::System);
        let end = tail + 1 + trailing_system.count();
        let notes = clearing::passing_notes(self.request, end);
        self.note_calls(end, results_of(rounds));
        if !rounds.is_empty() {
            self.edits.insert_after(
                self.request.entries[end - 1].last_element,
                &json::join(Hidden::elements(rounds, &notes, self.dialect)),
            );
        }
    }

    /// Puts calls back before the entry at `at`, which begins an element of the history.
    pub fn put_back(&mut self, at: usize, past: &PastReplies<'_>) {
        if self.closing_results.as_ref().is_some_and(|(after, _)| *after < at) {
            self.place_closing_results();
        }
        let (before, next) = (&self.request.entries[..at], &self.request.entries[at]);
        let spoken = before.iter().rfind(|entry| entry.role != Role::System);
        let after_model = spoken.is_none_or(|entry| entry.role == Role::Assistant);
        let elements =
            json::join(past.elements(self.dialect, after_model, next.role == Role::User));
        // The next element may be reasoning that is removed, and an insertion would go with it.
        match before.last().map(|entry| entry.last_element).filter(|element| element.exists()) {
            Some(previous) => self.edits.insert_after(previous, &elements),
            None => self.edits.insert_before(next.node, &elements),
        }
    }

    /// The request for the round after `rounds`. `spent` is set once any round has been answered.
    pub fn body(
        &self,
        document: &Document,
        rounds: &[HiddenRound],
        spent: Option<&Spent>,
    ) -> Pieces {
        let has_ends =
            !self.leading.is_empty() || !self.trailing.is_empty() || self.closing_results.is_some();
        let counts_ours =
            !self.our_calls.is_empty() && clearing::of_tool_uses(self.request).next().is_some();
        if rounds.is_empty() && spent.is_none() && !has_ends && !counts_ours {
            return self.edits.apply_in_pieces(document.bytes());
        }
        let mut this = self.clone();
        if let Some(spent) = spent {
            self.dialect.carry_over(self.request.root, spent, &mut this.edits);
        }
        this.place_closing_results();
        let end = self.request.entries.len();
        this.note_calls(end, results_of(rounds));
        clearing::count_only_clients_calls(self.request, &this.our_calls, &mut this.edits);
        match (self.request.link, rounds.last()) {
            // A conversation already holds the input and every round.
            (Some(Link::Conversation(_)), Some(round)) => {
                this.edits.set(
                    self.request.root,
                    self.dialect.facts().history_key,
                    &json::array(round.stored_answer(self.dialect)),
                );
            }
            _ => {
                let notes = clearing::passing_notes(self.request, end);
                this.trailing.extend(Hidden::elements(rounds, &notes, self.dialect));
                this.place_ends();
            }
        }
        this.edits.apply_in_pieces(document.bytes())
    }

    /// Adds `text` to the end of an entry, unless its content has no known form or no room for it.
    fn extend(&mut self, entry: &Entry<'_>, text: &Arc<str>) -> bool {
        let has_text_content = self.dialect.facts().parts_key == "content";
        match entry.of_kind(Kind::Text).next_back() {
            Some(block) if block.text.get(PLAN_MEMBER).exists() => return false,
            Some(block) if block.text.is_object() => {
                self.edits.set(block.text, PLAN_MEMBER, &json::quote(text))
            }
            Some(block) => {
                self.last_appended.take_if(|(last, _)| last != text);
                let (_, prepared) = self
                    .last_appended
                    .get_or_insert_with(|| (text.clone(), self.edits.prepare(&[BLANK_LINE, text])));
                self.edits.append_text(block.text, prepared)
            }
            None if entry.content.is_array() => {
                self.edits.push(entry.content, &self.dialect.text_part(text))
            }
            None if !entry.content.is_set() && entry.node.is_object() && has_text_content => {
                self.edits.set(entry.node, "content", &json::quote(text));
            }
            None => return false,
        }
        true
    }

    fn note_calls<'a>(&mut self, before: usize, results: impl IntoIterator<Item = &'a ToolResult>) {
        self.our_calls.extend(results.into_iter().map(|_| before));
    }

    fn place_closing_results(&mut self) {
        if let Some((after, results)) = self.closing_results.take() {
            let rendered = results.iter().map(|result| self.dialect.tool_result(result));
            self.edits.insert_after(self.request.entries[after].node, &json::join(rendered));
        }
    }

    fn place_ends(&mut self) {
        let (history, leading, trailing) =
            (self.request.history, json::join(&self.leading), json::join(&self.trailing));
        if leading.is_empty() && trailing.is_empty() {
            return;
        }
        let stored = self.stored_through.map(|at| self.request.entries[at].last_element);
        if history.is_string() && stored.is_none() {
            // Responses takes a bare string for one user message.
            let comma = |elements: &str| if elements.is_empty() { "" } else { "," };
            let span = history.span();
            let opening = format!("[{leading}{}{{\"role\":\"user\",\"content\":", comma(&leading));
            self.edits.replace_span(span.start..span.start, opening);
            self.edits
                .replace_span(span.end..span.end, format!("}}{}{trailing}]", comma(&trailing)));
        } else if history.is_blank() || history.is_string() {
            let all = json::array(self.leading.iter().chain(&self.trailing));
            match history.exists() {
                true => self.edits.replace(history, all),
                false => self.edits.set(self.request.root, self.dialect.facts().history_key, &all),
            }
        } else {
            match stored {
                Some(last) => {
                    self.edits.replace_span(history.first().span().start..last.span().end, leading)
                }
                None if leading.is_empty() => {}
                None => self.edits.insert_before(history.first(), &leading),
            }
            if !trailing.is_empty() {
                self.edits.push(history, &trailing);
            }
        }
    }
}

fn results_of(rounds: &[HiddenRound]) -> impl Iterator<Item = &ToolResult> {
    rounds.iter().flat_map(|round| &round.results)
}
