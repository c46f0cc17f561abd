//! Gemini's `generateContent`, at Google's own host and on Vertex.

mod chunks;
mod citations;
mod part;
mod request;
mod sources;

use bytes::Bytes;

use self::part::member;
pub(super) use self::part::{
    SIGNATURE, has_respelled, is_signed, no_signature, no_signature_on_chat, reports_error,
    signature, type_of,
};
use super::{
    BadRequest, Dialect, Document, Edits, Facts, Failure, Framing, Json, Kind, Object, Part,
    Phrasing, Question, Reply, Request, Setup, Spent, Splicer, ToolResult, chunked, json,
    question::{Demand, carried},
    spent::{MIN_OUTPUT_TOKENS, reduce},
};
use crate::plan::tool::Wording;

/// A reply that stopped short has it, and so does the same request when it is sent again for the rest.
const CONTINUATION_TOKEN: &str = "continuationToken";

const FACTS: Facts = Facts {
    name: "gemini",
    framing: Framing::Sse,
    history_key: "contents",
    parts_key: "parts",
    needs_call_ids: false,
    replies_come_back_in_pieces: true,
    replies_are_items: false,
    reasoning_needs_its_calls: false,
    reasoning_is_bound_to_context: false,
};

#[derive(Default)]
pub(super) struct Gemini;

impl Dialect for Gemini {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn reason_to_pass(&self, root: Json<'_>) -> Option<&'static str> {
        request::has_unlisted_contents(root)
            .then_some("it has an object in place of a list of contents or of parts")
    }

    fn read_request<'d>(&self, root: Json<'d>) -> Result<Request<'d>, BadRequest> {
        request::read(root)
    }

    /// Some models refuse a second list of declarations, so ours joins the client's if there is one.
    fn tool_definition(&self, wording: &Wording, request: &Request<'_>) -> String {
        let named = Object::default()
            .with_text("name", wording.name)
            .with_text("description", wording.description);
        let declaration = named.with("parameters", wording.schema).json();
        if request.tools.is_empty() {
            return Object::default()
                .with("functionDeclarations", json::array([declaration]))
                .json();
        }
        declaration
    }

    fn text_part(&self, text: &str) -> String {
        Object::default().with_text("text", text).json()
    }

    fn user_message(&self, text: &str) -> String {
        content("user", [self.text_part(text)])
    }

    fn model_message(&self, text: &str) -> String {
        content("model", [self.text_part(text)])
    }

    fn our_call(&self, call: &Part) -> String {
        let function = naming_our_tool(&call.name, &call.call_id).with("args", &call.text);
        Object::default().with("functionCall", function.json()).with_all(&call.extra).json()
    }

    fn tool_result(&self, result: &ToolResult) -> String {
        let response = Object::default().with_text("output", &result.text);
        let function =
            naming_our_tool(result.tool_name(), &result.call_id).with("response", response.json());
        Object::default().with("functionResponse", function.json()).json()
    }

    fn reply_elements(&self, _: Object, parts: &[(Kind, String)]) -> Vec<String> {
        vec![content("model", parts.iter().map(|(_, raw)| raw))]
    }

    fn result_elements(&self, results: Vec<String>) -> Vec<String> {
        vec![content("user", results)]
    }

    fn carry_over(&self, request: Json<'_>, spent: &Spent, edits: &mut Edits) {
        let limit = member(member(request, "generationConfig"), "maxOutputTokens");
        reduce(limit, spent.output_tokens, MIN_OUTPUT_TOKENS, edits);
        edits.replace(member(request, CONTINUATION_TOKEN), "null");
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
        edits.push(chunks::parts_of(reply), &self.text_part(text));
    }

    fn question(
        &self,
        question: &Question,
        phrasing: &Phrasing,
        client_request: Json<'_>,
    ) -> Object {
        let mut settings = phrasing
            .head(member(client_request, "generationConfig"))
            .with("maxOutputTokens", question.max_tokens.to_string());
        if phrasing.asks(Demand::Schema) {
            settings = settings.with_text("responseMimeType", "application/json");
            settings = settings.with("responseJsonSchema", &question.schema);
        }
        // Thinking would use up the answer's few tokens. A model that cannot do without it refuses this.
        if phrasing.asks(Demand::NoThinking) {
            settings = settings.with("thinkingConfig", r#"{"thinkingBudget":0}"#);
        }
        carried(client_request)
            .with("systemInstruction", self.user_message(question.instructions))
            .with("contents", json::array([self.user_message(&question.text)]))
            .with("generationConfig", settings.json())
    }

    /// An error of Gemini's own stays whole, since clients read their pause and their quota in its details. The SDKs
    /// raise only if `code` is a failing status.
    fn error_body(&self, failure: &Failure) -> String {
        if let Some(Ok(400..600)) = failure.original.get("code").map(str::parse::<u16>) {
            return Object::default().with("error", failure.original.json()).json();
        }
        let status = match failure.status {
            401 => "UNAUTHENTICATED",
            403 => "PERMISSION_DENIED",
            404 => "NOT_FOUND",
            429 => "RESOURCE_EXHAUSTED",
            502 | 503 => "UNAVAILABLE",
            408 | 504 => "DEADLINE_EXCEEDED",
            500.. => "INTERNAL",
            _ => "INVALID_ARGUMENT",
        };
        let detail =
            Object::default().with_text("@type", "type.googleapis.com/google.rpc.ErrorInfo");
        let error = Object::default()
            .with("code", failure.status.to_string())
            .with_text("message", &failure.message)
            .with_text("status", status)
            .with("details", json::array([detail.with_text("reason", &failure.code).json()]));
        let others = failure.original.clone().keeping(|key, _| !matches!(key, "code" | "message"));
        Object::default().with("error", error.with_all(&others).json()).json()
    }
}

fn content<T: AsRef<str>>(role: &str, parts: impl IntoIterator<Item = T>) -> String {
    Object::default().with_text("role", role).with("parts", json::array(parts)).json()
}

/// It has an id only if the model gave one, since a host that gives none may refuse one.
fn naming_our_tool(name: &str, call_id: &str) -> Object {
    let named = Object::default().with_text("name", name);
    if call_id.is_empty() { named } else { named.with_text("id", call_id) }
}
