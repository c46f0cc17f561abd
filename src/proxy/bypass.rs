//! A request with `x-plantail: off`, or a background one. We keep out of it, unless it follows a turn of ours
//! and would be refused as it is.

use std::panic::AssertUnwindSafe;

use bytes::Bytes;
use futures_util::FutureExt;

use super::{Exchange, turn};
use crate::{
    gateway::Route,
    session::Evidence,
    turn::put_right,
    wire::{Document, Link, Purpose, Request},
};

pub(super) enum Need {
    Nothing,
    /// This body in place of the client's.
    Body(Bytes),
    /// It has to be played and recorded as a turn: it continues a thread, which may have our tool, or it pays
    /// results that we owe a conversation, which must not get them twice.
    Turn,
}

/// This is how a client gets past a store that is down or a bug of ours, so neither may fail it.
pub(super) async fn need(exchange: &Exchange, route: &Route, document: &Document) -> Need {
    let finding = Box::pin(find_need(exchange, route, document));
    AssertUnwindSafe(finding).catch_unwind().await.ok().flatten().unwrap_or(Need::Nothing)
}

async fn find_need(exchange: &Exchange, route: &Route, document: &Document) -> Option<Need> {
    let request = Request::read(exchange.api, document).ok()?;
    let has_tied_reasoning =
        exchange.api.facts().may_depend_on_us() && (request.has_reasoning() || request.has_references());
    if request.link.is_none() && !has_tied_reasoning {
        return None;
    }
    let evidence = Evidence::new(&request, &exchange.caller.tenant.marker);
    // Like a count, it changes nothing in its session.
    let start = turn::recognise(exchange, Purpose::Count, &evidence).await.ok()?.start;
    let continuation = start.parent().and_then(|parent| parent.continuation.as_ref());
    let owes = continuation.is_some_and(|continuation| !continuation.owed.is_empty());
    let in_conversation = matches!(request.link, Some(Link::Conversation(_)));
    if start.linked && (request.inherits_tools || (in_conversation && owes)) {
        return Some(Need::Turn);
    }
    put_right(&turn::input(exchange, route, Purpose::Count, document, &evidence, start)).map(Need::Body)
}
