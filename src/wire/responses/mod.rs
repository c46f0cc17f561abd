//! OpenAI Responses.

mod output;
pub mod stored;
mod stream;

use bytes::Bytes;

use super::{
    Api, BadRequest, Block, Dialect, Document, Edits, Entry, Facts, Failure, Framing, Json, Kind, Link,
    Object, Part, Purpose, Reply, Request, Role, Setup, Splicer, Tool, ToolResult, usage::UsageNames,
};
use crate::plan::tool::{self, Wording};

const FACTS: Facts = Facts {
    name: "responses",
    route_roots: &["responses", "conversations"],
    model_routes: &[
        (&["responses"], Purpose::Turn),
        (&["responses", "input_tokens"], Purpose::Count),
        (&["responses", "compact"], Purpose::Compact),
    ],
    framing: Framing::Sse,
    history_key: "input",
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

    fn read_request<'d>(&self, root: Json<'d>) -> Result<Request<'d>, BadRequest> {
        let input = root.get("input");
        if input.is_set() && !input.is_string() && !(input.is_array() && input.items().all(Json::is_object)) {
            return Err(BadRequest("`input` must be a string or an array of item objects"));
        }
        let mut request = Request::new(Api::Responses, root, input);
        request.entries.extend(Entry::preamble(root.get("instructions")));
        if input.is_string() {
            request.entries.push(Entry::new(Role::User, input, input));
        }
        read_tools(request.tool_list, &mut request.tools);
        for item in input.items() {
            if !item.get("type").is("additional_tools") {
                read_item(item, &mut request.entries);
                continue;
            }
            read_tools(item.get("tools"), &mut request.tools);
            // Ours joins the first list, so that it stays where it is as the history grows.
            if request.tool_list.is_blank() && item.get("tools").is_array() {
                request.tool_list = item.get("tools");
            }
        }
        request.streams = root.get("stream").is_true();
        request.excludes_tools = root.get("text").get("format").get("type").text().starts_with("json");
        let (previous, conversation) = (root.get("previous_response_id"), root.get("conversation"));
        request.link = match (previous.is_blank(), conversation.is_blank()) {
            (false, _) => Some(Link::PreviousResponse(previous)),
            (_, false) => Some(Link::Conversation(conversation.get("id").or(conversation))),
            _ => None,
        };
        Ok(request)
    }

    fn tool_definition(&self, wording: &Wording, _: &Request<'_>) -> String {
        let tool = Object::default().with_text("type", "function").with_text("name", tool::NAME);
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
        super::plain_user_message(text)
    }

    fn our_call(&self, call: &Part) -> String {
        let item = Object::default().with_text("type", "function_call").with_text("call_id", &call.call_id);
        item.with_text("name", &call.name).with_text("arguments", &call.text).with_all(&call.extra).json()
    }

    fn tool_result(&self, result: &ToolResult) -> String {
        let item =
            Object::default().with_text("type", "function_call_output").with_text("call_id", &result.call_id);
        item.with_text("output", &result.text).json()
    }

    fn reply_elements(&self, _: Object, parts: &[(Kind, String)]) -> Vec<String> {
        parts.iter().map(|(_, raw)| raw.clone()).collect()
    }

    fn result_elements(&self, results: Vec<String>) -> Vec<String> {
        results
    }

    fn splicer(&self, setup: Setup) -> Box<dyn Splicer> {
        Box::new(stream::Stream::new(setup))
    }

    fn read_reply(&self, reply: Json<'_>, setup: &Setup) -> Reply {
        output::read(reply, reply.get("output").items(), setup)
    }

    /// Keeps the last round's id, which a later request can continue from as it is.
    fn merge_replies(&self, earlier: &[Document], last: &Document, setup: &Setup) -> Bytes {
        let (reply, mut edits) = (last.root(), Edits::default());
        output::restore_echo(reply, setup, &mut edits);
        let is_ours = |item| output::kind_of(item, setup) == Kind::OurCall;
        if !earlier.is_empty() || reply.get("output").items().any(is_ours) {
            let outputs = earlier.iter().chain([last]).map(|round| round.root().get("output"));
            edits.replace(reply.get("output"), output::joined(outputs, setup));
            let spent = USAGE.total(earlier.iter().map(|round| round.root().get("usage")));
            USAGE.add_earlier(reply.get("usage"), spent, &mut edits);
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

    fn error_body(&self, failure: &Failure) -> String {
        failure.openai_body()
    }
}

fn read_tools<'d>(list: Json<'d>, tools: &mut Vec<Tool<'d>>) {
    for tool in list.items() {
        tools.push(Tool { name: tool.get("name").or(tool.get("type")), schema: tool.get("parameters") });
        // A namespace holds tools of its own. The document's depth limit bounds this.
        read_tools(tool.get("tools"), tools);
    }
}

/// The items of one reply follow each other in the input, and make one entry.
fn read_item<'d>(item: Json<'d>, entries: &mut Vec<Entry<'d>>) {
    let (kind, role) = (item.get("type").text(), Role::named(item.get("role")));
    let block = match &*kind {
        _ if role == Role::Assistant => Block { text: output::text_of(item), ..Block::new(Kind::Text, item) },
        _ if role != Role::Other => return entries.push(Entry::new(role, item, item.get("content"))),
        "function_call_output" | "custom_tool_call_output" if item.get("output").is_set() => {
            let result = Entry::new(Role::Result, item, item.get("output"));
            return entries.push(Entry { call_id: item.get("call_id"), ..result });
        }
        "item_reference" | "" => Block::new(Kind::Reference, item),
        _ if output::is_call(item) => Block {
            text: output::arguments_of(item),
            call_id: item.get("call_id"),
            name: output::name_of(item),
            ..Block::new(Kind::Call, item)
        },
        kind if kind == "reasoning" || kind.ends_with("_call") => Block::new(Kind::Opaque, item),
        _ => {
            let other = Entry::new(Role::Other, item, item.absent());
            let blocks = vec![Block {
                item_id: item.get("id"),
                text: item.get("encrypted_content"),
                ..Block::new(Kind::Opaque, item)
            }];
            return entries.push(Entry { call_id: item.get("call_id"), blocks, ..other });
        }
    };
    if entries.last().is_none_or(|entry| entry.role != Role::Assistant) {
        entries.push(Entry::new(Role::Assistant, item, item.absent()));
    }
    if let Some(reply) = entries.last_mut() {
        reply.last_element = item;
        reply.blocks.push(Block { item_id: item.get("id"), ..block });
    }
}
