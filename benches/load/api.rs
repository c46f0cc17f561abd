//! How each API spells a request and a whole reply.
//!
//! The mock is not used for this, since it parses and keeps every request.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{
    reply::Reply,
    script::{Call, Cue},
    upstream::MODEL,
};

const CREATED_AT: u64 = 1_767_225_600;
const OUTPUT_TOKENS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Chat,
    Responses,
    Messages,
    Gemini,
    Ollama,
}

impl Api {
    /// Goes by the end of the path, as proxies differ in what they put before it.
    pub fn called_at(path: &str) -> Self {
        match path.rsplit(['/', ':']).next() {
            Some("responses") => Self::Responses,
            Some("messages") => Self::Messages,
            Some("generateContent") => Self::Gemini,
            Some("chat") => Self::Ollama,
            _ => Self::Chat,
        }
    }

    /// `base_url` is written as for OpenAI's SDK.
    pub fn endpoint(self, base_url: &str) -> String {
        let base = base_url.trim_end_matches('/');
        let root = base.trim_end_matches("/v1");
        match self {
            Self::Chat => format!("{base}/chat/completions"),
            Self::Responses => format!("{base}/responses"),
            Self::Messages => format!("{base}/messages"),
            Self::Gemini => format!("{root}/v1beta/models/{MODEL}:generateContent"),
            Self::Ollama => format!("{root}/api/chat"),
        }
    }

    pub fn has_call_ids(self) -> bool {
        !matches!(self, Self::Gemini | Self::Ollama)
    }

