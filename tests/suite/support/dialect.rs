//! How a client writes a request in each API.

use super::{Api, Value, elements, json};

pub trait Dialect {
    /// The route of a turn that is not streamed.
    fn path(self) -> &'static str;
    fn path_for(self, model: &str, streams: bool) -> String;
    /// The request's field that holds the conversation.
    fn history_key(self) -> &'static str;
    fn tool(self, name: &str) -> Value;
    fn tool_with(self, name: &str, description: &str, schema: Value) -> Value;
    fn user(self, text: &str) -> Value;
    fn assistant(self, text: &str) -> Value;
    /// The history elements that answer calls, given as ids and results. Where calls have no id, the name stands for it.
    fn results(self, results: &[(&str, &str)]) -> Vec<Value>;
    /// The history elements that a client keeps of a whole reply.
    fn replay(self, reply: &Value) -> Vec<Value>;
    fn request(self, system: &str, history: &[Value]) -> Value;
}

impl Dialect for Api {
    fn path(self) -> &'static str {
        match self {
            Api::Chat => "/v1/chat/completions",
            Api::Responses => "/v1/responses",
            Api::Messages => "/v1/messages",
            Api::Gemini => "/v1beta/models/scripted:generateContent",
            Api::Ollama => "/api/chat",
        }
    }

    fn path_for(self, model: &str, streams: bool) -> String {
        match self {
            Api::Gemini if streams => {
                format!("/v1beta/models/{model}:streamGenerateContent?alt=sse")
            }
            _ => self.path().replace("scripted", model),
        }
    }

    fn history_key(self) -> &'static str {
        match self {
            Api::Responses => "input",
            Api::Gemini => "contents",
            _ => "messages",
        }
    }

    fn tool(self, name: &str) -> Value {
        self.tool_with(
            name,
            "",
            json!({"type": "object", "properties": {"command": {"type": "string"}}}),
        )
    }

    fn tool_with(self, name: &str, description: &str, schema: Value) -> Value {
        let mut function = json!({"name": name});
        if !description.is_empty() {
            function["description"] = description.into();
        }
        function[if self == Api::Messages { "input_schema" } else { "parameters" }] = schema;
        match self {
            Api::Chat | Api::Ollama => json!({"type": "function", "function": function}),
            Api::Responses => {
                (function["type"], function["strict"]) = ("function".into(), false.into());
                function
            }
            Api::Messages | Api::Gemini => function,
        }
    }

    fn user(self, text: &str) -> Value {
        match self {
            Api::Messages => json!({"role": "user", "content": [{"type": "text", "text": text}]}),
            Api::Gemini => json!({"role": "user", "parts": [{"text": text}]}),
            _ => json!({"role": "user", "content": text}),
        }
    }

    fn assistant(self, text: &str) -> Value {
        match self {
            Api::Gemini => json!({"role": "model", "parts": [{"text": text}]}),
            _ => json!({"role": "assistant", "content": text}),
        }
    }

    fn results(self, results: &[(&str, &str)]) -> Vec<Value> {
        let results = results.iter().map(|(id, text)| match self {
            Api::Chat => json!({"role": "tool", "tool_call_id": id, "content": text}),
            Api::Responses => {
                json!({"type": "function_call_output", "call_id": id, "output": text})
            }
            Api::Messages => json!({"type": "tool_result", "tool_use_id": id, "content": text}),
            Api::Gemini => json!({"functionResponse": {"name": id, "response": {"output": text}}}),
            Api::Ollama => json!({"role": "tool", "tool_name": id, "content": text}),
        });
        match self {
            Api::Messages if results.len() > 0 => {
                vec![json!({"role": "user", "content": Vec::from_iter(results)})]
            }
            Api::Gemini if results.len() > 0 => {
                vec![json!({"role": "user", "parts": Vec::from_iter(results)})]
            }
            _ => results.collect(),
        }
    }

    fn replay(self, reply: &Value) -> Vec<Value> {
        match self {
            // Like most chat clients, this drops reasoning, signatures and whatever else it does not know.
            Api::Chat => {
                let message = &reply["choices"][0]["message"];
                let mut kept = json!({"role": "assistant", "content": message["content"]});
                let call = |call: &Value| json!({"id": call["id"], "type": "function", "function": call["function"]});
                if !elements(&message["tool_calls"]).is_empty() {
                    kept["tool_calls"] =
                        elements(&message["tool_calls"]).iter().map(call).collect();
                }
                vec![kept]
            }
            Api::Responses => elements(&reply["output"]).to_vec(),
            Api::Messages => vec![json!({"role": "assistant", "content": reply["content"]})],
            // Like Google's SDKs, this keeps each piece of a stream as a content of its own.
            Api::Gemini => {
                let parts = elements(&reply["candidates"][0]["content"]["parts"]);
                parts.iter().map(|part| json!({"role": "model", "parts": [part]})).collect()
            }
            // Like Ollama's SDK, this drops the ids of calls.
            Api::Ollama => {
                let mut kept = reply["message"].clone();
                for call in
                    kept.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten()
                {
                    *call = json!({"function": {"name": call["function"]["name"], "arguments": call["function"]["arguments"]}});
                }
                vec![kept]
            }
        }
    }

    fn request(self, system: &str, history: &[Value]) -> Value {
        match self {
            Api::Gemini => {
                json!({"systemInstruction": {"parts": [{"text": system}]}, "contents": history})
            }
            Api::Chat | Api::Ollama => {
                let messages = [&[json!({"role": "system", "content": system})], history].concat();
                json!({"model": "scripted", "messages": messages})
            }
            Api::Responses => {
                json!({"model": "scripted", "instructions": system, "input": history})
            }
            Api::Messages => {
                json!({"model": "scripted", "max_tokens": 4096, "system": system, "messages": history})
            }
        }
    }
}
