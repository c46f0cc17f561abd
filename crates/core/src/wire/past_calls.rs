//! Calls that a client has cut from its history, as history elements again.

use super::{Dialect, Entry, Kind, Object, Part, ToolResult, gemini};

/// The user's message and the model's that keep their turns alternating around the calls.
const USERS_GAP: &str = "[earlier messages cleared]";
const MODELS_GAP: &str = "[reply cleared]";

#[derive(Clone)]
pub struct PastCall {
    pub id: String,
    pub name: String,
    /// A JSON object.
    pub arguments: String,
    pub result: String,
}

/// The calls that are missing at one place of a history.
pub struct PastReplies<'c> {
    /// The calls of each reply, oldest first.
    pub replies: Vec<Vec<PastCall>>,
    /// The reply that the client has kept after them.
    pub next_reply: &'c Entry<'c>,
    /// That reply is signed, by a call of its own or of ours.
    pub is_signed: bool,
}

impl PastReplies<'_> {
    /// `after_model` says that what comes before is no message of the user's and no result. `before_user` says
    /// that a message of the user's follows.
    pub(super) fn elements(
        &self,
        dialect: &dyn Dialect,
        after_model: bool,
        before_user: bool,
    ) -> Vec<String> {
        let opening = after_model.then(|| dialect.user_message(USERS_GAP));
        let exchanges = self.replies.iter().flat_map(|calls| self.exchange(calls, dialect));
        let closing = before_user.then(|| dialect.model_message(MODELS_GAP));
        opening.into_iter().chain(exchanges).chain(closing).collect()
    }

    fn exchange(&self, calls: &[PastCall], dialect: &dyn Dialect) -> Vec<String> {
        let id = |call: &PastCall| match dialect.facts().needs_call_ids {
            true => call.id.clone(),
            false => String::new(),
        };
        let parts = calls.iter().enumerate().map(|(at, call)| {
            let part = Part {
                call_id: id(call),
                name: call.name.clone(),
                text: call.arguments.clone(),
                extra: if at == 0 && self.is_signed { self.signature() } else { Object::default() },
                ..Part::default()
            };
            (Kind::Call, dialect.our_call(&part))
        });
        let results = calls.iter().map(|call| {
            dialect.tool_result(&ToolResult {
                call_id: id(call),
                text: call.result.clone(),
                clients_tool: Some(call.name.clone()),
                ..ToolResult::default()
            })
        });
        let mut elements = dialect.reply_elements(self.message(), &Vec::from_iter(parts));
        elements.extend(dialect.result_elements(results.collect()));
        elements
    }

    /// DeepSeek and Kimi refuse calls without this field, and others refuse the field, so the client's reply decides.
    fn message(&self) -> Object {
        const REASONING: &str = "reasoning_content";
        let message = Object::default().with_text("role", "assistant");
        match self.next_reply.node.get(REASONING).is_string() {
            true => message.with_text(REASONING, " "),
            false => message,
        }
    }

    fn signature(&self) -> Object {
        if self.next_reply.node.get("parts").exists() {
            return gemini::no_signature();
        }
        gemini::no_signature_on_chat()
    }
}
