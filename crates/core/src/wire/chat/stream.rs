//! Splices streamed rounds into one completion: one id, one role, one finish, one end marker.

use super::{Chat, USAGE, calls::Calls, finish_of, message::GrowingMessage};
use crate::wire::{
    Dialect, Edits, Ending, Failure, Finish, Flow, Json, Malformed, Object, Relayed, Reply, Setup,
    Splicer, StreamEvent, json, splice::Splice, text::shift_citations, texts, whole::is_structured,
};

#[derive(Default)]
pub(super) struct ChatSplicer {
    splice: Splice,
    role_sent: bool,
    /// The characters of `content` from earlier rounds and from us, which this round's citations do not count.
    offset: usize,
    round: ChatRound,
}

#[derive(Default)]
struct ChatRound {
    choices: Vec<Choice>,
    message: GrowingMessage,
    /// The latest finish reason, as JSON.
    reason: String,
    /// The model went on after a finish, so only the last of them counts.
    finishes_early: bool,
}

#[derive(Default)]
struct Choice {
    calls: Calls,
    finished: bool,
}

impl ChatRound {
    fn new(setup: &Setup) -> Self {
        Self {
            choices: (0..setup.choices.max(1)).map(|_| Choice::default()).collect(),
            ..Self::default()
        }
    }

    fn is_finished(&self) -> bool {
        self.choices.iter().all(|choice| choice.finished)
    }

    fn hides_any(&self) -> bool {
        self.message.text.hides_any() || self.choices.iter().any(|choice| choice.calls.hides_any())
    }
}

impl ChatSplicer {
    pub fn new(setup: Setup) -> Self {
        Self { round: ChatRound::new(&setup), splice: Splice::new(setup), ..Self::default() }
    }

    fn is_spliced(&self) -> bool {
        self.splice.is_spliced() || self.round.finishes_early || self.round.hides_any()
    }

    /// Whether the upstream has said in so many words that the round is over. It may ignore `n`, so one
    /// finished choice is enough.
    fn is_declared_over(&self) -> bool {
        self.splice.end_marker.is_some()
            || self.round.choices[0].finished
            || self.round.finishes_early
    }

    /// The SDKs accept a stream that just stops. We do unless something that was due is missing.
    fn may_just_stop(&self) -> bool {
        let calls = &self.round.choices[0].calls;
        let has_output =
            self.round.message.says_anything() || calls.relays_any() || self.round.hides_any();
        let is_counted = !self.splice.usage_json.is_empty() && !self.splice.closing.is_empty();
        has_output && (is_counted || (!self.splice.setup.wants_usage && !calls.has_unfinished()))
    }

    /// The finish reason, as JSON, for a round that has no finish chunk to pass on.
    fn reason_to_give(&self) -> &str {
        match self.splice.finish {
            Finish::Chosen if self.splice.relayed == Some(Relayed::Binding) => "\"tool_calls\"",
            Finish::Chosen => "\"stop\"",
            _ => &self.round.reason,
        }
    }

    fn chunk(
        &mut self,
        event: StreamEvent,
        chunk: Json<'_>,
        out: &mut Vec<StreamEvent>,
    ) -> Result<(), Malformed> {
        if !self.splice.closing.is_empty()
            && self.splice.error.is_none()
            && goes_on(chunk, self.round.is_finished())
        {
            self.reopen(out);
        }
        let mut edits = Edits::default();
        let [usage, choices] = chunk.pick(["usage", "choices"]);
        self.splice.align(chunk, &["id", "created"], &mut edits);
        // Azure opens with a chunk that has no choices and a blank id.
        if self.splice.envelope.is_empty() && !choices.is_blank() {
            self.splice.envelope = Object::of(chunk)
                .keeping(|key, _| matches!(key, "id" | "object" | "created" | "model"));
        }
        if usage.is_object() {
            self.splice.note_usage(USAGE.read(usage), usage);
            self.splice.earlier.add_to(usage, &mut edits);
        }
        let mut matters = is_error(&event, chunk);
        if matters {
            self.splice.note_error(chunk);
        }
        for choice in choices.items() {
            matters |= self.choice(choice, &mut edits, out)?;
        }
        if self.round.is_finished() && !self.round.choices[0].calls.relays_any() {
            self.splice.note_botched_call(chunk);
        }
        if usage.is_object() && (choices.is_blank() || self.round.is_finished()) {
            self.splice.keep_for_finish(event.edited(&edits));
        } else if matters || !self.is_spliced() || has_remarks(chunk) {
            self.splice.send(event.edited(&edits), self.round.is_finished(), out);
        }
        Ok(())
    }

    /// What looked like the end was not. Some servers finish after each call, and some count as they go.
    fn reopen(&mut self, out: &mut Vec<StreamEvent>) {
        if self.round.is_finished() {
            self.round.finishes_early = true;
            self.round.choices[0].finished = false;
            self.release(false, out);
        } else {
            out.append(&mut self.splice.closing);
        }
    }

