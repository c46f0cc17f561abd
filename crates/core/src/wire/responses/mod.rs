//! OpenAI Responses.

pub mod conversation;
mod item;
mod output;
pub mod stored;
mod stream;

use bytes::Bytes;

use super::{
    Api, BadRequest, Block, Dialect, Document, Edits, Entry, Facts, Failure, Framing, Json, Kind,
    Link, Object, Part, Phrasing, Question, Reply, Request, Role, Setup, Spent, Splicer, Tool,
    ToolResult, json,
    question::Demand,
    spent::{MIN_OUTPUT_TOKENS, reduce},
    usage::UsageNames,
    whole::keep_earlier_rounds,
};
use crate::plan::tool::Wording;

const FACTS: Facts = Facts {
    name: "responses",
    framing: Framing::Sse,
    history_key: "input",
    parts_key: "content",
    needs_call_ids: true,
    replies_come_back_in_pieces: false,
    replies_are_items: true,
    reasoning_needs_its_calls: true,
    reasoning_is_bound_to_context: false,
};

const USAGE: UsageNames = UsageNames {
    input: "input_tokens",
    input_details: "input_tokens_details",
    output: "output_tokens",
    output_details: "output_tokens_details",
};

pub(super) struct Responses;

impl Dialect for Responses {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn reason_to_pass(&self, _: Json<'_>) -> Option<&'static str> {
        None
    }

    fn read_request<'d>(&self, root: Json<'d>) -> Result<Request<'d>, BadRequest> {
        let input = root.get("input");
        if input.is_set()
            && !input.is_string()
            && !(input.is_array() && input.items().all(Json::is_object))
        {
            return Err(BadRequest("`input` must be a string or an array of item objects"));
        }
        let mut request = Request::new(Api::Responses, root, input);
        request.entries.extend(Entry::preamble(root.get("instructions")));
        if input.is_string() {
            request.entries.push(Entry::new(Role::User, input, input));
        }
        read_tools(request.tool_list, &mut request.tools);
        for item in input.items() {
            let kind = item.get("type");
            if kind.is("configuration_update") {
                let [replacing, added] = item.get("tools").pick(["replace", "add"]);
                read_tools(replacing.or(added), &mut request.tools);
                // A client that takes all its tools away wants none called.
                if replacing.first().exists() {
                    request.later_tool_lists.push(replacing);
                }
            }
            if !kind.is("additional_tools") {
                read_item(item, &mut request.entries);
                continue;
            }
            request.entries.push(Entry::new(Role::System, item, item.absent()));
            read_tools(item.get("tools"), &mut request.tools);
            // Ours joins the first list, so that it stays where it is as the history grows.
            if request.tool_list.is_blank() && item.get("tools").is_array() {
                request.tool_list = item.get("tools");
            }
        }
        request.streams = root.get("stream").is_true();
        request.reply_limit = root.get("max_output_tokens").number();
        request.is_stored = !root.get("store").is_false();
        request.excludes_tools =
            root.get("text").get("format").get("type").text().starts_with("json");
        let (previous, conversation) = (root.get("previous_response_id"), root.get("conversation"));
        request.link = match (previous.is_blank(), conversation.is_blank()) {
            (false, _) => Some(Link::PreviousResponse(previous)),
            (_, false) => Some(Link::Conversation(conversation.get("id").or(conversation))),
            _ => None,
        };
        Ok(request)
    }

    fn tool_definition(&self, wording: &Wording, _: &Request<'_>) -> String {
        let tool = Object::default().with_text("type", "function").with_text("name", wording.name);
        // A missing `strict` means true here.
        tool.with_text("description", wording.description)
            .with("parameters", wording.schema)
            .with("strict", "false")
            .json()
    }

    fn text_part(&self, text: &str) -> String {
        super::typed_text("input_text", text)
    }

    fn user_message(&self, text: &str) -> String {
        super::plain_message("user", text)
    }

    fn model_message(&self, text: &str) -> String {
        super::plain_message("assistant", text)
    }

    fn our_call(&self, call: &Part) -> String {
        let item = Object::default()
            .with_text("type", "function_call")
            .with_text("call_id", &call.call_id);
        item.with_text("name", &call.name)
            .with_text("arguments", &call.text)
            .with_all(&call.extra)
            .json()
    }

    fn tool_result(&self, result: &ToolResult) -> String {
        let item = Object::default()
            .with_text("type", "function_call_output")
            .with_text("call_id", &result.call_id);
        item.with_text("output", &result.text).json()
    }

    fn reply_elements(&self, _: Object, parts: &[(Kind, String)]) -> Vec<String> {
        parts.iter().map(|(_, raw)| raw.clone()).collect()
    }

    fn result_elements(&self, results: Vec<String>) -> Vec<String> {
        results
    }

    fn carry_over(&self, request: Json<'_>, spent: &Spent, edits: &mut Edits) {
        reduce(request.get("max_output_tokens"), spent.output_tokens, MIN_OUTPUT_TOKENS, edits);
        reduce(request.get("max_tool_calls"), spent.hosted_calls, 0, edits);
    }

    fn splicer(&self, setup: Setup) -> Box<dyn Splicer> {
        Box::new(stream::ResponsesSplicer::new(setup))
    }

    fn lift_calls(&self, reply: Json<'_>, setup: &Setup, edits: &mut Edits) {
        output::lift_from_items(reply.get("output"), setup, edits);
    }

    fn read_reply(&self, reply: Json<'_>, setup: &Setup) -> Reply {
        output::read(reply, reply.get("output").items(), setup)
    }

    /// Keeps the last round's id, which a later request can continue from as it is.
    fn merge_replies(&self, earlier: &[Document], last: &Document, setup: &Setup) -> Bytes {
        let (reply, mut edits) = (last.root(), Edits::default());
        output::restore_echo(reply, setup, &mut edits);
        let is_ours = |item| item::is_ours(item, setup);
        if !earlier.is_empty() || reply.get("output").items().any(is_ours) {
            let outputs = earlier.iter().chain([last]).map(|round| round.root().get("output"));
            edits.replace(reply.get("output"), output::joined(outputs, setup));
            keep_earlier_rounds(earlier, reply, &["output", "usage", "tools"], &USAGE, &mut edits);
        }
        edits.apply(last.bytes())
    }

    /// First, because SDKs take the last message for the answer.
    fn add_text(&self, reply: Json<'_>, text: &str, edits: &mut Edits) {
        let message = output::our_message(&reply.get("id").text(), 0, text).0.json();
        match reply.get("output").first() {
            first if first.exists() => edits.insert_before(first, &message),
            _ => edits.push(reply.get("output"), &message),
        }
    }

    fn question(
        &self,
        question: &Question,
        phrasing: &Phrasing,
        client_request: Json<'_>,
    ) -> Object {
        let mut request = phrasing.head(client_request);
        if phrasing.asks(Demand::Limit) || client_request.get("max_output_tokens").is_set() {
            request = request.with("max_output_tokens", question.max_tokens.to_string());
        }
        if phrasing.asks(Demand::Schema) {
            let format = question.named_schema().with_text("type", "json_schema");
            request = request.with("text", Object::default().with("format", format.json()).json());
        }
        let input = json::array([self.user_message(&question.text)]);
        request
            .with("store", "false")
            .with_text("instructions", question.instructions)
            .with("input", input)
    }

    fn error_body(&self, failure: &Failure) -> String {
        failure.openai_body()
    }
}

