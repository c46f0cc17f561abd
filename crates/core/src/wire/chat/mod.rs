//! OpenAI Chat Completions, and the many servers that imitate it.

mod calls;
mod message;
mod stream;
mod whole;

use bytes::Bytes;

use super::{
    Api, BadRequest, Block, Dialect, Document, Edits, Entry, Facts, Failure, Finish, Framing, Json,
    Kind, Object, Part, Phrasing, Question, Reply, Request, Role, Setup, Spent, Splicer, Tool,
    ToolResult, json,
    question::Demand,
    spent::{MIN_OUTPUT_TOKENS, reduce},
    usage::UsageNames,
};
use crate::plan::tool::Wording;

const FACTS: Facts = Facts {
    name: "chat",
    framing: Framing::Sse,
    history_key: "messages",
    parts_key: "content",
    needs_call_ids: true,
    replies_come_back_in_pieces: false,
    replies_are_items: false,
    reasoning_needs_its_calls: false,
    reasoning_is_bound_to_context: false,
};

const USAGE: UsageNames = UsageNames {
    input: "prompt_tokens",
    input_details: "prompt_tokens_details",
    output: "completion_tokens",
    output_details: "completion_tokens_details",
};

pub(super) struct Chat;

impl Dialect for Chat {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn reason_to_pass(&self, _: Json<'_>) -> Option<&'static str> {
        None
    }

    fn read_request<'d>(&self, root: Json<'d>) -> Result<Request<'d>, BadRequest> {
        let mut request = Request::of_messages(Api::Chat, root)?;
        request.entries.extend(request.history.items().map(entry));
        request.tools =
            (request.tool_list.items().map(payload).chain(root.get("functions").items()))
                .map(|function| Tool::new(function, function.get("parameters")))
                .collect();
        request.streams = root.get("stream").is_true();
        request.reply_limit = root.get("max_completion_tokens").or(root.get("max_tokens")).number();
        request.may_be_cut_silently = true;
        request.wants_usage = root.get("stream_options").get("include_usage").is_true();
        request.choices = root.get("n").number().map_or(1, |n| n.clamp(1, 128) as usize);
        // Azure ignores `data_sources` in a request that has tools, and reports no error.
        let searches = !root.get("data_sources").or(root.get("dataSources")).is_blank();
        request.excludes_tools = request.choices > 1
            || (searches && request.tools.is_empty())
            || !root.get("functions").is_blank()
            || root.get("response_format").get("type").text().starts_with("json");
        Ok(request)
    }

    fn tool_definition(&self, wording: &Wording, request: &Request<'_>) -> String {
        let function = Object::default()
            .with_text("name", wording.name)
            .with_text("description", wording.description);
        let all_strict = !request.tool_list.is_blank()
            && request.tool_list.items().all(|tool| tool.get("function").get("strict").is_true());
        let function = match all_strict {
            true => function.with("parameters", wording.strict_schema).with("strict", "true"),
            false => function.with("parameters", wording.schema),
        };
        Object::default().with_text("type", "function").with("function", function.json()).json()
    }

    fn text_part(&self, text: &str) -> String {
        super::typed_text("text", text)
    }

    fn user_message(&self, text: &str) -> String {
        super::plain_message("user", text)
    }

    fn model_message(&self, text: &str) -> String {
        super::plain_message("assistant", text)
    }

    fn our_call(&self, call: &Part) -> String {
        calls::render(call).json()
    }

    fn tool_result(&self, result: &ToolResult) -> String {
        let message =
            Object::default().with_text("role", "tool").with_text("tool_call_id", &result.call_id);
        message.with_text("content", &result.text).json()
    }

    fn reply_elements(&self, message: Object, parts: &[(Kind, String)]) -> Vec<String> {
        let (calls, content): (Vec<_>, Vec<_>) =
            parts.iter().partition(|(kind, _)| matches!(kind, Kind::Call | Kind::OurCall));
        let content = match content[..] {
            // Some servers want "" and others null, so the client's choice stands.
            [] => message
                .get("content")
                .filter(|content| *content == "\"\"")
                .unwrap_or("null")
                .to_owned(),
            [(_, text)] if text.starts_with('"') => text.clone(),
            _ => json::array(content.iter().map(|(_, raw)| super::text_as_part(raw))),
        };
        let message = message.with("content", content);
        let message = match calls.is_empty() {
            true => message.without("tool_calls"),
            false => message.with("tool_calls", json::array(calls.iter().map(|(_, raw)| raw))),
        };
        vec![message.json()]
    }

    fn result_elements(&self, results: Vec<String>) -> Vec<String> {
        results
    }

    fn carry_over(&self, request: Json<'_>, spent: &Spent, edits: &mut Edits) {
        for limit in request.pick(["max_tokens", "max_completion_tokens"]) {
            reduce(limit, spent.output_tokens, MIN_OUTPUT_TOKENS, edits);
        }
    }

    fn splicer(&self, setup: Setup) -> Box<dyn Splicer> {
        Box::new(stream::ChatSplicer::new(setup))
    }

    fn lift_calls(&self, reply: Json<'_>, setup: &Setup, edits: &mut Edits) {
        whole::lift_calls(reply, setup, edits);
    }

    fn read_reply(&self, reply: Json<'_>, setup: &Setup) -> Reply {
        whole::read(reply, setup)
    }

    fn merge_replies(&self, earlier: &[Document], last: &Document, setup: &Setup) -> Bytes {
        whole::merge(earlier, last, setup)
    }

    fn add_text(&self, reply: Json<'_>, text: &str, edits: &mut Edits) {
        let message = whole::message_of(reply);
        match message.get("content") {
            content if content.is_string() => edits.prepend_text(content, text),
            content if content.is_array() => edits.push(content, &self.text_part(text)),
            _ => edits.set(message, "content", &json::quote(text)),
        }
    }

    fn question(
        &self,
        question: &Question,
        phrasing: &Phrasing,
        client_request: Json<'_>,
    ) -> Object {
        let system = Object::default()
            .with_text("role", "system")
            .with_text("content", question.instructions);
        // OpenAI's reasoning models refuse the older name, and many servers know no other.
        let uses_newer_name =
            !phrasing.asks(Demand::Limit) || client_request.get("max_completion_tokens").is_set();
        let limit = if uses_newer_name { "max_completion_tokens" } else { "max_tokens" };
        let mut request =
            phrasing.head(client_request).with(limit, question.max_tokens.to_string());
        if phrasing.asks(Demand::Schema) {
            let format = Object::default().with_text("type", "json_schema");
            request = request.with(
                "response_format",
                format.with("json_schema", question.named_schema().json()).json(),
            );
        }
        request.with("messages", json::array([system.json(), self.user_message(&question.text)]))
    }

    fn error_body(&self, failure: &Failure) -> String {
        failure.openai_body()
    }
}

pub(super) fn entry(message: Json<'_>) -> Entry<'_> {
    let [role, content, call_id, calls] =
        message.pick(["role", "content", "tool_call_id", "tool_calls"]);
    let mut entry = Entry::new(Role::named(role), message, content);
    match entry.role {
        Role::Result => entry.call_id = call_id,
        Role::Assistant => {
            entry.blocks.reserve_exact(calls.items().count());
            entry.blocks.extend(calls.items().map(call));
        }
        _ => {}
    }
    entry
}

pub(super) fn call(call: Json<'_>) -> Block<'_> {
    let [name, arguments, input] = payload(call).pick(["name", "arguments", "input"]);
    Block {
        text: arguments.or(input),
        call_id: call.get("id"),
        name,
        ..Block::new(Kind::Call, call)
    }
}

/// The `function` of a tool or a call, or its `custom` twin.
fn payload(tool: Json<'_>) -> Json<'_> {
    let [function, custom] = tool.pick(["function", "custom"]);
    function.or(custom)
}

fn finish_of(reason: Json<'_>) -> Finish {
    match &*reason.text() {
        "length" => Finish::OutOfTokens,
        "content_filter" => Finish::Interrupted,
        _ => Finish::Chosen,
    }
}
