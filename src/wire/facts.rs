//! How an API behaves, as far as code outside its own folder has to know.

use super::Framing;

pub struct Facts {
    /// In logs, metrics and settings.
    pub name: &'static str,
    /// The first segments of its routes, after `/v1`.
    pub route_roots: &'static [&'static str],
    /// The routes that take a conversation, by `POST`.
    pub model_routes: &'static [(&'static [&'static str], Purpose)],
    pub framing: Framing,
    /// The request's member that holds the conversation.
    pub history_key: &'static str,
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
