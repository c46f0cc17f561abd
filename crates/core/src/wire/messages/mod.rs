//! Anthropic Messages.

mod block;
pub(super) mod clearing;
mod stream;
mod whole;

use bytes::Bytes;

use super::{
    Api, BadRequest, Block, Dialect, Document, Edits, Entry, Facts, Failure, Finish, Framing, Json,
    Kind, Link, Object, Part, Phrasing, Question, Reply, Request, Role, Setup, Spent, Splicer,
    Tool, ToolResult, Usage, json,
    question::{Demand, carried},
    spent::{MIN_OUTPUT_TOKENS, reduce},
    usage::UsageNames,
};
use crate::plan::tool::Wording;

const FACTS: Facts = Facts {
    name: "messages",
    framing: Framing::Sse,
    history_key: "messages",
    parts_key: "content",
    needs_call_ids: true,
    replies_come_back_in_pieces: false,
    replies_are_items: false,
    reasoning_needs_its_calls: false,
    reasoning_is_bound_to_context: true,
};

/// The least budget for thinking that the API takes.
const MIN_THINKING_TOKENS: u64 = 1024;

const USAGE: UsageNames = UsageNames {
    input: "input_tokens",
    input_details: "input_tokens_details",
    output: "output_tokens",
    output_details: "output_tokens_details",
};

pub(super) struct Messages;

impl Dialect for Messages {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn reason_to_pass(&self, _: Json<'_>) -> Option<&'static str> {
        None
    }

    fn read_request<'d>(&self, root: Json<'d>) -> Result<Request<'d>, BadRequest> {
        let mut request = Request::of_messages(Api::Messages, root)?;
        request.entries.extend(Entry::preamble(root.get("system")));
        request.history.items().for_each(|message| read_message(message, &mut request.entries));
        let tools = request.tool_list.items();
        request.tools = tools.map(|tool| Tool::new(tool, tool.get("input_schema"))).collect();
        request.streams = root.get("stream").is_true();
        request.reply_limit = root.get("max_tokens").number();
        request.distrusts_results = true;
        request.thinking_budget = root.get("thinking").get("budget_tokens").number().unwrap_or(0);
        request.excludes_tools =
            root.get("output_config").get("format").or(root.get("output_format")).is_set();
        let thread = root.get("thread");
        request.is_stored = thread.is_object();
        if thread.get("previous_message_id").is_string() {
            request.link = Some(Link::PreviousResponse(thread.get("previous_message_id")));
            request.inherits_tools = true;
        }
        Ok(request)
    }

    fn tool_definition(&self, wording: &Wording, _: &Request<'_>) -> String {
        let tool = Object::default()
            .with_text("name", wording.name)
            .with_text("description", wording.description);
        tool.with("input_schema", wording.schema).json()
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
        let block = Object::default().with_text("type", "tool_use").with_text("id", &call.call_id);
        block.with_text("name", &call.name).with("input", &call.text).with_all(&call.extra).json()
    }

    fn tool_result(&self, result: &ToolResult) -> String {
        let block = Object::default()
            .with_text("type", "tool_result")
            .with_text("tool_use_id", &result.call_id);
        block.with_text("content", &result.text).json()
    }

    fn reply_elements(&self, message: Object, parts: &[(Kind, String)]) -> Vec<String> {
        let content = match parts {
            [(_, text)] if text.starts_with('"') => text.clone(),
            _ => json::array(parts.iter().map(|(_, raw)| super::text_as_part(raw))),
        };
        vec![message.with("content", content).json()]
    }

    fn result_elements(&self, results: Vec<String>) -> Vec<String> {
        vec![
            Object::default()
                .with_text("role", "user")
                .with("content", json::array(results))
                .json(),
        ]
    }

    fn carry_over(&self, request: Json<'_>, spent: &Spent, edits: &mut Edits) {
        // The limit has to exceed the budget for thinking, and changing that budget would cost the cache.
        let budget = request.get("thinking").get("budget_tokens");
        let mut thinking = budget.number().unwrap_or(0);
        // Only a last round can go past twice the limit, and that has lost the cache together with our tool.
        let twice = request.get("max_tokens").number().unwrap_or(u64::MAX).saturating_mul(2);
        let most =
            twice.saturating_sub(spent.output_tokens.saturating_add(1)).max(MIN_THINKING_TOKENS);
        if thinking > most {
            thinking = most;
            edits.replace(budget, thinking.to_string());
        }
        let floor = MIN_OUTPUT_TOKENS.max(thinking.saturating_add(1));
        reduce(request.get("max_tokens"), spent.output_tokens, floor, edits);

        // Each of these tokens is for one request. The SDK's types take `null` for none.
        edits.replace(request.get("resumption").get("token"), "null");
        edits.replace(request.get("fallback_credit_token"), "null");
        if let Some(id) = &spent.container {
            match request.get("container") {
                settings if settings.is_object() => edits.set(settings, "id", &json::quote(id)),
                _ => edits.set(request, "container", &json::quote(id)),
            }
        }
    }

    fn splicer(&self, setup: Setup) -> Box<dyn Splicer> {
        Box::new(stream::MessagesSplicer::new(setup))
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
        edits.push(reply.get("content"), &self.text_part(text));
    }

    fn question(
        &self,
        question: &Question,
        phrasing: &Phrasing,
        client_request: Json<'_>,
    ) -> Object {
        let mut request =
            phrasing.head(client_request).with("max_tokens", question.max_tokens.to_string());
        let mut output = carried(client_request.get("output_config"));
        if phrasing.asks(Demand::Schema) {
            let format =
                Object::default().with_text("type", "json_schema").with("schema", &question.schema);
            output = output.with("format", format.json());
        }
        if !output.is_empty() {
            request = request.with("output_config", output.json());
        }
        let messages = json::array([self.user_message(&question.text)]);
        request.with_text("system", question.instructions).with("messages", messages)
    }

    fn error_body(&self, failure: &Failure) -> String {
        let kind = match failure.status {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            503 | 529 => "overloaded_error",
            504 => "timeout_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let error =
            Object::default().with_text("type", kind).with_text("message", &failure.message);
        Object::default()
            .with_text("type", "error")
            .with("error", error.with_text("code", &failure.code).json())
            .json()
    }
}