fn read_tools<'d>(list: Json<'d>, tools: &mut Vec<Tool<'d>>) {
    for tool in list.items() {
        tools.push(Tool {
            name: tool.get("name").or(tool.get("type")),
            ..Tool::new(tool, tool.get("parameters"))
        });
        // A namespace holds tools of its own. The document's depth limit bounds this.
        read_tools(tool.get("tools"), tools);
    }
}

/// The items of one reply follow each other in the input, and make one entry.
///
/// An item of an unknown type may be the model's or the client's, which only the stored turn can tell. So it is an
/// entry of its own.
fn read_item<'d>(node: Json<'d>, entries: &mut Vec<Entry<'d>>) {
    let [kind, role, item_id, call_id, output] =
        node.pick(["type", "role", "id", "call_id", "output"]);
    let (kind, role) = (kind.text(), Role::named(role));
    let block = match &*kind {
        _ if role == Role::Assistant => {
            Block { text: item::text_of(node), ..Block::new(Kind::Text, node) }
        }
        _ if role != Role::Other => {
            return entries.push(Entry::new(role, node, node.get("content")));
        }
        "function_call_output" | "custom_tool_call_output" if output.is_set() => {
            return entries.push(Entry { call_id, ..Entry::new(Role::Result, node, output) });
        }
        "item_reference" | "" => Block::new(Kind::Reference, node),
        _ if !kind.ends_with("_call") && answers_a_call(node, entries) => {
            return entries.push(opaque_entry(Role::Result, node));
        }
        _ if item::is_call(node) => Block {
            text: item::arguments_of(node),
            call_id: item::call_id_of(node),
            name: item::name_of(node),
            ..Block::new(Kind::Call, node)
        },
        kind if kind == "reasoning" || kind.ends_with("_call") => Block::new(Kind::Opaque, node),
        _ => return entries.push(opaque_entry(Role::Other, node)),
    };
    if entries.last().is_none_or(|entry| entry.role != Role::Assistant) {
        entries.push(Entry::new(Role::Assistant, node, node.absent()));
    }
    if let Some(reply) = entries.last_mut() {
        reply.last_element = node;
        reply.blocks.push(Block { item_id, ..block });
    }
}

/// Whether an item that is no function's output answers a call: by the end of its type, or by its id.
fn answers_a_call(node: Json<'_>, entries: &[Entry<'_>]) -> bool {
    /// Calls and answers that may lie between a call and its own answer.
    const NEARBY: usize = 64;
    let id = item::call_id_of(node);
    if !id.is_set() {
        return false;
    }
    let reply = entries.iter().rev().take(NEARBY).find(|entry| entry.role == Role::Assistant);
    let is_called = |reply: &Entry<'_>| {
        reply.calls().rev().take(NEARBY).any(|call| call.call_id.bytes() == id.bytes())
    };
    item::is_answer(node) || reply.is_some_and(is_called)
}

/// An entry that is carried whole, and that takes no text of ours.
fn opaque_entry(role: Role, node: Json<'_>) -> Entry<'_> {
    let block = Block {
        item_id: node.get("id"),
        text: node.get("encrypted_content"),
        ..Block::new(Kind::Opaque, node)
    };
    Entry {
        call_id: item::call_id_of(node),
        blocks: vec![block],
        ..Entry::new(role, node, node.absent())
    }
}
