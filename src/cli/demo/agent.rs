//! The demo's agent. It has two tools, and knows nothing of plans.

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{Request, header};
use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::server::Server;

pub(super) struct DemoAgent<'s> {
    server: &'s Server,
    messages: Vec<Value>,
}

/// One reply of the model.
pub(super) struct DemoStep {
    pub text: String,
    /// As `tool: input`.
    pub call: Option<String>,
}

impl<'s> DemoAgent<'s> {
    pub fn new(server: &'s Server, task: &str) -> Self {
        Self { server, messages: vec![json!({"role": "user", "content": task})] }
    }

    pub async fn step(&mut self) -> Result<DemoStep> {
        let tool = |name| json!({"type": "function", "function": {"name": name, "parameters": {"type": "object"}}});
        let reply = self.ask(json!({"model": "scripted", "messages": self.messages, "tools": [tool("shell"), tool("delegate")]})).await?;
        let call = &reply["tool_calls"][0];
        let text = reply["content"].as_str().unwrap_or_default().to_owned();
        self.messages.push(reply.clone());
        let Some(name) = call["function"]["name"].as_str() else {
            return Ok(DemoStep { text, call: None });
        };
        let arguments: Value =
            serde_json::from_str(call["function"]["arguments"].as_str().unwrap_or_default())?;
        self.messages.push(json!({"role": "tool", "tool_call_id": call["id"], "content": "ok"}));
        let input = arguments["input"].as_str().unwrap_or_default();
        Ok(DemoStep { text, call: Some(format!("{name}: {input}")) })
    }

    /// Replaces the whole history with the model's summary of it.
    pub async fn compact(&mut self) -> Result<()> {
        let request =
            format!("{}\n{}", super::model::SUMMARISE, Value::from(self.messages.clone()));
        let summary = self
            .ask(json!({"model": "scripted", "messages": [{"role": "user", "content": request}]}))
            .await?;
        self.messages = vec![json!({"role": "user", "content": summary["content"]})];
        Ok(())
    }

    async fn ask(&self, body: Value) -> Result<Value> {
        let request = Request::post(format!("{}/v1/chat/completions", self.server.origin()))
            .header(header::AUTHORIZATION, "Bearer demo");
        let reply = self
            .server
            .settings()
            .client
            .send(request.body(Bytes::from(body.to_string()).into())?)
            .await?;
        ensure!(reply.status().is_success(), "the proxy answered {}", reply.status());
        let mut reply: Value =
            serde_json::from_slice(&reply.into_body().collect().await?.to_bytes())?;
        Ok(reply["choices"][0]["message"].take())
    }
}
