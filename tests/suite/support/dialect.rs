//! How a client writes a request in each API.

use super::{Api, Value, elements, json};

pub trait Dialect {
    /// The route of a turn.
    fn path(self) -> &'static str;
    /// The request's field that holds the conversation.
    fn history_key(self) -> &'static str;
    fn tool(self, name: &str) -> Value;
    fn user(self, text: &str) -> Value;
    fn assistant(self, text: &str) -> Value;
    /// The history elements that answer calls, given as ids and results.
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
        }
    }

    fn history_key(self) -> &'static str {
        if self == Api::Responses { "input" } else { "messages" }
    }

    fn tool(self, name: &str) -> Value {
        let schema = json!({"type": "object", "properties": {"command": {"type": "string"}}});
        match self {
            Api::Chat => json!({"type": "function", "function": {"name": name, "parameters": schema}}),
            Api::Responses => {
                json!({"type": "function", "name": name, "parameters": schema, "strict": false})
            }
            Api::Messages => json!({"name": name, "input_schema": schema}),
        }
    }

    fn user(self, text: &str) -> Value {
        match self {
            Api::Messages => json!({"role": "user", "content": [{"type": "text", "text": text}]}),
            _ => json!({"role": "user", "content": text}),
        }
    }

    fn assistant(self, text: &str) -> Value {
        json!({"role": "assistant", "content": text})
    }

    fn results(self, results: &[(&str, &str)]) -> Vec<Value> {
        let results = results.iter().map(|(id, text)| match self {
            Api::Chat => json!({"role": "tool", "tool_call_id": id, "content": text}),
            Api::Responses => json!({"type": "function_call_output", "call_id": id, "output": text}),
            Api::Messages => json!({"type": "tool_result", "tool_use_id": id, "content": text}),
        });
        match self {
            Api::Messages if results.len() > 0 => {
                vec![json!({"role": "user", "content": Vec::from_iter(results)})]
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
                    kept["tool_calls"] = elements(&message["tool_calls"]).iter().map(call).collect();
                }
                vec![kept]
            }
            Api::Responses => elements(&reply["output"]).to_vec(),
            Api::Messages => vec![json!({"role": "assistant", "content": reply["content"]})],
        }
    }

    fn request(self, system: &str, history: &[Value]) -> Value {
        match self {
            Api::Chat => {
                let messages = [&[json!({"role": "system", "content": system})], history].concat();
                json!({"model": "scripted", "messages": messages})
            }
            Api::Responses => json!({"model": "scripted", "instructions": system, "input": history}),
            Api::Messages => {
                json!({"model": "scripted", "max_tokens": 4096, "system": system, "messages": history})
            }
        }
    }
}