    /// How a reply that calls a tool says that it is over.
    pub fn finish(self) -> &'static str {
        match self {
            Self::Chat => "tool_calls",
            Self::Responses => "completed",
            Self::Messages => "tool_use",
            Self::Gemini => "STOP",
            Self::Ollama => "stop",
        }
    }

    /// The `tools` of a request, from each one's name, description and schema.
    pub fn tools(self, tools: impl Iterator<Item = (String, String, Value)>) -> Value {
        let declare = |(name, description, schema)| {
            let key = if self == Self::Messages { "input_schema" } else { "parameters" };
            let mut tool = json!({"name": name, "description": description, key: schema});
            match self {
                Self::Chat | Self::Ollama => tool = json!({"type": "function", "function": tool}),
                Self::Responses => tool["type"] = "function".into(),
                Self::Messages | Self::Gemini => {}
            }
            tool
        };
        let tools: Value = tools.map(declare).collect();
        if self == Self::Gemini { json!([{"functionDeclarations": tools}]) } else { tools }
    }

    /// A request from its first byte to where the text of the task goes.
    pub fn opening(self, system: &str) -> String {
        match self {
            Self::Chat | Self::Ollama => format!(
                r#"{{"messages":[{{"role":"system","content":"{system}"}},{{"role":"user","content":""#
            ),
            Self::Responses => {
                format!(r#"{{"instructions":"{system}","input":[{{"role":"user","content":""#)
            }
            Self::Messages => format!(
                r#"{{"max_tokens":1024,"system":"{system}","messages":[{{"role":"user","content":[{{"type":"text","text":""#
            ),
            Self::Gemini => format!(
                r#"{{"systemInstruction":{{"parts":[{{"text":"{system}"}}]}},"contents":[{{"role":"user","parts":[{{"text":""#
            ),
        }
    }

    /// Ends the message whose text is open at `turn`: the task at turn 0, and then a result.
    fn message_end(self, turn: u64) -> &'static str {
        match self {
            Self::Chat | Self::Responses | Self::Ollama => r#""}"#,
            Self::Gemini if turn > 0 => r#""}}}]}"#,
            Self::Messages | Self::Gemini => r#""}]}"#,
        }
    }

    /// What follows the text of the last message, up to the tools. Only Chat is ever streamed.
    pub fn closing(self, turn: u64, streams: bool) -> String {
        let end = self.message_end(turn);
        match self {
            Self::Chat if streams => format!(
                r#"{end}],"model":"{MODEL}","stream":true,"stream_options":{{"include_usage":true}}"#
            ),
            Self::Chat => format!(r#"{end}],"model":"{MODEL}""#),
            Self::Responses => format!(r#"{end}],"model":"{MODEL}","store":false"#),
            // The cache's breakpoint moves to whichever message is last.
            Self::Messages => {
                format!(r#"","cache_control":{{"type":"ephemeral"}}}}]}}],"model":"{MODEL}""#)
            }
            Self::Gemini => format!("{end}]"),
            Self::Ollama => format!(r#"{end}],"model":"{MODEL}","stream":false"#),
        }
    }

    /// Ends the last message, adds the reply to `cue`, and stops where the text of its result goes.
    pub fn exchange(self, cue: &Cue) -> String {
        let call = cue.real_call();
        let Call { id, name, .. } = &call;
        let result = match self {
            Self::Chat => format!(r#"{{"role":"tool","tool_call_id":"{id}","content":""#),
            Self::Responses => {
                format!(r#"{{"type":"function_call_output","call_id":"{id}","output":""#)
            }
            Self::Messages => format!(
                r#"{{"role":"user","content":[{{"type":"tool_result","tool_use_id":"{id}","content":""#
            ),
            Self::Gemini => format!(
                r#"{{"role":"user","parts":[{{"functionResponse":{{"name":"{name}","response":{{"output":""#
            ),
            Self::Ollama => format!(r#"{{"role":"tool","tool_name":"{name}","content":""#),
        };
        let said = self.said(cue, &cue.text(), &[call]).to_string();
        // On Responses a reply is a list of items, each of which joins the history.
        let said = if self == Self::Responses { &said[1..said.len() - 1] } else { &said };
        format!("{},{said},{result}", self.message_end(cue.turn))
    }

    /// The model's message, which is the same in a reply and in a history.
    fn said(self, cue: &Cue, text: &str, calls: &[Call]) -> Value {
        let calls = calls.iter().map(|call| self.call(call));
        let after = |first: Value| [first].into_iter().chain(calls.clone()).collect::<Value>();
        match self {
            Self::Chat | Self::Ollama => {
                json!({"role": "assistant", "content": text, "tool_calls": calls.collect::<Value>()})
            }
            Self::Responses => after(json!({
                "id": format!("msg_{:016x}", cue.seed()), "type": "message", "status": "completed",
                "role": "assistant", "content": [{"type": "output_text", "text": text, "annotations": []}],
            })),
            Self::Messages => {
                json!({"role": "assistant", "content": after(json!({"type": "text", "text": text}))})
            }
            Self::Gemini => json!({"role": "model", "parts": after(json!({"text": text}))}),
        }
    }

    fn call(self, Call { id, name, arguments }: &Call) -> Value {
        let object = || serde_json::from_str::<Value>(arguments).unwrap_or_default();
        match self {
            Self::Chat => {
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
            }
            Self::Responses => json!({
                "id": id.replace("call_", "fc_"), "type": "function_call", "status": "completed",
                "call_id": id, "name": name, "arguments": arguments,
            }),
            Self::Messages => {
                json!({"type": "tool_use", "id": id, "name": name, "input": object()})
            }
            Self::Gemini => json!({"functionCall": {"name": name, "args": object()}}),
            Self::Ollama => json!({"function": {"name": name, "arguments": object()}}),
        }
    }

    /// The request's size goes back as its prompt tokens, for the agent to check.
    pub fn usage(self, request_bytes: usize) -> Value {
        let [input, output, total] = self.usage_keys();
        let mut usage = json!({input: request_bytes, output: OUTPUT_TOKENS});
        if !total.is_empty() {
            usage[total] = (request_bytes + OUTPUT_TOKENS).into();
        }
        usage
    }

    fn usage_keys(self) -> [&'static str; 3] {
        match self {
            Self::Chat => ["prompt_tokens", "completion_tokens", "total_tokens"],
            Self::Responses => ["input_tokens", "output_tokens", "total_tokens"],
            Self::Messages => ["input_tokens", "output_tokens", ""],
            Self::Gemini => ["promptTokenCount", "candidatesTokenCount", "totalTokenCount"],
            Self::Ollama => ["prompt_eval_count", "eval_count", ""],
        }
    }

    pub fn reply(self, cue: &Cue, text: &str, calls: &[Call], request_bytes: usize) -> Value {
        let (said, finish) = (self.said(cue, text, calls), self.finish());
        let (id, mut usage) = (format!("{:016x}", cue.seed()), self.usage(request_bytes));
        match self {
            Self::Chat => json!({
                "id": format!("chatcmpl-{id}"), "object": "chat.completion", "created": CREATED_AT,
                "model": MODEL, "choices": [{"index": 0, "message": said, "finish_reason": finish}],
                "usage": usage,
            }),
            Self::Responses => json!({
                "id": format!("resp_{id}"), "object": "response", "created_at": CREATED_AT,
                "model": MODEL, "status": finish, "store": false, "output": said, "usage": usage,
            }),
            Self::Messages => json!({
                "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": MODEL,
                "content": said["content"], "stop_reason": finish, "usage": usage,
            }),
            Self::Gemini => json!({
                "candidates": [{"content": said, "finishReason": finish, "index": 0}],
                "usageMetadata": usage, "modelVersion": MODEL, "responseId": id,
            }),
            Self::Ollama => json!({
                "model": MODEL, "created_at": "2026-01-01T00:00:00Z", "message": said, "done": true,
                "done_reason": finish, "prompt_eval_count": usage["prompt_eval_count"].take(),
                "eval_count": OUTPUT_TOKENS,
            }),
        }
    }

    /// Reads a whole reply into `reply`, as a client would.
    pub fn read(self, json: &str, reply: &mut Reply) -> Result<()> {
        if self == Self::Chat {
            return reply.read(json);
        }
        let whole: Value =
            serde_json::from_str(json).with_context(|| format!("not JSON: {json:.300}"))?;
        let candidate = &whole["candidates"][0];
        let (parts, finish, usage) = match self {
            Self::Responses => (&whole["output"], &whole["status"], &whole["usage"]),
            Self::Messages => (&whole["content"], &whole["stop_reason"], &whole["usage"]),
            Self::Gemini => (
                &candidate["content"]["parts"],
                &candidate["finishReason"],
                &whole["usageMetadata"],
            ),
            _ => (&whole["message"]["tool_calls"], &whole["done_reason"], &whole),
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        reply.prompt_tokens = usage[self.usage_keys()[0]].as_u64().unwrap_or_default() as usize;
        reply.finishes.push(text(finish));
        reply.text = text(&whole["message"]["content"]);
        for part in parts.as_array().with_context(|| format!("no content: {json:.300}"))? {
            let (call, id, arguments) = match self {
                Self::Responses => (part, "call_id", "arguments"),
                Self::Messages => (part, "id", "input"),
                Self::Gemini => (&part["functionCall"], "id", "args"),
                _ => (&part["function"], "id", "arguments"),
            };
            if call["name"].is_null() {
                reply.text += &(text(&part["text"]) + &text(&part["content"][0]["text"]));
                continue;
            }
            let arguments = &call[arguments];
            let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), Into::into);
            reply.calls.push(Call { id: text(&call[id]), name: text(&call["name"]), arguments });
        }
        Ok(())
    }
}
