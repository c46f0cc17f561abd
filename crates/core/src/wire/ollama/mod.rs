//! Ollama's `/api/chat`. Its requests are much like those of Chat Completions, but content is only ever a string.

mod chunks;

use bytes::Bytes;

use super::{
    Api, BadRequest, Block, Dialect, Document, Edits, Entry, Facts, Failure, Framing, Json, Kind,
    Object, Part, Phrasing, Question, Reply, Request, Role, Setup, Spent, Splicer, Tool,
    ToolResult, chat, chunked, json,
    question::{Demand, carried},
    spent::{MIN_OUTPUT_TOKENS, reduce},
};
use crate::plan::tool::Wording;

const FACTS: Facts = Facts {
    name: "ollama",
    framing: Framing::Lines,
    history_key: "messages",
    parts_key: "content",
    needs_call_ids: false,
    replies_come_back_in_pieces: false,
    replies_are_items: false,
    reasoning_needs_its_calls: false,
    reasoning_is_bound_to_context: false,
};

#[derive(Default)]
pub(super) struct Ollama;

impl Dialect for Ollama {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn reason_to_pass(&self, root: Json<'_>) -> Option<&'static str> {
        let only_loads = root.get("model").is_string() && root.get("messages").is_blank();
        only_loads.then_some("it has no messages, and only loads or unloads a model")
    }

    fn read_request<'d>(&self, root: Json<'d>) -> Result<Request<'d>, BadRequest> {
        let mut request = Request::of_messages(Api::Ollama, root)?;
        request.entries.extend(request.history.items().map(entry));
        let functions = request.tool_list.items().map(|tool| tool.get("function"));
        request.tools =
            functions.map(|function| Tool::new(function, function.get("parameters"))).collect();
        request.streams = !root.get("stream").is_false();
        request.reply_limit =
            root.get("options").get("num_predict").number().filter(|limit| *limit > 0);
        request.may_be_cut_silently = true;
        request.window = root.get("options").get("num_ctx").number().filter(|size| *size > 0);
        request.excludes_tools = !root.get("format").is_blank();
        Ok(request)
    }

    fn tool_definition(&self, wording: &Wording, _: &Request<'_>) -> String {
        let named = Object::default()
            .with_text("name", wording.name)
            .with_text("description", wording.description);
        let function = named.with("parameters", wording.schema);
        Object::default().with_text("type", "function").with("function", function.json()).json()
    }

    fn text_part(&self, text: &str) -> String {
        json::quote(text)
    }

    fn user_message(&self, text: &str) -> String {
        super::plain_message("user", text)
    }

    fn model_message(&self, text: &str) -> String {
        super::plain_message("assistant", text)
    }

    fn our_call(&self, call: &Part) -> String {
        let function =
            Object::default().with_text("name", &call.name).with("arguments", &call.text);
        with_id(Object::default(), "id", &call.call_id).with("function", function.json()).json()
    }

    fn tool_result(&self, result: &ToolResult) -> String {
        let message =
            Object::default().with_text("role", "tool").with_text("tool_name", result.tool_name());
        with_id(message, "tool_call_id", &result.call_id).with_text("content", &result.text).json()
    }

    fn reply_elements(&self, message: Object, parts: &[(Kind, String)]) -> Vec<String> {
        let raws = |kinds: &'static [Kind]| {
            parts.iter().filter(move |(kind, _)| kinds.contains(kind)).map(|(_, raw)| raw.as_str())
        };
        let message = message.with("content", json::concatenated(raws(&[Kind::Text])));
        vec![with_calls(message, raws(&[Kind::Call, Kind::OurCall]).collect()).json()]
    }

    fn result_elements(&self, results: Vec<String>) -> Vec<String> {
        results
    }

    fn carry_over(&self, request: Json<'_>, spent: &Spent, edits: &mut Edits) {
        reduce(
            request.get("options").get("num_predict"),
            spent.output_tokens,
            MIN_OUTPUT_TOKENS,
            edits,
        );
    }

    fn splicer(&self, setup: Setup) -> Box<dyn Splicer> {
        Box::new(chunked::ChunkSplicer::<Self>::new(setup))
    }

    /// Reading and merging go through the splicer, which filters as it goes.
    fn lift_calls(&self, _: Json<'_>, _: &Setup, _: &mut Edits) {}

    fn read_reply(&self, reply: Json<'_>, setup: &Setup) -> Reply {
        chunked::read_whole::<Self>(reply, setup)
    }

    fn merge_replies(&self, earlier: &[Document], last: &Document, setup: &Setup) -> Bytes {
        chunked::merge_whole::<Self>(earlier, last, setup)
    }

    fn add_text(&self, reply: Json<'_>, text: &str, edits: &mut Edits) {
        edits.prepend_text(reply.get("message").get("content"), text);
    }

    /// The client's options stay, since other ones, such as another context size, would load the model anew.
    fn question(
        &self,
        question: &Question,
        phrasing: &Phrasing,
        client_request: Json<'_>,
    ) -> Object {
        let options = phrasing.tempered(Object::of(client_request.get("options")).without("stop"));
        let mut request = carried(client_request)
            .with("stream", "false")
            .with("options", options.with("num_predict", question.max_tokens.to_string()).json());
        // Thinking is on unless it is turned off, and would use up the answer's few tokens.
        if phrasing.asks(Demand::NoThinking) && !client_request.get("think").is_string() {
            request = request.with("think", "false");
        }
        if phrasing.asks(Demand::Schema) {
            request = request.with("format", &question.schema);
        }
        let messages = [
            super::plain_message("system", question.instructions),
            self.user_message(&question.text),
        ];
        request.with("messages", json::array(messages))
    }

    fn error_body(&self, failure: &Failure) -> String {
        Object::default()
            .with_text("error", &failure.message)
            .with_text("code", &failure.code)
            .json()
    }
}

fn entry(message: Json<'_>) -> Entry<'_> {
    let mut entry = chat::entry(message);
    if entry.role == Role::User {
        entry
            .blocks
            .extend(message.get("images").items().map(|image| Block::new(Kind::Opaque, image)));
    }
    entry
}

/// Older servers give a call no id.
fn with_id(object: Object, key: &str, id: &str) -> Object {
    if id.is_empty() { object } else { object.with_text(key, id) }
}

fn with_calls(message: Object, calls: Vec<&str>) -> Object {
    if calls.is_empty() {
        message.without("tool_calls")
    } else {
        message.with("tool_calls", json::array(calls))
    }
}
