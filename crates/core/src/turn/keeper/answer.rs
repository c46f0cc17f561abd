//! Reads the model's answer to the keeper.

use serde::de::DeserializeOwned;

use crate::wire::{Finish, Kind, Reply};

/// Without a schema a model may think aloud first, or put its JSON in a sentence or a code block.
pub(super) fn read<T: DeserializeOwned>(reply: &Reply) -> Result<T, String> {
    if reply.finish == Finish::OutOfTokens {
        return Err("the answer was longer than limits.keeper_tokens".into());
    }
    let text: String = reply.of_kind(Kind::Text).map(|part| part.text.as_str()).collect();
    let spoken = text.rsplit("</think>").next().unwrap_or_default();
    let json = spoken.find('{').map_or("", |start| &spoken[start..]);
    // The parser's own message may quote the answer, which is not for the log.
    let first_value = serde_json::Deserializer::from_str(json).into_iter().next();
    first_value
        .and_then(Result::ok)
        .ok_or_else(|| "the answer was not the JSON that was asked for".into())
}
