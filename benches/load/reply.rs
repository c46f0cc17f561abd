//! Reads a chat completion, streamed or whole, as a client would.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::script::Call;

#[derive(Default)]
pub struct Reply {
    pub session: Option<String>,
    pub text: String,
    pub calls: Vec<Call>,
    pub finishes: Vec<String>,
    pub prompt_tokens: usize,
    /// The stream's end marker has come.
    pub is_done: bool,
}

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(alias = "delta")]
    message: Message,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    content: Option<String>,
    tool_calls: Option<Vec<CallPiece>>,
}

#[derive(Deserialize)]
struct CallPiece {
    index: Option<usize>,
    id: Option<String>,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<String>,
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: usize,
}

impl Reply {
    /// Takes the whole lines of an event stream out of `buffer`.
    pub fn read_events(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        let end = memchr::memrchr(b'\n', buffer).map_or(0, |at| at + 1);
        for data in
            str::from_utf8(&buffer[..end])?.lines().filter_map(|line| line.strip_prefix("data: "))
        {
            ensure!(!self.is_done, "an event follows the end marker: {data}");
            match data {
                "[DONE]" => self.is_done = true,
                _ => self.read(data)?,
            }
        }
        buffer.drain(..end);
        Ok(())
    }

    /// Takes a whole completion, or one chunk.
    pub fn read(&mut self, json: &str) -> Result<()> {
        let completion: Completion =
            serde_json::from_str(json).with_context(|| format!("not a completion: {json:.300}"))?;
        self.prompt_tokens =
            completion.usage.map_or(self.prompt_tokens, |usage| usage.prompt_tokens);
        for Choice { message, finish_reason } in completion.choices {
            self.text.extend(message.content);
            self.finishes.extend(finish_reason);
            for piece in message.tool_calls.into_iter().flatten() {
                let index = piece.index.unwrap_or(self.calls.len());
                if index == self.calls.len() {
                    self.calls.push(Call::default());
                }
                let call =
                    self.calls.get_mut(index).context("the calls are not numbered from 0")?;
                call.id.extend(piece.id);
                call.name.extend(piece.function.name);
                call.arguments.extend(piece.function.arguments);
            }
        }
        Ok(())
    }
}
