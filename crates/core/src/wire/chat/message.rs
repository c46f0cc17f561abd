//! Assembles an assistant message, apart from its calls, from deltas or in one piece.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::wire::{
    Finish, Json, Kind, Object, Part, Reply,
    json::{self, Stitcher},
    text::TextStream,
};

/// Fields whose names contain one of these go back to the upstream that sent them. The rest describe the
/// reply (`annotations`, `channel`, a blank `audio`), and strict servers refuse them in a request.
const REPLAYED: [&str; 6] =
    ["reasoning", "thinking", "thought", "signature", "extra_content", "provider_specific"];

/// Within a piece of reasoning, the fields that arrive a little at a time.
const STREAMED: [&str; 3] = ["text", "summary", "thinking"];

#[derive(Default)]
pub(super) struct GrowingMessage {
    /// Its owner pushes the pieces of `content`, since those may change on their way to the client.
    pub text: TextStream,
    /// Mistral sends reasoning as parts of `content`.
    thinking: String,
    fields: Map<String, Value>,
    stitchers: HashMap<String, Stitcher>,
    /// Why the model has declined to answer.
    refusal: String,
    pub size: usize,
}

impl GrowingMessage {
    pub fn absorb(&mut self, delta: Json<'_>) {
        for (key, value) in delta.members().filter(|(_, value)| value.is_set()) {
            let key = key.text();
            if key == "content" {
                self.absorb_thinking(value);
            } else if is_replayed(&key) {
                self.absorb_field(&key, value);
            } else if key == "refusal" {
                self.refusal += &value.text();
            } else {
                continue;
            }
            self.size += key.len() + value.span().len();
        }
    }

    fn absorb_thinking(&mut self, content: Json<'_>) {
        for part in content.items() {
            part.get("thinking")
                .items()
                .for_each(|piece| self.thinking += &piece.get("text").text());
        }
    }

    fn absorb_field(&mut self, key: &str, value: Json<'_>) {
        let new = if value.is_string() {
            Value::from(self.stitchers.entry(key.to_owned()).or_default().text(value))
        } else {
            crate::json_tree::parse(value.raw()).unwrap_or_default()
        };
        match (self.fields.get_mut(key), new) {
            (_, Value::Null) => {}
            (Some(Value::String(all)), Value::String(more)) => {
                // A signature may be sent again whole.
                if !(key.contains("signature") && *all == more) {
                    *all += &more;
                }
            }
            (Some(Value::Array(all)), Value::Array(pieces)) => {
                pieces.into_iter().for_each(|piece| join(all, piece))
            }
            (Some(Value::Object(all)), Value::Object(more)) => all.extend(more),
            (_, new) => drop(self.fields.insert(key.to_owned(), new)),
        }
    }

    /// Whether the client has got any text or reasoning of it.
    pub fn says_anything(&self) -> bool {
        let is_blank = |value: &Value| *value == "" || value.as_array().is_some_and(Vec::is_empty);
        !self.text.visible.is_empty()
            || !self.thinking.is_empty()
            || !self.fields.values().all(is_blank)
    }

    /// The reply, as yet without the parts in `tool_calls`. A refusal makes it one that was interrupted.
    pub fn into_reply(mut self, finish: Finish) -> Reply {
        let mut parts = Vec::new();
        if !self.thinking.is_empty() {
            let raw = serde_json::json!({"type": "thinking", "thinking": [{"type": "text", "text": self.thinking}]});
            parts.push(Part { kind: Kind::Opaque, raw: raw.to_string(), ..Part::default() });
        }
        let written_calls = self.text.take_calls();
        let text = self.text.visible;
        if !text.is_empty() {
            parts.push(Part { kind: Kind::Text, raw: json::quote(&text), text, ..Part::default() });
        }
        parts.extend(written_calls);
        let fields = self
            .fields
            .iter()
            .fold(Object::default(), |all, (key, value)| all.with(key, value.to_string()));
        let finish = if self.refusal.is_empty() { finish } else { Finish::Interrupted };
        Reply { parts, fields, finish, refusal: self.refusal, ..Reply::default() }
    }
}

pub(super) fn is_replayed(key: &str) -> bool {
    REPLAYED.iter().any(|word| key.contains(word))
}

/// OpenRouter's `reasoning_details` arrive in pieces that share a type and an index, signature last.
fn join(all: &mut Vec<Value>, piece: Value) {
    let is_open = |last: &&mut Value| {
        let sealed = ["signature", "data"]
            .iter()
            .any(|key| last[key].as_str().is_some_and(|seal| !seal.is_empty()));
        !sealed && last["type"] == piece["type"] && last["index"] == piece["index"]
    };
    let (Some(Value::Object(last)), Value::Object(more)) = (all.last_mut().filter(is_open), &piece)
    else {
        return all.push(piece);
    };
    for (key, value) in more.iter().filter(|(_, value)| !value.is_null()) {
        match (last.get_mut(key), value) {
            (Some(Value::String(text)), Value::String(more))
                if STREAMED.contains(&key.as_str()) =>
            {
                *text += more
            }
            _ => drop(last.insert(key.clone(), value.clone())),
        }
    }
}
