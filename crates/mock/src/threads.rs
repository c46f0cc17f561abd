//! Messages threads: the server keeps the conversation, and a `continue` has only what is new.

use serde_json::{Value, json};

use super::elements;
use super::table::Table;

/// A `continue` has these from the request that created its thread, and may not repeat them.
const KEPT_FIELDS: [&str; 2] = ["system", "tools"];

/// By the id of a reply, the request that would replay the thread through it.
#[derive(Default)]
pub(super) struct Threads(Table<Value>);

impl Threads {
    /// For a `continue`: the request that it stands for, or what in it is unknown.
    pub fn expand(&self, sent: &Value) -> Option<Result<Value, String>> {
        let id = sent["thread"]["previous_message_id"].as_str()?;
        let Some(thread) = self.0.get(id) else { return Some(Err(format!("thread '{id}'"))) };
        let mut request = sent.clone();
        for field in KEPT_FIELDS {
            if !request[field].is_null() {
                return Some(Err(format!("field '{field}' in a continue")));
            }
            request[field] = thread[field].clone();
        }
        request["messages"] =
            [elements(&thread["messages"]), elements(&sent["messages"])].concat().into();
        Some(Ok(request))
    }

    pub fn keep(&mut self, request: &Value, message: &Value, request_bytes: usize) {
        let (true, Some(id)) = (request["thread"].is_object(), message["id"].as_str()) else {
            return;
        };
        let mut messages = elements(&request["messages"]).to_vec();
        if !elements(&message["content"]).is_empty() {
            messages.push(json!({"role": "assistant", "content": message["content"]}));
        }
        let mut thread = request.clone();
        thread["messages"] = messages.into();
        self.0.insert(id, thread, request_bytes);
    }
}
