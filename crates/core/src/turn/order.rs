//! What the user has just said, as against what the client has added in the user's role.

use std::borrow::Cow;

use super::Input;
use crate::{
    session::{Clue, Mark},
    wire::{Entry, Kind, Role},
};

pub(super) struct Order<'r> {
    pub text: Cow<'r, str>,
    pub mark: Mark,
}

impl<'r> Order<'r> {
    /// The user's newest message since the model's last reply.
    ///
    /// Clients wrap their own reminders in tags. Some wrap the user's words too, but not beside a tool's result.
    pub fn of(input: &Input<'r>) -> Option<Self> {
        let request = input.request();
        let is_summary = input.start.clue == Clue::Summary && request.replies().next().is_none();
        if is_summary || request.resume_token.is_some() {
            return None;
        }
        let messages = || request.since_last_reply().filter(|entry| entry.role == Role::User);
        let text = messages().find_map(unwrapped_text).or_else(|| {
            let has_results = request.since_last_reply().any(|entry| entry.role == Role::Result);
            messages().map(Entry::text).find(|text| !has_results && !text.trim().is_empty())
        })?;
        Some(Self::new(input, text))
    }

    /// An earlier one, if the request still has it.
    pub fn find(input: &Input<'r>, mark: Mark) -> Option<Self> {
        let messages =
            input.request().entries.iter().rev().filter(|entry| entry.role == Role::User);
        let texts = messages
            .flat_map(|message| unwrapped_text(message).into_iter().chain([message.text()]));
        texts.map(|text| Self::new(input, text)).find(|order| order.mark == mark)
    }

    fn new(input: &Input<'_>, text: Cow<'r, str>) -> Self {
        Self { mark: input.evidence.marker.mark("order", [text.as_bytes()]), text }
    }

    /// An agent that starts again, or cuts all but its task, sends the same order and not a new one.
    pub fn is_new(&self, input: &Input<'_>, last: Option<Mark>) -> bool {
        last != Some(self.mark) || input.start.position.is_some() || input.start.linked
    }
}

fn unwrapped_text<'r>(message: &Entry<'r>) -> Option<Cow<'r, str>> {
    let is_wrapped = |text: &str| text.is_empty() || (text.starts_with('<') && text.ends_with('>'));
    let texts = message.of_kind(Kind::Text).map(|block| block.text.text());
    texts
        .filter(|text| !is_wrapped(text.trim()))
        .reduce(|all, next| (all.into_owned() + "\n" + &next).into())
}
