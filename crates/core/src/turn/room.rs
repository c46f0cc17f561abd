//! Whether a request fits a context window whose upstream would cut it silently.

use super::Input;
use crate::{
    session::{State, Window},
    wire::Kind,
};

/// This share of a window is left for the reply, and for the error in our estimate.
const SPARE_SHARE: u64 = 8;

/// A window that the request states, or that the branch's counts have revealed.
pub(super) struct Room {
    tokens: u64,
    learnt: Window,
    opaque_bytes: u64,
}

impl Room {
    pub fn of(input: &Input<'_>, state: &State) -> Option<Self> {
        let learnt = input.request().may_be_cut_silently.then(|| learnt(input, state))?;
        let tokens = learnt.size(input.request().window)?;
        Some(Self { tokens, learnt, opaque_bytes: opaque_bytes(input) })
    }

    /// Whether a request of so many bytes leaves room to spare.
    pub fn takes(&self, bytes: usize) -> bool {
        self.tokens_in(bytes) <= self.tokens - self.tokens / SPARE_SHARE
    }

    pub fn cuts(&self, bytes: usize) -> bool {
        self.tokens_in(bytes) > self.tokens
    }

    fn tokens_in(&self, bytes: usize) -> u64 {
        self.learnt.tokens_in((bytes as u64).saturating_sub(self.opaque_bytes))
    }
}

/// What is known of the window once a round of `bytes` has been `counted`.
pub(super) fn window_after(
    input: &Input<'_>,
    state: &State,
    is_first_round: bool,
    bytes: usize,
    counted: u64,
) -> Option<Window> {
    if !input.request().may_be_cut_silently || counted == 0 {
        return state.upstream.window;
    }
    let added = if is_first_round { added_texts(input) } else { Vec::new() };
    let bytes = (bytes as u64).saturating_sub(opaque_bytes(input));
    learnt(input, state).after(bytes, counted, &added, input.request().window)
}

fn learnt(input: &Input<'_>, state: &State) -> Window {
    let model = input.model();
    state.upstream.window.filter(|window| window.model == model).unwrap_or(Window::of(model))
}

/// The text that must have raised the count. When the user speaks between an agent's calls, none must: templates then
/// leave out the reasoning that went with those calls.
fn added_texts<'r>(input: &Input<'r>) -> Vec<&'r [u8]> {
    let user_spoke = input.has_tools() && input.request().has_users_message_since_reply();
    if user_spoke || input.start.position.is_none() {
        return Vec::new();
    }
    let added = input.request().since_last_reply();
    added.flat_map(|entry| entry.of_kind(Kind::Text)).map(|block| block.text.bytes()).collect()
}

/// Pictures and the like, whose bytes say nothing of their tokens.
fn opaque_bytes(input: &Input<'_>) -> u64 {
    let opaque = input.request().entries.iter().flat_map(|entry| entry.of_kind(Kind::Opaque));
    opaque.map(|block| block.node.span().len() as u64).sum()
}
