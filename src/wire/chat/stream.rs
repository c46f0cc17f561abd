//! Splices streamed rounds into one completion: one id, one role, one finish, one end marker.

use super::{Chat, USAGE, calls::Calls, message::Message};
use crate::wire::{
    Dialect, Edits, Ending, Event, Failure, Flow, Json, Malformed, Object, Reply, Setup, Splicer, Usage,
    json,
    splice::{Joiner, pass_unreadable},
    texts,
};

pub(super) struct Stream {
    setup: Setup,
    /// The first chunk's id and the like. SDKs take a changed id for a new completion.
    envelope: Object,
    is_later_round: bool,
    role_sent: bool,
    joiner: Joiner,
    earlier: Usage,
    round: Round,
}

#[derive(Default)]
struct Round {
    choices: Vec<Choice>,
    message: Message,
    usage: Usage,
    /// The finish chunk and all that follows it.
    finish_events: Vec<Event>,
    finish_size: usize,
    end_marker: Option<Event>,
    failed: bool,
    hid_a_call: bool,
    stopped_early: bool,
}

#[derive(Default)]
struct Choice {
    calls: Calls,
    finished: bool,
}

impl Stream {
    pub fn new(setup: Setup) -> Self {
        Self {
            round: Round::new(&setup),
            setup,
            envelope: Object::default(),
            is_later_round: false,
            role_sent: false,
            joiner: Joiner::default(),
            earlier: Usage::default(),
        }
    }

    /// Whether the client's stream differs from the upstream's. Until it does, chunks pass as they came.
    fn is_spliced(&self) -> bool {
        self.is_later_round
            || self.round.hid_a_call
            || self.round.choices.iter().any(|choice| choice.calls.hides_any())
    }

    fn chunk(&mut self, event: Event, chunk: Json<'_>, out: &mut Vec<Event>) -> Result<(), Malformed> {
        let mut edits = Edits::default();
        self.align_envelope(chunk, &mut edits);
        let [usage, choices, error] = chunk.pick(["usage", "choices", "error"]);
        if usage.is_object() {
            self.round.usage = USAGE.read(usage);
            USAGE.add_earlier(usage, self.earlier, &mut edits);
        }
        let is_error = !error.is_blank() || event.is_named("error");
        self.round.failed |= is_error;

        let mut matters = is_error;
        for choice in choices.items() {
            matters |= self.choice(choice, &mut edits, out)?;
        }
        let closes = usage.is_object() && (choices.is_blank() || self.round.is_closing());
        if matters || closes || !self.is_spliced() {
            self.send(event.edited(&edits), out);
        }
        Ok(())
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
        if index == 0 {
            self.round.message.absorb(delta);
        }
        texts(content).for_each(|text| _ = self.joiner.pass(text, edits));

        let (mut relay, state) = (Vec::new(), &mut self.round.choices[index]);
        for fragment in fragments.items() {
            state.calls.accept(fragment, &self.setup, &mut relay)?;
        }
        if !finish.is_blank() {
            state.calls.settle_all(&self.setup, &mut relay);
            if state.calls.hides_all() && finish.is("tool_calls") {
                edits.replace(finish, "\"stop\"");
            }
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
        if !role.is_blank()
            && std::mem::replace(&mut self.role_sent, true)
            && self.is_spliced()
            && self.setup.choices == 1
        {
            removed.push("role");
        }
        if !removed.is_empty() {
            edits.remove(delta, &removed);
        }
        self.round.choices[index].finished |= !finish.is_blank();
        self.round.stopped_early |= super::is_early(finish);
        Ok(!finish.is_blank() || says_something(delta, &removed))
    }

    fn align_envelope(&mut self, chunk: Json<'_>, edits: &mut Edits) {
        if self.is_later_round {
            for (key, value) in self.envelope.members().filter(|(key, _)| matches!(*key, "id" | "created")) {
                edits.replace(chunk.get(key), value);
            }
        } else if self.envelope.is_empty() && !chunk.get("choices").is_blank() {
            // Azure opens with a chunk that has no choices and a blank id.
            self.envelope =
                Object::of(chunk).keeping(|key, _| matches!(key, "id" | "object" | "created" | "model"));
        }
    }

    fn send(&mut self, event: Event, out: &mut Vec<Event>) {
        let round = &mut self.round;
        if round.is_closing() || round.failed {
            round.finish_size += event.size();
            round.finish_events.push(event);
        } else {
            out.push(event);
        }
    }

    fn send_calls(&mut self, choice: usize, fragments: &[String], out: &mut Vec<Event>) {
        if !fragments.is_empty() {
            let delta = Object::default().with("tool_calls", json::array(fragments));
            self.send(self.new_chunk(choice, &delta.json(), "null"), out);
        }
    }

    fn new_chunk(&self, index: usize, delta: &str, finish: &str) -> Event {
        let choice = format!(r#"[{{"index":{index},"delta":{delta},"finish_reason":{finish}}}]"#);
        Event::new(None, self.envelope.clone().with("choices", choice).json())
    }

    /// Sends the chunks from the finish on, of which only the first finish counts, and only if `finishes`.
    fn release(&mut self, mut finishes: bool, out: &mut Vec<Event>) {
        let keeps_usage = finishes;
        for event in std::mem::take(&mut self.round.finish_events) {
            let Some(document) = event.document() else { continue };
            let (chunk, mut edits) = (document.root(), Edits::default());
            let mut matters = !chunk.get("error").is_blank() || event.is_named("error");
            match chunk.get("usage").is_object() {
                true if keeps_usage => matters = true,
                true => edits.replace(chunk.get("usage"), "null"),
                false => {}
            }
            for choice in chunk.get("choices").items() {
                matters |= says_something(choice.get("delta"), &[]);
                match choice.get("finish_reason") {
                    finish if finish.is_blank() => {}
                    _ if finishes => (matters, finishes) = (true, self.setup.choices > 1),
                    finish => edits.replace(finish, "null"),
                }
            }
            if matters {
                out.push(event.edited(&edits));
            }
        }
    }
}

impl Round {
    fn new(setup: &Setup) -> Self {
        Self { choices: (0..setup.choices.max(1)).map(|_| Choice::default()).collect(), ..Self::default() }
    }

    fn is_closing(&self) -> bool {
        self.choices.iter().all(|choice| choice.finished)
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
                pass_unreadable(&event, self.round.choices[0].calls.hides_any(), &self.setup)?;
                self.send(event, out);
            }
        }
        Ok(Flow::More)
    }

