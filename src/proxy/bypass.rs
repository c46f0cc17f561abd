//! A request with `x-plantail: off`, or a background one. We keep out of it, unless it follows a turn of ours
//! and would be refused as it is.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::FutureExt;

use super::{Exchange, TenantRecords, turn};
use crate::{
    gateway::Route,
    recognise::{self, Destination, Recognised},
    session::{Clue, Evidence, Marked, TurnRecord},
    store::Stamp,
    turn::{Commit, put_right},
    wire::{Document, Entry, Link, Purpose},
};

/// This is how a client gets past a store that is down, so it does not wait long for one.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) enum Need {
    Nothing,
    /// It is played as a turn that adds nothing, and so has the ladder and leaves a link to its session.
    Turn,
    /// A background stream is relayed, since the client may cancel or resume it at any moment.
    Relay {
        /// In place of the client's.
        body: Option<Bytes>,
        sequel: Option<Box<Sequel>>,
    },
}

/// What a relayed response's id is to lead to: the turn that it continues, but with nothing owed any more.
pub(super) struct Sequel {
    destination: Destination,
    turn: TurnRecord,
}

impl Sequel {
    pub async fn link(self, exchange: &Exchange, response_id: &str) {
        let marks = vec![exchange.caller.tenant.marker.link(response_id)];
        let commit =
            Commit { turn: Some(Marked::new(Arc::new(self.turn), marks)), ..Commit::default() };
        let storing = exchange.proxy.store.commit(&self.destination, &commit, Stamp::default());
        if !matches!(tokio::time::timeout(PATIENCE, storing).await, Ok(Ok(_))) {
            tracing::warn!(session = %self.destination.session.id, "cannot link a background response to its plan");
        }
    }
}

/// Neither the store nor a bug of ours may fail such a request.
pub(super) async fn need(exchange: &Exchange, route: &Route, document: &Document) -> Need {
    let finding = AssertUnwindSafe(Box::pin(find_need(exchange, route, document))).catch_unwind();
    match tokio::time::timeout(PATIENCE, finding).await {
        Ok(Ok(Some(need))) => need,
        _ => Need::Nothing,
    }
}

/// Without a link, or anything that is signed or tied to reasoning, a request can lack only the signature of a call of
/// ours. An upstream that signs would have signed the newest call too, unless that is one whose signature we have kept.
async fn may_need_us(exchange: &Exchange, evidence: &Evidence<'_>) -> bool {
    let request = evidence.request;
    let is_bound = |(_, reply): (_, &Entry<'_>)| {
        reply.is_signed()
            || (request.api.facts().reasoning_needs_its_calls
                && reply.has_items_tied_to_reasoning())
    };
    if request.link.is_some() || request.has_reasoning() || request.replies().any(is_bound) {
        return true;
    }
    let (store, tenant) = (&exchange.proxy.store, &exchange.caller.tenant);
    let records = TenantRecords { store, tenant, seed: None, known: None };
    recognise::last_call_may_be_ours(&records, evidence).await.unwrap_or(false)
}

async fn find_need(exchange: &Exchange, route: &Route, document: &Document) -> Option<Need> {
    let request = exchange.read(document).ok()?;
    let evidence = Evidence::new(&request, &exchange.caller.tenant.marker);
    if !may_need_us(exchange, &evidence).await {
        return None;
    }
    // Like a count, this changes nothing in its session.
    let Recognised { start, destination, .. } =
        turn::recognise(exchange, Purpose::Count, &evidence).await.ok()?;
    let is_chained =
        start.clue == Clue::Link && !matches!(request.link, Some(Link::Conversation(_)));
    let is_background_stream = request.streams && request.root.get("background").is_true();
    let sequel = start.parent().filter(|_| is_chained && is_background_stream).map(|parent| {
        let mut turn = TurnRecord { id: start.id, ..parent.clone() };
        turn.awaited.continuation = None;
        Box::new(Sequel { destination, turn })
    });
    let is_linked = start.linked;
    let continuation = start.parent().and_then(|parent| parent.awaited.continuation.as_ref());
    let owes = continuation.is_some_and(|continuation| !continuation.owed.is_empty());
    let body = put_right(&turn::input(exchange, route, Purpose::Count, document, &evidence, start));

    // Only a turn's record can keep a conversation from getting the results that we owe it twice.
    let must_be_recorded = owes && matches!(request.link, Some(Link::Conversation(_)));
    if is_background_stream && !must_be_recorded {
        return Some(Need::Relay { body, sequel });
    }
    (is_linked || body.is_some()).then_some(Need::Turn)
}