    /// Says whether anything is left of the choice for the client.
    fn choice(
        &mut self,
        choice: Json<'_>,
        edits: &mut Edits,
        out: &mut Vec<StreamEvent>,
    ) -> Result<bool, Malformed> {
        let [index, delta, finish] = choice.pick(["index", "delta", "finish_reason"]);
        let [role, content, fragments] = delta.pick(["role", "content", "tool_calls"]);
        let index = (index.number().unwrap_or(0) as usize).min(self.round.choices.len() - 1);
        let finishes = !finish.is_blank() && !self.round.finishes_early;
        if index == 0 {
            self.round.message.absorb(delta);
            self.text(content, finishes, edits, out);
            let offset = self.offset + self.splice.joiner.added;
            for annotation in delta.get("annotations").items() {
                shift_citations(annotation, self.round.message.text.cuts(), offset, edits);
            }
        }

        let mut relay = Vec::new();
        let calls = &mut self.round.choices[index].calls;
        for fragment in fragments.items() {
            calls.accept(fragment, &self.splice.setup, &mut relay)?;
        }
        if finishes {
            calls.settle_all(&self.splice.setup, &mut relay);
        }
        if self.round.finishes_early {
            edits.replace(finish, "null");
        } else if calls.hides_all() && finish.is("tool_calls") {
            edits.replace(finish, "\"stop\"");
        }

        let mut removed = Vec::new();
        if fragments.is_blank() {
            self.send_calls(index, &relay, out);
        } else if relay.is_empty() {
            removed.push("tool_calls");
        } else if !fragments.items().map(Json::raw).eq(&relay) {
            edits.replace(fragments, json::array(&relay));
        }
        // SDKs concatenate a repeated role.
        let repeats_role = !role.is_blank() && std::mem::replace(&mut self.role_sent, true);
        if repeats_role && self.is_spliced() && self.splice.setup.choices == 1 {
            removed.push("role");
        }
        if !removed.is_empty() {
            edits.remove(delta, &removed);
        }
        // These would spell out the call that is being taken out of the text.
        if index == 0 && self.round.message.text.hides_any() {
            edits.replace(choice.get("logprobs"), "null");
        }
        if !finish.is_blank() {
            finish.raw().clone_into(&mut self.round.reason);
            self.splice.note_finish(finish_of(finish));
        }
        self.round.choices[index].finished |= finishes;
        Ok(finishes || says_something(delta, &removed))
    }

    fn text(
        &mut self,
        content: Json<'_>,
        is_last: bool,
        edits: &mut Edits,
        out: &mut Vec<StreamEvent>,
    ) {
        let mut pieces = texts(content).peekable();
        if is_last && pieces.peek().is_none() {
            self.end_text(out);
        }
        while let Some(piece) = pieces.next() {
            let is_last = is_last && pieces.peek().is_none();
            let changed = self.round.message.text.push_or_end(piece, is_last, &self.splice.setup);
            self.splice.joiner.pass_as(piece, changed.as_deref(), edits);
        }
    }

    /// Sends what was kept back in case it was a call.
    fn end_text(&mut self, out: &mut Vec<StreamEvent>) {
        if let Some(rest) = self.splice.rest_of(&mut self.round.message.text) {
            let delta = Object::default().with_text("content", &rest);
            out.push(self.new_chunk(0, &delta.json(), "null"));
        }
    }

    fn send_calls(&mut self, choice: usize, fragments: &[String], out: &mut Vec<StreamEvent>) {
        if !fragments.is_empty() {
            let delta = Object::default().with("tool_calls", json::array(fragments));
            out.push(self.new_chunk(choice, &delta.json(), "null"));
        }
    }

    fn new_chunk(&self, index: usize, delta: &str, finish: &str) -> StreamEvent {
        let choice = format!(r#"[{{"index":{index},"delta":{delta},"finish_reason":{finish}}}]"#);
        StreamEvent::new(None, self.splice.envelope.clone().with("choices", choice).json())
    }

    /// Sends the closing chunks, of which only the first finish counts, and only if `finishes`.
    fn release(&mut self, mut finishes: bool, out: &mut Vec<StreamEvent>) {
        let keeps_usage = finishes;
        for event in std::mem::take(&mut self.splice.closing) {
            let Some(document) = event.document() else { continue };
            let chunk = document.root();
            let mut edits = Edits::default();
            let mut matters = is_error(&event, chunk) || has_remarks(chunk);
            let usage = chunk.get("usage");
            if keeps_usage {
                matters |= usage.is_object();
            } else {
                edits.replace(usage, "null");
            }
            for choice in chunk.get("choices").items() {
                matters |= says_something(choice.get("delta"), &[]);
                let finish = choice.get("finish_reason");
                if finish.is_blank() {
                    continue;
                }
                if finishes {
                    matters = true;
                    finishes = self.splice.setup.choices > 1;
                } else {
                    edits.replace(finish, "null");
                }
            }
            if matters {
                out.push(event.edited(&edits));
            }
        }
    }
}

impl Splicer for ChatSplicer {
    fn splice(&self) -> &Splice {
        &self.splice
    }

