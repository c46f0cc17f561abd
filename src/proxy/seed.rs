//! A plan that waits under a name goes to the first tenant whose key the upstream accepts.
//!
//! That tenant's first request needs the plan, so it is lent: it goes upstream, but nothing is stored and the client
//! hears nothing of it until the upstream has begun a good reply and the plan has been handed over.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::{Response, response::Parts};

use super::{
    Exchange,
    stop::{Miss, Stop},
};
use crate::{
    gateway::{Code, Problem, Tenant},
    plan::OPENING,
    session::{Revision, Session, SessionId},
    store::{self, Store},
    transport::upstream::{ReplyReader, check_size},
    wire::{Api, Document, Setup, error_within},
};

/// A shorter text may be in any error by chance.
const TELLING_BYTES: usize = 8;

#[derive(Default)]
pub struct Seed(Mutex<Loan>);

#[derive(Clone, Default)]
enum Loan {
    #[default]
    None,
    Lent(SessionId, Option<Arc<Revision>>),
    /// Another tenant was first, so the reply that was begun is of no use.
    Lost,
}

impl Seed {
    pub(super) async fn lend(&self, store: &Store, seed: &Session) -> store::Result<()> {
        let revision = store.revision(seed.id, seed.standing.revision).await?;
        *self.loan() = Loan::Lent(seed.id, revision);
        Ok(())
    }

    /// Whether the turn has a plan that is not its tenant's.
    pub(super) fn is_anothers(&self) -> bool {
        !matches!(*self.loan(), Loan::None)
    }

    /// Ends the loan, and says whether the turn has to be played again.
    pub(super) fn take_loss(&self) -> bool {
        matches!(std::mem::take(&mut *self.loan()), Loan::Lost)
    }

    /// Some upstreams quote the request that they refuse.
    pub(super) fn hide_in(&self, refusal: Bytes, api: Api) -> Bytes {
        let Loan::Lent(_, revision) = self.loan().clone() else { return refusal };
        let items =
            Revision::plan_of(revision.as_deref()).items.iter().map(|item| item.content.as_str());
        let mut telling = items.chain([OPENING.trim().trim_matches(['<', '>'])]);
        let text = String::from_utf8_lossy(&refusal);
        if !telling.any(|words| words.len() >= TELLING_BYTES && text.contains(words)) {
            return refusal;
        }
        let message = "the upstream refused this request, in words that quote a plan that is not yet this key's";
        Code::UpstreamBroken.because(message).into_response(api).into_body()
    }

    fn loan(&self) -> MutexGuard<'_, Loan> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// For a reply whose status is good. Hands over the plan that was lent, if any, unless the reply is an error after all.
pub(super) async fn take(
    exchange: &Exchange,
    head: &Parts,
    reader: &mut ReplyReader,
    is_stream: bool,
    setup: &Setup,
) -> Result<(), Miss> {
    let Loan::Lent(id, _) = exchange.seed.loan().clone() else { return Ok(()) };
    let (read, opening) =
        opening(exchange, reader, is_stream).await.map_err(Miss::before_output)?;
    let as_it_came = Response::from_parts(head.clone(), read.clone());
    let Some(opening) = opening else { return Err(Miss::Final(Stop::Upstream(as_it_came.into()))) };
    let error_event = Some(opening.root()).filter(|event| event.get("type").is("error"));
    if let Some(error) = error_within(opening.root(), setup).or(error_event) {
        return Err(Miss::error_within(error, as_it_came, setup));
    }
    reader.put_back(read);

    let (store, tenant) = (&exchange.proxy.store, &exchange.caller.tenant.name);
    let handed_over = async {
        store.hand_over(id, Tenant::SEEDS, tenant).await?;
        store.session(id).await
    };
    let has_won = matches!(handed_over.await, Ok(Some(session)) if session.tenant == *tenant);
    *exchange.seed.loan() = if has_won { Loan::None } else { Loan::Lost };
    if has_won { Ok(()) } else { Err(Miss::Final(Stop::Outrun)) }
}

/// Reads up to a stream's first event, or all of a whole reply. Gives those bytes, and their JSON.
async fn opening(
    exchange: &Exchange,
    reader: &mut ReplyReader,
    is_stream: bool,
) -> Result<(Bytes, Option<Document>), Problem> {
    let limits = &exchange.settings.config.limits;
    let mut decoder =
        is_stream.then(|| exchange.target.framing().decoder(limits.sse_event.0 as usize));
    let (mut read, mut reservation) = (Vec::new(), exchange.reserve());
    while let Some(chunk) = reader.next().await? {
        check_size(read.len() + chunk.len(), limits.reply_body)?;
        reservation.add(chunk.len())?;
        read.extend_from_slice(&chunk);
        let Some(decoder) = &mut decoder else { continue };
        decoder.push(&chunk);
        while let Ok(Some(event)) = decoder.next_event() {
            if let Some(document) = event.document() {
                return Ok((read.into(), Some(document)));
            }
        }
    }
    let read = Bytes::from(read);
    let document = match &mut decoder {
        Some(decoder) => decoder.last_event().and_then(|event| event.document()),
        None => Document::parse(read.clone()).ok(),
    };
    Ok((read, document))
}
