//! Splices streamed rounds into one completion: one id, one role, one finish, one end marker.

mod chunk;
mod round;

use bytes::Bytes;

use self::{
    chunk::{goes_on, has_remarks, is_error, says_something},
    round::{Ended, Round},
};
use super::{Chat, USAGE, finish_of};
use crate::wire::{
    Dialect, Edits, Ending, ErrorEvent, Event, Failure, Finish, Flow, Json, Malformed, Object, Relayed,
    Reply, Setup, Splicer, json,
    splice::pass_unreadable,
    text::{BLANK_LINE, Joiner, shift_citations},
    texts,
    usage::EarlierUsage,
};

#[derive(Default)]
pub(super) struct Stream {
    setup: Setup,
    /// The first chunk's id and the like. SDKs take a changed id for a new completion.
    envelope: Object,
    is_later_round: bool,
    role_sent: bool,
    joiner: Joiner,
    /// The characters of `content` that are not this round's own, which its citations do not count.
    offset: usize,
    earlier: EarlierUsage,
    round: Round,
}

impl Stream {
    pub fn new(setup: Setup) -> Self {
        Self { round: Round::new(&setup), setup, ..Self::default() }
    }

    /// Whether the client's stream differs from the upstream's. Until it does, chunks pass as they came.
    fn is_spliced(&self) -> bool {
        self.is_later_round || self.round.finishes_early || self.round.hides_any()
    }

    fn chunk(&mut self, event: Event, chunk: Json<'_>, out: &mut Vec<Event>) -> Result<(), Malformed> {
        if !self.round.closing.is_empty()
            && self.round.error.is_none()
            && goes_on(chunk, self.round.is_finished())
        {
            self.reopen(out);
        }
        let mut edits = Edits::default();
        self.align_envelope(chunk, &mut edits);
        let [usage, choices] = chunk.pick(["usage", "choices"]);
        if usage.is_object() {
            self.round.usage = USAGE.read(usage);
            usage.raw().clone_into(&mut self.round.usage_json);
            self.earlier.add_to(usage, &mut edits);
        }
        let mut matters = is_error(&event, chunk);
        if matters && self.round.error.is_none() {
            self.round.error = Some(Bytes::copy_from_slice(chunk.bytes()));
        }
        for choice in choices.items() {
            matters |= self.choice(choice, &mut edits, out)?;
        }
        if usage.is_object() && (choices.is_blank() || self.round.is_finished()) {
            self.round.keep_for_finish(event.edited(&edits));
        } else if matters || !self.is_spliced() || has_remarks(chunk) {
            self.send(event.edited(&edits), out);
        }
        Ok(())
    }

    /// What looked like the end was not. Some servers finish after each call, and some count as they go.
    fn reopen(&mut self, out: &mut Vec<Event>) {
        if self.round.is_finished() {
            self.round.finishes_early = true;
            self.round.choices[0].finished = false;
            self.release(false, out);
        } else {
            out.append(&mut self.round.closing);
        }
    }

