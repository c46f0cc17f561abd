//! What the agent has just done, cut down to fit a question.

use crate::{
    turn::{Input, Order},
    wire::{Block, Entry},
};

/// The keeper asks about so many results in one turn.
const MAX_DEEDS: usize = 8;
const ACTION_BYTES: usize = 600;
const RESULT_BYTES: usize = 1200;

pub(super) struct Deed {
    pub action: String,
    pub result: String,
}

impl Deed {
    /// Those of the model's last reply, oldest first, and whether that is all that it has done.
    pub fn latest(input: &Input<'_>) -> (Vec<Self>, bool) {
        let request = input.request();
        let reply = request.replies().next_back().map(|(_, reply)| reply);
        let results = request.last_results();
        if results.is_empty() {
            // The last results before a summary went only to the summariser.
            let are_summarised = reply.is_none() && input.is_cut() && Order::of(input).is_none();
            return (
                Vec::from_iter(reply.and_then(|reply| Self::in_text(reply, input))),
                !are_summarised,
            );
        }
        let sound: Vec<_> = results.into_iter().filter(|(_, result)| !result.is_error()).collect();
        let deeds = sound.iter().take(MAX_DEEDS).map(|(call, result)| Self::of_call(*call, result));
        (deeds.collect(), sound.len() <= MAX_DEEDS)
    }

    /// An upstream that stores the conversation has the call, and the request only its result.
    fn of_call(call: Option<&Block<'_>>, result: &Entry<'_>) -> Self {
        let action = call.map(|call| format!("{}({})", call.name.text(), call.arguments()));
        Self::new(action.as_deref().unwrap_or("(not shown)"), &result.text())
    }

    /// A model without tools acts in its text, and the result comes as the user's message.
    fn in_text(reply: &Entry<'_>, input: &Input<'_>) -> Option<Self> {
        let result = Order::of(input).filter(|_| !input.has_tools())?;
        Some(Self::new(&reply.text(), &result.text))
    }

    fn new(action: &str, result: &str) -> Self {
        Self { action: clipped(action, ACTION_BYTES), result: clipped(result, RESULT_BYTES) }
    }
}

/// The start and the end of `text`, which say what it is and how it came out.
pub(super) fn clipped(text: &str, bytes: usize) -> String {
    let text = text.trim();
    if text.len() <= bytes {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(bytes / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - bytes / 2)..];
    format!("{start} […] {end}")
}
