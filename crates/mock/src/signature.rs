//! Binds a thinking block to everything before it, as Claude does.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::{elements, string};

/// A running hash of the tools, the system prompt and the blocks so far.
///
/// It ignores what the model never sees: key order, `cache_control`, null fields, whether text came as a
/// string or as one block, and the boundary between two messages of one role.
pub(super) struct Prefix(DefaultHasher);

impl Prefix {
    pub fn before_messages(request: &Value) -> Self {
        let mut prefix = Self(DefaultHasher::new());
        prefix.push_content("tools", &request["tools"]);
        prefix.push_content("system", &request["system"]);
        prefix
    }

    pub fn after_messages(request: &Value) -> Self {
        let mut prefix = Self::before_messages(request);
        for message in elements(&request["messages"]) {
            prefix.push_content(string(&message["role"]), &message["content"]);
        }
        prefix
    }

    pub fn push(&mut self, role: &str, block: &Value) {
        // serde_json hashes an object's keys in sorted order.
        (role, normalised(block)).hash(&mut self.0);
    }

    /// The signature of a thinking block that comes next.
    pub fn sign(&self, thinking: &str) -> String {
        let mut hasher = self.0.clone();
        thinking.hash(&mut hasher);
        format!("sig{:016x}", hasher.finish())
    }

    fn push_content(&mut self, role: &str, content: &Value) {
        for block in blocks(content) {
            self.push(role, &block);
        }
    }
}

/// Content as blocks, also when it was written as a string.
pub(super) fn blocks(content: &Value) -> Vec<Value> {
    match content {
        Value::String(text) => vec![json!({"type": "text", "text": text})],
        _ => elements(content).to_vec(),
    }
}

fn normalised(block: &Value) -> Value {
    let Some(fields) = block.as_object() else { return block.clone() };
    let visible = fields.iter().filter(|(key, value)| *key != "cache_control" && !value.is_null());
    visible
        .map(|(key, value)| match key.as_str() {
            "content" if !value.is_object() => {
                (key, blocks(value).iter().map(normalised).collect())
            }
            _ => (key, value.clone()),
        })
        .collect()
}
