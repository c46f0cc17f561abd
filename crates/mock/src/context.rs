//! One reading of a conversation for all the APIs, so that a test's assertions serve each of them.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::{elements, string};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Message {
    pub role: Role,
    /// Several text parts are joined by a newline.
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<Call>,
    /// The call that a tool result answers.
    pub call_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Also `developer` messages and `instructions`.
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// JSON text, unless the model wrote something else.
    pub arguments: String,
}

pub(super) fn of_chat(request: &Value) -> Vec<Message> {
    let call =
        |call: &Value| Call::new(&call["id"], &call["function"], &call["function"]["arguments"]);
    let message = |message: &Value| Message {
        reasoning: text_of(&message["reasoning_content"]),
        calls: elements(&message["tool_calls"]).iter().map(call).collect(),
        call_id: message["tool_call_id"].as_str().map(str::to_owned),
        ..Message::new(Role::of(message), &message["content"])
    };
    elements(&request["messages"]).iter().map(message).collect()
}

pub(super) fn of_messages(request: &Value) -> Vec<Message> {
    let mut context = system_prompt(&request["system"]);
    for message in elements(&request["messages"]) {
        let blocks = elements(&message["content"]);
        let mut rest = Message::new(Role::of(message), &message["content"]);
        for block in blocks {
            match string(&block["type"]) {
                "tool_result" => {
                    context.push(Message::result(&block["tool_use_id"], &block["content"]))
                }
                "tool_use" => rest.calls.push(Call::new(&block["id"], block, &block["input"])),
                "thinking" => append_line(&mut rest.reasoning, string(&block["thinking"])),
                _ => {}
            }
        }
        if blocks.is_empty() || blocks.iter().any(|block| block["type"] != "tool_result") {
            context.push(rest);
        }
    }
    context
}

/// The model's adjacent items become one assistant message, as they are in the other APIs.
pub(super) fn of_responses(request: &Value, items: &[Arc<Value>]) -> Vec<Message> {
    let mut context = system_prompt(&request["instructions"]);
    for message in items.iter().filter_map(|item| of_item(item)) {
        match context.last_mut() {
            Some(last) if last.role == Role::Assistant && message.role == Role::Assistant => {
                append_line(&mut last.text, &message.text);
                append_line(&mut last.reasoning, &message.reasoning);
                last.calls.extend(message.calls);
            }
            _ => context.push(message),
        }
    }
    context
}

pub(super) fn of_ollama(request: &Value) -> Vec<Message> {
    let mut context = of_chat(request);
    for (message, sent) in context.iter_mut().zip(elements(&request["messages"])) {
        message.reasoning = string(&sent["thinking"]).to_owned();
        message.call_id =
            (message.role == Role::Tool).then(|| string(&sent["tool_name"]).to_owned());
    }
    paired_by_order(context)
}

/// The model's adjacent contents become one message.
pub(super) fn of_gemini(request: &Value) -> Vec<Message> {
    let mut context = system_prompt(&request["systemInstruction"]["parts"]);
    for content in elements(&request["contents"]) {
        let parts = elements(&content["parts"]);
        if content["role"] == "model" {
            let mut reply = context
                .pop_if(|last| last.role == Role::Assistant)
                .unwrap_or(Message::new(Role::Assistant, &Value::Null));
            for part in parts {
                let text =
                    if part["thought"] == true { &mut reply.reasoning } else { &mut reply.text };
                text.push_str(string(&part["text"]));
                reply.calls.extend(
                    part.get("functionCall")
                        .map(|call| Call::new(&call["id"], call, &call["args"])),
                );
            }
            context.push(reply);
            continue;
        }
        for result in parts.iter().filter_map(|part| part.get("functionResponse")) {
            let values =
                result["response"].as_object().into_iter().flat_map(|members| members.values());
            let texts: Vec<_> = values
                .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
                .collect();
            context.push(Message::result(&result["name"], &texts.join("\n").into()));
        }
        if parts.iter().any(|part| part.get("functionResponse").is_none()) {
            context.push(Message::new(Role::User, &content["parts"]));
        }
    }
    paired_by_order(context)
}

/// Where results follow the order of the calls, each pair gets an id of its place. A result comes with its tool's
/// name for an id, and keeps that if the call in its place is of another tool.
fn paired_by_order(mut context: Vec<Message>) -> Vec<Message> {
    let mut waiting = VecDeque::new();
    for (at, message) in context.iter_mut().enumerate() {
        for (position, call) in message.calls.iter_mut().enumerate() {
            call.id = format!("{at}.{position}");
            waiting.push_back(call.clone());
        }
        if let Some(name) = &mut message.call_id
            && let Some(call) =
                waiting.pop_front().filter(|call| call.name == *name || name.is_empty())
        {
            *name = call.id;
        }
    }
    context
}

/// The text of a `content` value, be it a string or parts.
pub(super) fn text_of(content: &Value) -> String {
    let mut text = string(content).to_owned();
    for part in elements(content) {
        append_line(&mut text, string(&part["text"]));
    }
    text
}

fn of_item(item: &Value) -> Option<Message> {
    let silent = Message::new(Role::Assistant, &Value::Null);
    let call = |arguments| vec![Call::new(&item["call_id"], item, arguments)];
    match item["type"].as_str().unwrap_or("message") {
        "message" => Some(Message::new(Role::of(item), &item["content"])),
        "reasoning" => Some(Message { reasoning: text_of(&item["summary"]), ..silent }),
        "function_call" => Some(Message { calls: call(&item["arguments"]), ..silent }),
        "custom_tool_call" => Some(Message { calls: call(&item["input"]), ..silent }),
        "function_call_output" | "custom_tool_call_output" => {
            Some(Message::result(&item["call_id"], &item["output"]))
        }
        _ => None,
    }
}

fn system_prompt(content: &Value) -> Vec<Message> {
    if content.is_null() { Vec::new() } else { vec![Message::new(Role::System, content)] }
}

fn append_line(text: &mut String, line: &str) {
    if !text.is_empty() && !line.is_empty() {
        text.push('\n');
    }
    text.push_str(line);
}

impl Message {
    fn new(role: Role, content: &Value) -> Self {
        Self {
            role,
            text: text_of(content),
            reasoning: String::new(),
            calls: Vec::new(),
            call_id: None,
        }
    }

    fn result(call_id: &Value, content: &Value) -> Self {
        Self { call_id: Some(string(call_id).to_owned()), ..Self::new(Role::Tool, content) }
    }
}

impl Role {
    fn of(message: &Value) -> Self {
        match string(&message["role"]) {
            "system" | "developer" => Self::System,
            "assistant" => Self::Assistant,
            "tool" => Self::Tool,
            _ => Self::User,
        }
    }
}

impl Call {
    fn new(id: &Value, function: &Value, arguments: &Value) -> Self {
        Self {
            id: string(id).to_owned(),
            name: string(&function["name"]).to_owned(),
            arguments: arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned),
        }
    }
}