/// A user message gives an entry for each tool result, and then one for what follows them.
fn read_message<'d>(message: Json<'d>, entries: &mut Vec<Entry<'d>>) {
    let [role, content] = message.pick(["role", "content"]);
    let mut entry = Entry::new(Role::named(role), message, content);
    let is = |block: &Block<'_>, kind| block.node.get("type").is(kind);
    for block in entry.blocks.iter_mut().filter(|block| is(block, "tool_use")) {
        let [name, text, call_id] = block.node.pick(["name", "input", "id"]);
        *block = Block { text, call_id, name, ..Block::new(Kind::Call, block.node) };
    }
    let last_result = entry.blocks.iter().rposition(|block| is(block, "tool_result"));
    if let Some(last) = last_result.filter(|_| entry.role == Role::User) {
        for result in entry
            .blocks
            .drain(..=last)
            .filter(|block| is(block, "tool_result"))
            .map(|block| block.node)
        {
            let [content, call_id] = result.pick(["content", "tool_use_id"]);
            let answer = Entry::new(Role::Result, result, content);
            entries.push(Entry { last_element: message, call_id, ..answer });
        }
        if entry.blocks.is_empty() {
            return;
        }
    }
    entries.push(entry);
}

/// The counts at the top are those of the `message` iterations alone.
fn usage_apart(usage: Json<'_>) -> Usage {
    let mut total = Usage::default();
    for other in
        usage.get("iterations").items().filter(|it| !it.get("type").is("message")).map(read_usage)
    {
        total.input = total.input.saturating_add(other.input);
        total.cached = total.cached.saturating_add(other.cached);
        total.output = total.output.saturating_add(other.output);
    }
    total
}

/// `input_tokens` leaves out what was read from the cache or written to it.
fn read_usage(usage: Json<'_>) -> Usage {
    let [cached, written] = ["cache_read_input_tokens", "cache_creation_input_tokens"]
        .map(|key| usage.get(key).number().unwrap_or(0));
    let counted = USAGE.read(usage);
    Usage { input: counted.input.saturating_add(cached).saturating_add(written), cached, ..counted }
}

fn fix_stop_reason(reason: Json<'_>, awaits_client: bool, edits: &mut Edits) {
    if reason.is("tool_use") && !awaits_client {
        edits.replace(reason, "\"end_turn\"");
    }
}

fn finish_of(stop_reason: Json<'_>) -> Finish {
    match &*stop_reason.text() {
        "" | "end_turn" | "tool_use" => Finish::Chosen,
        "max_tokens" => Finish::OutOfTokens,
        _ => Finish::Interrupted,
    }
}
