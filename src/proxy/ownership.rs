//! Where tenants share an upstream account, each may name only what the upstream has given it.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::Exchange;
use crate::{
    gateway::{
        Code, Problem, Route,
        ids::{self, FoundId, IdUse},
    },
    session::{Billing, Mark, Marker},
    wire::Json,
};

/// In one request, and in the replies to it.
const MAX_IDS: usize = 32_768;
const MAX_FIELD_CHARS: usize = 80;

/// The marks of the ids in one exchange.
#[derive(Default)]
pub struct Ledger(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// In the request, or given already. An echo of one is no gift.
    seen: BTreeSet<Mark>,
    /// Given, and yet to be stored.
    given: Vec<Mark>,
}

impl Exchange {
    /// Refuses a body that names what is not this tenant's.
    pub(super) async fn check_ids_in(
        &self,
        route: &Route,
        request: Json<'_>,
    ) -> Result<(), Problem> {
        if !self.shares_account(route) {
            return Ok(());
        }
        self.check_ids(route, ids::in_request(self.target.api, request)).await
    }

    /// A reference must be the tenant's own. A label or a mere word need only be nobody else's.
    pub(super) async fn check_ids(
        &self,
        route: &Route,
        mut found: Vec<FoundId>,
    ) -> Result<(), Problem> {
        if found.is_empty() || !self.shares_account(route) {
            return Ok(());
        }
        if found.len() > MAX_IDS {
            return Err(
                Code::BadRequest.because(format!("the request has over {MAX_IDS} ids; shorten it"))
            );
        }
        let (store, routes) = (&self.proxy.store, &self.settings.routes);
        let own_mark = |id: &FoundId| self.caller.tenant.marker.link(id.canonical());
        self.ledger.entries().seen.extend(found.iter().map(own_mark));
        found.retain(|id| !routes.share(&id.text) && !routes.share(id.canonical()));

        let (references, labels): (Vec<_>, Vec<_>) =
            found.iter().partition(|id| id.usage == IdUse::Reference);
        let anyone = self.anyone();
        let word_mark = |id: &FoundId| id.is_mere_word().then(|| anyone.link(id.canonical()));
        let marks = references.iter().flat_map(|id| [Some(own_mark(id)), word_mark(id)]).flatten();
        let owned = store.use_owned(marks.collect()).await?;
        let is_free = |id: &FoundId| word_mark(id).is_some_and(|mark| !owned.contains(&mark));
        if let Some(id) =
            references.iter().find(|id| !owned.contains(&own_mark(id)) && !is_free(id))
        {
            return Err(refusal(id));
        }

        let owned = store.owned(labels.iter().map(|id| own_mark(id)).collect()).await?;
        let others = labels.iter().filter(|id| !owned.contains_key(&own_mark(id)));
        let others: Vec<_> = others.map(|id| (anyone.link(id.canonical()), id)).collect();
        let taken = store.owned(others.iter().map(|(mark, _)| *mark).collect()).await?;
        others
            .iter()
            .find(|(mark, _)| taken.contains_key(mark))
            .map_or(Ok(()), |(_, id)| Err(refusal(id)))
    }

    /// Itself, if the replies on this route are to be read for [`Self::note_given`].
    pub(super) fn receiver(&self, route: &Route) -> Option<&Self> {
        self.shares_account(route).then_some(self)
    }

    /// The ids in `reply`, which may be one event, become the tenant's with its next charge.
    pub(super) fn note_given(&self, reply: Json<'_>) {
        let mut entries = self.ledger.entries();
        for id in ids::in_reply(self.target.api, reply) {
            let mark = self.caller.tenant.marker.link(id.canonical());
            if entries.given.len() >= MAX_IDS || !entries.seen.insert(mark) {
                continue;
            }
            entries.given.extend([mark, self.anyone().link(id.canonical())]);
        }
    }

    /// Stores now what has been given so far.
    pub(super) async fn own_given(&self, route: &Route) {
        self.proxy.store.account(self.charge(route, Billing::default(), &[])).await;
    }

    /// Its marks say that some tenant was given an id.
    fn anyone(&self) -> Marker {
        Marker::new(self.proxy.store.secret(), "anyone")
    }
}

impl Ledger {
    pub(super) fn take_given(&self) -> Vec<Mark> {
        std::mem::take(&mut self.entries().given)
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn refusal(id: &FoundId) -> Problem {
    let field: String = id.field.chars().take(MAX_FIELD_CHARS).collect();
    Code::NotFound.because(format!(
        "nothing with the id in {field:?} was made through this gateway with your key; \
         if it is for everyone, the operator can list it in gateway.shared_ids"
    ))
}
