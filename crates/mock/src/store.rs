//! What the upstream remembers between requests.

use std::sync::Arc;

use serde_json::{Value, json};

use super::ids::random_id;
use super::table::Table;
use super::threads::Threads;
use super::{elements, string};

const ENCRYPTED_PREFIX: &str = "sealed:";

/// The items of a request, with everything it referred to filled in.
#[derive(Clone, Debug, Default)]
pub(super) struct Input {
    pub items: Vec<Arc<Value>>,
    /// How many of the items came from a previous response or a conversation.
    pub inherited: usize,
    /// The first reference that led nowhere.
    pub unknown: Option<String>,
}

pub(super) struct StoredResponse {
    pub response: Value,
    pub input: Vec<Arc<Value>>,
    output: Vec<Arc<Value>>,
}

#[derive(Default)]
pub(super) struct Store {
    responses: Table<StoredResponse>,
    conversations: Table<Vec<Arc<Value>>>,
    items: Table<Arc<Value>>,
    /// By reasoning id, the item that came next. Kept even for `store: false`, as is the next table.
    followers: Table<Arc<Value>>,
    /// By item id, the id of the reasoning that led to it.
    reasons: Table<String>,
    pub threads: Threads,
}

impl Store {
    pub fn resolve(&self, request: &Value) -> Input {
        let mut input = Input::default();
        if let Some(id) = request["previous_response_id"].as_str() {
            match self.responses.get(id) {
                Some(previous) => {
                    input.items.extend(previous.input.iter().chain(&previous.output).cloned())
                }
                None => input.note_unknown("previous_response_id", id),
            }
        } else if let Some(id) = conversation_id(request) {
            match self.conversations.get(id) {
                Some(items) => input.items.clone_from(items),
                None => input.note_unknown("conversation", id),
            }
        }
        input.inherited = input.items.len();

        if let Some(text) = request["input"].as_str() {
            let content = json!([{"type": "input_text", "text": text}]);
            input
                .items
                .push(Arc::new(json!({"type": "message", "role": "user", "content": content})));
        }
        for item in elements(&request["input"]) {
            if !is_reference(item) {
                input.items.push(Arc::new(item.clone()));
            } else if let Some(stored) = self.items.get(string(&item["id"])) {
                input.items.push(stored.clone());
            } else {
                input.note_unknown("item_reference", string(&item["id"]));
            }
        }
        input
    }

    pub fn keep(&mut self, response: &Value, input: &Input, request_bytes: usize) {
        let output: Vec<_> = elements(&response["output"]).iter().cloned().map(Arc::new).collect();
        for item in &output {
            self.items.insert(string(&item["id"]), item.clone(), 0);
        }
        let (inherited, own) = input.items.split_at(input.inherited);
        let input: Vec<_> = inherited.iter().cloned().chain(own.iter().map(with_id)).collect();
        if let Some(id) = conversation_id(response) {
            self.conversations.insert(id, [input.as_slice(), &output].concat(), 0);
        }
        let stored = StoredResponse { response: response.clone(), input, output };
        self.responses.insert(string(&response["id"]), stored, request_bytes);
    }

    pub fn start_conversation(&mut self, items: &[Value]) -> String {
        let id = random_id("conv_");
        self.conversations.insert(&id, items.iter().cloned().map(Arc::new).collect(), 0);
        id
    }

    pub fn conversation(&self, id: &str) -> Option<&[Arc<Value>]> {
        self.conversations.get(id).map(Vec::as_slice)
    }

    pub fn response(&self, id: &str) -> Option<&StoredResponse> {
        self.responses.get(id)
    }
}

/// For the strict validators, which refuse reasoning that is parted from its items.
impl Store {
    /// Notes which items of a response's output belong to which reasoning.
    pub fn pair_reasoning(&mut self, response: &Value) {
        let output = elements(&response["output"]);
        let mut reason = None;
        for (position, item) in output.iter().enumerate() {
            let id = string(&item["id"]);
            if item["type"] == "reasoning" {
                reason = Some(id);
                if let Some(next) = output.get(position + 1) {
                    self.followers.insert(id, Arc::new(next.clone()), 0);
                }
            } else if let Some(reason) = reason {
                self.reasons.insert(id, reason.to_owned(), 0);
            }
        }
    }

    pub fn follower_of(&self, reasoning_id: &str) -> Option<&Value> {
        self.followers.get(reasoning_id).map(Arc::as_ref)
    }

    pub fn reason_for(&self, item_id: &str) -> Option<&str> {
        self.reasons.get(item_id).map(String::as_str)
    }
}

/// Names its item, since some clients replay reasoning without the id.
pub(super) fn encrypted_content(reasoning_id: &str) -> String {
    format!("{ENCRYPTED_PREFIX}{reasoning_id}")
}

pub(super) fn reasoning_id(item: &Value) -> &str {
    string(&item["encrypted_content"]).strip_prefix(ENCRYPTED_PREFIX).unwrap_or(string(&item["id"]))
}

pub(super) fn conversation_id(request: &Value) -> Option<&str> {
    request["conversation"].as_str().or(request["conversation"]["id"].as_str())
}

/// The API lets a reference leave out its type.
fn is_reference(item: &Value) -> bool {
    item["type"] == "item_reference" || (item["type"].is_null() && item["role"].is_null())
}

/// Listed input items always have an id.
fn with_id(item: &Arc<Value>) -> Arc<Value> {
    if !item.is_object() || item["id"].is_string() {
        return item.clone();
    }
    let mut item = Value::clone(item);
    item["id"] = random_id("item_").into();
    Arc::new(item)
}

impl Input {
    fn note_unknown(&mut self, field: &str, id: &str) {
        self.unknown.get_or_insert_with(|| format!("{field} '{id}'"));
    }
}
