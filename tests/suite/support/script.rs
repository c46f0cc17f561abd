//! The replies that scripts are made of.

use super::{Agent, Api, Reply, Value, json};

pub const TOOL: &str = "todo_write";

/// Arguments of our tool. An item is pending unless it begins with `▶ ` or `☑ `. Ids count from 1.
pub fn todos(items: &[&str]) -> Value {
    let item = |(index, item): (usize, &&str)| {
        let (status, content) = match item.split_once(' ') {
            Some(("▶", content)) => ("in_progress", content),
            Some(("☑", content)) => ("completed", content),
            _ => ("pending", *item),
        };
        json!({"id": (index + 1).to_string(), "content": content, "status": status})
    };
    json!({"todos": items.iter().enumerate().map(item).collect::<Vec<_>>()})
}

/// A call to our tool with these [`todos`].
pub fn plan(items: &[&str]) -> Reply {
    write(todos(items))
}

/// A call to our tool that sets the status of the items with these texts.
pub fn set(statuses: &[(&str, &str)]) -> Reply {
    let todos =
        statuses.iter().map(|(content, status)| json!({"content": content, "status": status}));
    write(json!({"merge": true, "todos": todos.collect::<Vec<_>>()}))
}

pub fn write(arguments: Value) -> Reply {
    Reply::call(TOOL, arguments)
}

/// A call to the agent's own tool.
pub fn work() -> Reply {
    Reply::empty().and_work()
}

/// A call that differs with `step`, so that the agent is not going in circles.
pub fn work_on(step: usize) -> Reply {
    Reply::call("shell", json!({"command": format!("make step-{step}")}))
}

/// An upstream's error, in a shape that serves every API.
pub fn failure(status: u16, message: &str) -> Reply {
    Reply::status(
        status,
        json!({"type": "error", "error": {"type": "api_error", "message": message}}),
    )
}

/// A stream of exactly these pieces.
pub fn stream(pieces: impl IntoIterator<Item = impl Into<bytes::Bytes>>) -> Reply {
    Reply::raw(200, &[("content-type", "text/event-stream")], pieces)
}

/// A stream of exactly these pieces, labelled as `api` labels one.
pub fn stream_as(api: Api, pieces: impl IntoIterator<Item = impl Into<bytes::Bytes>>) -> Reply {
    Reply::raw(200, &[("content-type", stream_type(api))], pieces)
}

pub fn stream_type(api: Api) -> &'static str {
    if api == Api::Ollama { "application/x-ndjson" } else { "text/event-stream" }
}

/// A stream of these events, framed as `api` frames them.
pub fn stream_on<'e>(api: Api, events: impl IntoIterator<Item = &'e Value>) -> Reply {
    stream_as(api, events.into_iter().map(|data| event_on(api, data)))
}

pub fn event_on(api: Api, data: &Value) -> String {
    if api == Api::Ollama {
        format!(
            "{data}
"
        )
    } else {
        event(data)
    }
}

/// An event with this data, named after its `type` if it has one.
pub fn event(data: &Value) -> String {
    let name = data["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    format!("{name}data: {}\n\n", data.as_str().map_or_else(|| data.to_string(), str::to_owned))
}

pub trait AndPlan {
    /// Its events, or its one body, as the upstream would send them to `agent`.
    fn rendered_for(self, agent: &Agent) -> Vec<bytes::Bytes>;
    fn and_plan(self, items: &[&str]) -> Reply;
    fn and_work(self) -> Reply;
}

impl AndPlan for Reply {
    fn rendered_for(self, agent: &Agent) -> Vec<bytes::Bytes> {
        let mut request = agent.request();
        request["stream"] = agent.streams.into();
        self.render(agent.api, &request)
    }

    fn and_plan(self, items: &[&str]) -> Reply {
        self.and_call(TOOL, todos(items))
    }

    fn and_work(self) -> Reply {
        self.and_call("shell", json!({"command": "make"}))
    }
}