    fn end_round(&mut self, out: &mut Vec<Event>) -> (Reply, Ending) {
        // A server may ignore `n`, so one finished choice is enough.
        let ending = match self.round.end_marker.is_some() || self.round.choices[0].finished {
            _ if self.round.failed => Ending::Failed,
            true => Ending::Complete,
            false => Ending::Cut,
        };
        for index in (0..self.round.choices.len()).filter(|_| ending == Ending::Complete) {
            let mut relay = Vec::new();
            self.round.choices[index].calls.settle_all(&self.setup, &mut relay);
            self.send_calls(index, &relay, out);
        }
        self.round.hid_a_call = self.is_spliced();
        let (mut parts, fields) = std::mem::take(&mut self.round.message).finish();
        parts.extend(std::mem::take(&mut self.round.choices[0].calls).into_parts());
        let Round { usage, stopped_early, .. } = self.round;
        (Reply { parts, fields, usage, response_id: None, stopped_early }, ending)
    }

    fn say(&mut self, text: &str, out: &mut Vec<Event>) {
        out.push(self.new_chunk(0, &Object::default().with_text("content", text).json(), "null"));
    }

    fn next_round(&mut self, out: &mut Vec<Event>) {
        self.release(false, out);
        self.earlier += self.round.usage;
        self.round = Round::new(&self.setup);
        self.is_later_round = true;
        self.joiner.next_round();
    }

    fn finish(&mut self, out: &mut Vec<Event>) {
        if !self.is_spliced() {
            out.append(&mut self.round.finish_events);
            out.extend(self.round.end_marker.take());
            return;
        }
        self.release(!self.round.failed, out);
        if !self.round.failed {
            if !self.round.choices[0].finished {
                out.push(self.new_chunk(0, "{}", "\"stop\""));
            }
            out.push(Event::new(None, "[DONE]".into()));
        }
    }

    fn fail(&mut self, failure: &Failure, out: &mut Vec<Event>) {
        self.release(false, out);
        out.push(Event::new(None, Chat.error_body(failure)));
    }

    fn keep_alive(&mut self, out: &mut Vec<Event>) {
        if self.is_spliced() {
            out.push(self.new_chunk(0, "{}", "null"));
        }
    }

    fn retained(&self) -> usize {
        let round = &self.round;
        round.finish_size
            + round.message.size
            + round.choices.iter().map(|choice| choice.calls.size).sum::<usize>()
    }
}

fn says_something(delta: Json<'_>, removed: &[&str]) -> bool {
    delta
        .members()
        .any(|(key, value)| !value.is_blank() && !key.is("index") && !removed.iter().any(|name| key.is(name)))
}
