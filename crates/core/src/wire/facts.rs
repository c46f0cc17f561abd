//! How an API behaves, as far as code outside its own folder has to know.

use super::Framing;

pub struct Facts {
    /// In logs, metrics and settings.
    pub name: &'static str,
    pub framing: Framing,
    /// The request's member that holds the conversation.
    pub history_key: &'static str,
    /// The member of a message that holds its parts.
    pub parts_key: &'static str,
    /// A result names its call by an id. Where it need not, results follow the order of the calls.
    pub needs_call_ids: bool,
    /// Clients keep a streamed reply as it came, with a message for each chunk.
    pub replies_come_back_in_pieces: bool,
    /// A reply is a run of items in the history, and not the parts of one message.
    pub replies_are_items: bool,
    /// The client gets a hidden round's reasoning, and the upstream refuses that without the calls that
    /// followed it. So a later request needs those calls back, or has to go without the reasoning.
    pub reasoning_needs_its_calls: bool,
    /// Reasoning is signed together with the tools and the earlier messages, and is refused beside any others.
    pub reasoning_is_bound_to_context: bool,
}

impl Facts {
    /// Whether reasoning is refused without the insertions that it was made with.
    pub fn ties_reasoning(&self) -> bool {
        self.reasoning_needs_its_calls || self.reasoning_is_bound_to_context
    }
}

/// What a request that holds a conversation asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Turn,
    /// A count of its tokens. It is rewritten as a turn would be, but changes nothing.
    Count,
    /// A shorter history, made by the upstream.
    Compact,
}
