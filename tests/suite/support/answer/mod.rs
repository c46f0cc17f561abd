//! A reply as a client reads it. Streams are assembled by the rules of the official SDKs, and whatever
//! would trip one of those is listed as a flaw.

mod chat;
mod gemini;
mod messages;
mod ollama;
mod responses;

use super::{Api, Call, Value, elements, http, json, string};

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub http: http::Response,
    /// Empty unless the reply was streamed.
    pub events: Vec<Event>,
    /// The reply in the form that it has when it is not streamed.
    pub reply: Value,
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<Call>,
    pub finish: Finish,
    /// Prompt and completion tokens.
    pub usage: Option<(u64, u64)>,
    /// The error object of an error reply or an error event.
    pub error: Option<Value>,
    pub flaws: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Finish {
    /// The reply does not look complete.
    #[default]
    Missing,
    Stop,
    Calls,
    OutOfTokens,
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub name: String,
    /// Data that is not JSON, such as `[DONE]`, is a string.
    pub data: Value,
}

/// The whole events of an SSE body, without comments, or the whole lines of an NDJSON one.
pub fn events(body: &str) -> Vec<Event> {
    if body.starts_with('{') || !body.contains("data:") {
        let lines =
            body.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.starts_with('{'));
        let data = lines.map(|line| serde_json::from_str(line).unwrap_or_else(|_| line.into()));
        return data.map(|data| Event { name: String::new(), data }).collect();
    }
    let body = body.replace("\r\n", "\n").replace('\r', "\n");
    let event = |block: &str| {
        let field =
            |name| -> Vec<_> { block.lines().filter_map(|line| line.strip_prefix(name)).collect() };
        let data = Some(field("data:")).filter(|lines| !lines.is_empty())?.join("\n");
        let data = serde_json::from_str(&data).unwrap_or_else(|_| data.trim().into());
        Some(Event { name: field("event:").concat().trim().to_owned(), data })
    };
    body.split_inclusive("\n\n").filter(|block| block.ends_with("\n\n")).filter_map(event).collect()
}

impl Answer {
    pub fn read(api: Api, http: http::Response) -> Self {
        let is_stream = http
            .header("content-type")
            .is_some_and(|kind| kind.starts_with("text/event-stream") || kind.ends_with("ndjson"));
        let mut answer =
            if is_stream { Self::of_stream(api, &http.text()) } else { Self::of_body(api, &http) };
        answer.require(!http.broken, "the connection broke");
        answer.http = http;
        answer
    }

    pub fn of_stream(api: Api, body: &str) -> Self {
        let (mut answer, mut events) = (Self::default(), events(body));
        if api == Api::Gemini {
            events = gemini::with_bare_error(body, &mut answer);
        }
        answer.reply = match api {
            Api::Chat => chat::assemble(&events, &mut answer),
            Api::Responses => responses::assemble(&events, &mut answer),
            Api::Messages => messages::assemble(&events, &mut answer),
            Api::Gemini => gemini::assemble(&events, &mut answer),
            Api::Ollama => ollama::assemble(&events, &mut answer),
        };
        answer.events = events;
        answer.interpret(api)
    }

    fn of_body(api: Api, http: &http::Response) -> Self {
        let mut answer = Self {
            reply: serde_json::from_slice(&http.body).unwrap_or_default(),
            ..Self::default()
        };
        answer.require(answer.reply.is_object(), "the body is not a JSON object");
        if http.status != 200 {
            answer.error = Some(error_of(&answer.reply));
            return answer;
        }
        answer.interpret(api)
    }

    fn interpret(mut self, api: Api) -> Self {
        let reply = self.reply.clone();
        match api {
            Api::Chat => chat::read(&reply, &mut self),
            Api::Responses => responses::read(&reply, &mut self),
            Api::Messages => messages::read(&reply, &mut self),
            Api::Gemini => gemini::read(&reply, &mut self),
            Api::Ollama => ollama::read(&reply, &mut self),
        }
        if self.error.is_none() {
            self.require(self.finish != Finish::Missing, "neither a finish nor an error");
            self.require(
                self.finish != Finish::Calls || !self.calls.is_empty(),
                "a finish for calls, but no call",
            );
            self.require(self.calls.iter().all(|call| !call.name.is_empty()), "a call has no name");
        }
        self
    }

    pub fn call_names(&self) -> Vec<&str> {
        self.calls.iter().map(|call| call.name.as_str()).collect()
    }

    /// The error's code; empty if there is none.
    pub fn code(&self) -> &str {
        self.error.as_ref().map_or("", |error| string(&error["code"]))
    }

    pub fn message(&self) -> &str {
        self.error.as_ref().map_or("", |error| string(&error["message"]))
    }

    fn require(&mut self, holds: bool, otherwise: &str) {
        if !holds && !self.flaws.iter().any(|flaw| flaw == otherwise) {
            self.flaws.push(otherwise.to_owned());
        }
    }

    fn read_usage(&mut self, usage: &Value, prompt: &str, completion: &str) {
        self.usage = usage[prompt].as_u64().zip(usage[completion].as_u64());
    }
}

/// An error in the form that it has on OpenAI's APIs.
pub fn error_of(body: &Value) -> Value {
    match &body["error"] {
        Value::String(message) => json!({"message": message, "code": body["code"]}),
        error if error["details"].is_array() => {
            json!({"message": error["message"], "code": error["details"][0]["reason"]})
        }
        error => error.clone(),
    }
}

fn append(field: &mut Value, more: &Value) {
    if let Some(more) = more.as_str() {
        *field = format!("{}{more}", string(field)).into();
    }
}

/// The text of a string, or of an array of parts.
fn text_of(content: &Value) -> String {
    elements(content).iter().map(|part| string(&part["text"])).chain([string(content)]).collect()
}

fn call(id: &Value, name: &Value, arguments: &Value) -> Call {
    let arguments =
        if arguments.is_object() { arguments.to_string() } else { string(arguments).to_owned() };
    Call { id: string(id).to_owned(), name: string(name).to_owned(), arguments }
}