    fn splice_mut(&mut self) -> &mut Splice {
        &mut self.splice
    }

    fn event(&mut self, event: StreamEvent, out: &mut Vec<StreamEvent>) -> Result<Flow, Malformed> {
        if event.is_end_marker() {
            self.splice.end_marker = Some(event);
            return Ok(Flow::RoundOver);
        }
        match event.document() {
            Some(document) => self.chunk(event, document.root(), out)?,
            None => {
                self.splice.allow_unreadable(&event, self.round.hides_any())?;
                self.splice.send(event, self.round.is_finished(), out);
            }
        }
        Ok(Flow::More)
    }

    fn end_round(&mut self, is_clean: bool, out: &mut Vec<StreamEvent>) -> (Reply, Ending) {
        self.splice.is_complete = self.is_declared_over() || (is_clean && self.may_just_stop());
        if self.splice.is_complete && self.splice.error.is_none() {
            self.end_text(out);
            for index in 0..self.round.choices.len() {
                let mut relay = Vec::new();
                self.round.choices[index].calls.settle_all(&self.splice.setup, &mut relay);
                self.send_calls(index, &relay, out);
            }
        }
        let round = &mut self.round;
        self.splice.was_filtered |= round.hides_any();
        self.offset += round.message.text.visible.chars().count();
        let relayed =
            Relayed::of(round.choices[0].calls.relays_any(), round.message.says_anything());
        let mut reply = std::mem::take(&mut round.message).into_reply(self.splice.finish);
        reply.parts.extend(std::mem::take(&mut round.choices[0].calls).into_parts());
        self.splice.end_round(reply, relayed)
    }

    fn say(&mut self, text: &str, out: &mut Vec<StreamEvent>) {
        self.offset += text.chars().count();
        out.push(self.new_chunk(0, &Object::default().with_text("content", text).json(), "null"));
    }

    fn next_round(&mut self, out: &mut Vec<StreamEvent>) {
        if self.splice.error.is_none() {
            self.release(false, out);
        }
        self.splice.next_round(&USAGE.summed());
        self.round = ChatRound::new(&self.splice.setup);
    }

    fn finish(&mut self, out: &mut Vec<StreamEvent>) {
        if !self.is_spliced() {
            out.append(&mut self.splice.closing);
            return out.extend(self.splice.end_marker.take());
        }
        if self.splice.error.is_some() && !self.splice.is_botched {
            return self.release(false, out);
        }
        // A stream that just stopped may have been cut, so we must not make it look more complete than it came.
        let is_over = self.is_declared_over() || !self.splice.usage_json.is_empty();
        if is_over && !self.round.choices[0].finished {
            out.push(self.new_chunk(0, "{}", self.reason_to_give()));
        }
        self.release(true, out);
        if is_over {
            out.push(StreamEvent::new(None, "[DONE]".into()));
        }
    }

    fn fail(&mut self, failure: &Failure, out: &mut Vec<StreamEvent>) {
        if self.splice.error.is_none() {
            self.release(false, out);
        }
        out.push(StreamEvent::new(None, Chat.error_body(failure)));
    }

    fn keep_alive(&mut self, out: &mut Vec<StreamEvent>) {
        if self.is_spliced() && !self.splice.envelope.is_empty() {
            out.push(self.new_chunk(0, "{}", "null"));
        }
    }

    fn retained(&self) -> usize {
        let calls: usize = self.round.choices.iter().map(|choice| choice.calls.size).sum();
        self.splice.size + self.round.message.size + calls
    }
}

fn is_error(event: &StreamEvent, chunk: Json<'_>) -> bool {
    !chunk.get("error").is_blank() || event.is_named("error")
}

/// Whether a delta has anything but the members that are `removed` from it.
fn says_something(delta: Json<'_>, removed: &[&str]) -> bool {
    let is_left = |key: Json<'_>| !key.is("index") && !removed.iter().any(|name| key.is(name));
    delta.members().any(|(key, value)| !value.is_blank() && is_left(key))
}

/// Whether the model is still writing: a chunk that follows a finish may also just add a signature or a count.
fn goes_on(chunk: Json<'_>, follows_finish: bool) -> bool {
    let delta = chunk.get("choices").first().get("delta");
    if !follows_finish {
        return says_something(delta, &["role"]);
    }
    let written = delta.pick([
        "content",
        "tool_calls",
        "reasoning",
        "reasoning_content",
        "refusal",
        "audio",
        "function_call",
    ]);
    written.iter().any(|value| !value.is_blank())
}

/// Whether it has a filter's verdict, a moderation result or the like, which no later round would repeat.
fn has_remarks(chunk: Json<'_>) -> bool {
    let has_any_but = |object: Json<'_>, known: &[&str]| {
        object
            .members()
            .any(|(key, value)| is_structured(value) && !known.iter().any(|name| key.is(name)))
    };
    let choices = chunk.get("choices");
    if choices.is_blank() {
        return has_any_but(chunk, &["usage"]);
    }
    choices.items().any(|choice| has_any_but(choice, &["delta", "logprobs", "message"]))
}