    /// Says whether anything is left of the choice for the client.
    fn choice(
        &mut self,
        choice: Json<'_>,
        edits: &mut Edits,
        out: &mut Vec<Event>,
    ) -> Result<bool, Malformed> {
        let [index, delta, finish] = choice.pick(["index", "delta", "finish_reason"]);
        let [role, content, fragments] = delta.pick(["role", "content", "tool_calls"]);
        let index = (index.number().unwrap_or(0) as usize).min(self.round.choices.len() - 1);
        let finishes = !finish.is_blank() && !self.round.finishes_early;
        if index == 0 {
            self.round.message.absorb(delta);
            self.text(content, finishes, edits, out);
            for annotation in delta.get("annotations").items() {
                shift_citations(annotation, self.round.message.text.cuts(), self.offset, edits);
            }
        }

        let mut relay = Vec::new();
        let calls = &mut self.round.choices[index].calls;
        for fragment in fragments.items() {
            calls.accept(fragment, &self.setup, &mut relay)?;
        }
        if finishes {
            calls.settle_all(&self.setup, &mut relay);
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
        if repeats_role && self.is_spliced() && self.setup.choices == 1 {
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
            if self.round.finish == Finish::Chosen {
                self.round.finish = finish_of(finish);
            }
        }
        self.round.choices[index].finished |= finishes;
        Ok(finishes || says_something(delta, &removed))
    }

    fn text(&mut self, content: Json<'_>, is_last: bool, edits: &mut Edits, out: &mut Vec<Event>) {
        let mut pieces = texts(content).peekable();
        if is_last && pieces.peek().is_none() {
            self.end_text(out);
        }
        while let Some(piece) = pieces.next() {
            let text = &mut self.round.message.text;
            let mut changed = text.push(piece, &self.setup);
            if is_last && pieces.peek().is_none() {
                let rest = text.end(&self.setup);
                changed = changed
                    .map(|changed| changed + &rest)
                    .or_else(|| (!rest.is_empty()).then(|| piece.text().into_owned() + &rest));
            }
            if self.joiner.pass_as(piece, changed.as_deref(), edits) {
                self.offset += BLANK_LINE.len();
            }
        }
    }

    /// Sends what was kept back in case it was a call.
    fn end_text(&mut self, out: &mut Vec<Event>) {
        let rest = self.round.message.text.end(&self.setup);
        if !rest.is_empty() {
            let delta = Object::default().with_text("content", &self.joiner.join(&rest));
            out.push(self.new_chunk(0, &delta.json(), "null"));
        }
    }

    fn align_envelope(&mut self, chunk: Json<'_>, edits: &mut Edits) {
        if self.envelope.is_empty() {
            // Azure opens with a chunk that has no choices and a blank id.
            if !chunk.get("choices").is_blank() {
                self.envelope =
                    Object::of(chunk).keeping(|key, _| matches!(key, "id" | "object" | "created" | "model"));
            }
        } else if self.is_later_round {
            for (key, value) in self.envelope.members().filter(|(key, _)| matches!(*key, "id" | "created")) {
                edits.replace(chunk.get(key), value);
            }
        }
    }

    fn send(&mut self, event: Event, out: &mut Vec<Event>) {
        let round = &mut self.round;
        if round.is_finished() || round.error.is_some() || !round.closing.is_empty() {
            round.keep_for_finish(event);
        } else {
            out.push(event);
        }
    }

    fn send_calls(&mut self, choice: usize, fragments: &[String], out: &mut Vec<Event>) {
        if !fragments.is_empty() {
            let delta = Object::default().with("tool_calls", json::array(fragments));
            out.push(self.new_chunk(choice, &delta.json(), "null"));
        }
    }

    fn new_chunk(&self, index: usize, delta: &str, finish: &str) -> Event {
        let choice = format!(r#"[{{"index":{index},"delta":{delta},"finish_reason":{finish}}}]"#);
        Event::new(None, self.envelope.clone().with("choices", choice).json())
    }

    /// Sends the closing chunks, of which only the first finish counts, and only if `finishes`.
    fn release(&mut self, mut finishes: bool, out: &mut Vec<Event>) {
        let keeps_usage = finishes;
        for event in std::mem::take(&mut self.round.closing) {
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
                    finishes = self.setup.choices > 1;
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

impl Splicer for Stream {
    fn event(&mut self, event: Event, out: &mut Vec<Event>) -> Result<Flow, Malformed> {
        if event.is_end_marker() {
            self.round.end_marker = Some(event);
            return Ok(Flow::RoundOver);
        }
        match event.document() {
            Some(document) => self.chunk(event, document.root(), out)?,
            None => {
                pass_unreadable(&event, self.round.hides_any(), &self.setup)?;
                self.send(event, out);
            }
        }
        Ok(Flow::More)
    }

    fn end_round(&mut self, is_clean: bool, out: &mut Vec<Event>) -> (Reply, Ending) {
        let ending = if self.round.error.is_some() {
            Ending::Failed
        } else if self.round.is_declared_over() || (is_clean && self.round.may_just_stop(&self.setup)) {
            Ending::Complete
        } else {
            Ending::Cut
        };
        if ending == Ending::Complete {
            self.end_text(out);
            for index in 0..self.round.choices.len() {
                let mut relay = Vec::new();
                self.round.choices[index].calls.settle_all(&self.setup, &mut relay);
                self.send_calls(index, &relay, out);
            }
        }
        let round = &mut self.round;
        round.ended = Some(Ended {
            hid_any: round.hides_any(),
            relayed_a_call: round.choices[0].calls.relays_any(),
            said_anything: round.message.says_anything(),
            chars: round.message.text.visible.chars().count(),
        });
        let refusal = std::mem::take(&mut round.message.refusal);
        let finish = if refusal.is_empty() { round.finish } else { Finish::Interrupted };
        let was_filtered = round.hides_any();
        let (mut parts, fields) = std::mem::take(&mut round.message).finish();
        parts.extend(std::mem::take(&mut round.choices[0].calls).into_parts());
        (
            Reply { parts, fields, usage: round.usage, finish, refusal, was_filtered, ..Reply::default() },
            ending,
        )
    }

    fn error(&self) -> Option<ErrorEvent> {
        let relayed = match self.round.ended.as_ref()? {
            ended if ended.relayed_a_call => Relayed::Binding,
            ended if ended.said_anything => Relayed::Text,
            _ => Relayed::Nothing,
        };
        Some(ErrorEvent { body: self.round.error.clone()?, relayed })
    }

    fn response_id(&self) -> Option<&str> {
        None
    }

    fn say(&mut self, text: &str, out: &mut Vec<Event>) {
        self.offset += text.chars().count();
        out.push(self.new_chunk(0, &Object::default().with_text("content", text).json(), "null"));
    }

    fn next_round(&mut self, out: &mut Vec<Event>) {
        if self.round.error.is_none() {
            self.release(false, out);
        }
        self.earlier.absorb(&self.round.usage_json, &USAGE);
        self.offset += self.round.ended.as_ref().map_or(0, |ended| ended.chars);
        self.round = Round::new(&self.setup);
        self.is_later_round = true;
        self.joiner.next_round();
    }

    fn finish(&mut self, out: &mut Vec<Event>) {
        if !self.is_spliced() {
            out.append(&mut self.round.closing);
            return out.extend(self.round.end_marker.take());
        }
        if self.round.error.is_some() {
            return self.release(false, out);
        }
        // A stream that just stopped may have been cut, so we must not make it look more complete than it came.
        let is_over = self.round.is_declared_over() || !self.round.usage_json.is_empty();
        if is_over && !self.round.choices[0].finished {
            out.push(self.new_chunk(0, "{}", self.round.reason_to_give()));
        }
        self.release(true, out);
        if is_over {
            out.push(Event::new(None, "[DONE]".into()));
        }
    }

    fn fail(&mut self, failure: &Failure, out: &mut Vec<Event>) {
        if self.round.error.is_none() {
            self.release(false, out);
        }
        out.push(Event::new(None, Chat.error_body(failure)));
    }

    fn keep_alive(&mut self, out: &mut Vec<Event>) {
        if self.is_spliced() && !self.envelope.is_empty() {
            out.push(self.new_chunk(0, "{}", "null"));
        }
    }

    fn retained(&self) -> usize {
        let round = &self.round;
        let calls: usize = round.choices.iter().map(|choice| choice.calls.size).sum();
        round.closing_size + round.message.size + calls
    }
}
