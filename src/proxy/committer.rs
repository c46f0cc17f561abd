//! Writes a turn to the store: the plan after each hidden round, and all the rest at its end.

use std::{sync::Arc, time::Duration};

use super::{Exchange, TenantRecords, seed::Seed};
use crate::{
    config::OnFailure,
    gateway::{Code, Problem, RunScope, SessionSlot},
    plan::AgentId,
    recognise::{self, Destination, Reader, Recognised},
    session::{Billing, Id, Labels, Mark, News, Revision, Session, SessionId, Standing},
    store::{self, Charge, Commit, PlanChange},
    turn::{Event, Marked, Outcome, Proposal, Start, ToStore},
    wire::Purpose,
};

/// How often one turn may lose the race for its plan. Each time, someone else has won.
const MAX_CONFLICTS: u32 = 128;
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Committer<'r> {
    records: TenantRecords<'r>,
    run: Option<&'r RunScope>,
    seed: &'r Seed,
    on_failure: OnFailure,
    destination: Destination,
    /// A new session's place among its tenant's, until it is stored.
    slot: Option<SessionSlot>,
    labels: Labels,
    /// A turn of the conversation: no side request, and no count of tokens.
    is_turn: bool,
    turn: Id,
    agent: Option<AgentId>,
    /// This turn changed the plan, so its commit has to reach the disk.
    has_written: bool,
    /// The store has failed the turn, which does not wait for it a second time.
    has_failed: bool,
    conflicts: u32,
    has_just_looked: bool,
    /// The turn's charge has been stored with it.
    pub has_charged: bool,
}

/// What one transaction adds to the session.
#[derive(Default)]
struct Addition<'a> {
    proposal: Option<&'a Proposal>,
    revisions_aside: &'a [Arc<Revision>],
    record: Option<&'a Marked>,
    charge: Option<&'a Charge>,
}

enum Stored {
    Yes,
    Overtaken(Box<News>),
    /// The session has been deleted.
    Gone,
}

impl<'r> Committer<'r> {
    /// Stores what recognition has learnt, and refuses a request that would give its tenant too many sessions.
    pub async fn admit<'s>(
        exchange: &'r Exchange,
        purpose: Purpose,
        recognised: Recognised<'s>,
        labels: Labels,
    ) -> Result<(Start<'s>, Self), Problem> {
        let Recognised { start, destination, traced_summary } = recognised;
        let store = &exchange.proxy.store;
        let config = &exchange.settings.config;
        let tenant = &exchange.caller.tenant;
        if let Some(traced) = traced_summary {
            let turn = Some((Arc::new(traced.record), traced.marks));
            store.commit(Commit { turn, ..Commit::to(&traced.session, false) }).await?;
        }
        // A summary of unknown origin is kept in a session too.
        let is_stored = purpose != Purpose::Count && (start.side.is_none() || start.summary_prompt.is_some());
        let mut slot = None;
        if destination.is_new && is_stored {
            let limit = config.limits.sessions_per_tenant;
            slot = Some(exchange.proxy.session_quota.admit(store, &tenant.name, limit).await?);
        }
        let committer = Self {
            records: TenantRecords { store, tenant, seed: None, known: None },
            seed: &exchange.seed,
            run: exchange.proxy.run.as_deref(),
            on_failure: exchange.on_store_failure(),
            is_turn: purpose == Purpose::Turn && start.side.is_none(),
            destination,
            slot,
            labels,
            turn: start.id,
            agent: start.agent,
            has_written: false,
            has_failed: false,
            conflicts: 0,
            has_just_looked: false,
            has_charged: false,
        };
        committer.tell_run();
        Ok((start, committer))
    }

    /// A run keeps track of the sessions that its turns were in, and of which of them had a plan.
    fn tell_run(&self) {
        if let Some(run) = self.run.filter(|_| self.is_turn) {
            run.note_turn(&self.destination.session);
        }
    }

    /// `None` for a side request that belongs to no session we know.
    pub fn session(&self) -> Option<SessionId> {
        let Destination { session, is_new, .. } = &self.destination;
        let is_known = !is_new && session.listed;
        (self.is_turn || is_known).then_some(session.id)
    }

    /// Stores a write before the turn goes on. An error ends the turn.
    pub async fn save(&mut self, proposal: &Proposal) -> Result<Event, Problem> {
        if !self.has_failed {
            match self.try_to_save(proposal).await {
                Ok(event) => return Ok(event),
                Err(problem) => {
                    self.has_failed = true;
                    if self.on_failure == OnFailure::Refuse {
                        return Err(problem);
                    }
                }
            }
        }
        Ok(if proposal.changes_anything() {
            Event::NotSaved("the plan could not be stored")
        } else {
            Event::Ready
        })
    }

    async fn try_to_save(&mut self, proposal: &Proposal) -> Result<Event, Problem> {
        if !proposal.changes_anything() {
            return Ok(self.news_if_moved(proposal.from).await?.map_or(Event::Ready, Event::Overtaken));
        }
        Ok(match self.store(Addition { proposal: Some(proposal), ..Addition::default() }).await? {
            Stored::Yes => Event::Ready,
            Stored::Overtaken(news) => Event::Overtaken(news),
            Stored::Gone => Event::NotSaved("the user has deleted the plan"),
        })
    }

    /// Gives news if nothing was stored because of it, and the turn has to end again.
    pub async fn commit(&mut self, outcome: &Outcome, charge: &Charge) -> Result<Option<Box<News>>, Problem> {
        match self.store_outcome(outcome, charge).await {
            Ok(Stored::Overtaken(news)) => Ok(Some(news)),
            Err(problem) if self.on_failure == OnFailure::Refuse => Err(problem),
            _ => Ok(None),
        }
    }

    async fn store_outcome(&mut self, outcome: &Outcome, charge: &Charge) -> Result<Stored, Problem> {
        let charged = Addition { charge: Some(charge), ..Addition::default() };
        match &outcome.to_store {
            _ if self.has_failed || self.seed.is_anothers() => Ok(Stored::Yes),
            // A bill alone begins no session.
            ToStore::Nothing | ToStore::Side { summary: None } => {
                let has_bill = charge.billing.rounds > 0 && !self.destination.is_new;
                if has_bill { self.store(charged).await } else { Ok(Stored::Yes) }
            }
            ToStore::Side { summary } => self.store(Addition { record: summary.as_ref(), ..charged }).await,
            ToStore::Turn { turn, proposal, revisions_aside, summary } => {
                let proposal = proposal.as_deref();
                let stored =
                    self.store(Addition { proposal, revisions_aside, record: Some(turn), ..charged }).await?;
                // The turn is stored, so its client must not be told that it has failed.
                if let (Stored::Yes, Some(summary)) = (&stored, summary) {
                    _ = self.store(Addition { record: Some(summary), ..Addition::default() }).await;
                }
                Ok(stored)
            }
        }
    }

    async fn store(&mut self, addition: Addition<'_>) -> Result<Stored, Problem> {
        while self.conflicts < MAX_CONFLICTS {
            if self.records.store.commit(self.commit_of(&addition)).await? {
                self.destination.is_new = false;
                self.slot = None;
                self.has_charged |= addition.charge.is_some();
                self.has_just_looked = false;
                if let Some(proposal) = addition.proposal {
                    self.destination.session.standing = proposal.to;
                    self.has_written |= !proposal.revisions.is_empty();
                }
                self.tell_run();
                return Ok(Stored::Yes);
            }
            self.pause().await;

            let had_plan = self.destination.session.standing.revision.is_some();
            match (self.records.store.session(self.destination.session.id).await?, addition.proposal) {
                (Some(session), proposal) if self.is_ours(&session) => {
                    self.adopt(session);
                    self.has_just_looked = true;
                    if let Some(proposal) = proposal {
                        return Ok(Stored::Overtaken(self.news_since(proposal.from).await?));
                    }
                }
                // A session without a plan is deleted to make room, which must not cost the first plan.
                (None, Some(_)) if !had_plan => self.destination.is_new = true,
                _ => {
                    tracing::info!(session = %self.destination.session.id, "the session was deleted during a turn");
                    return Ok(Stored::Gone);
                }
            }
        }
        Err(Code::StoreUnavailable
            .because("too many agents are writing this plan at once; retry shortly")
            .retry_after(1))
    }

    fn commit_of<'c>(&'c self, addition: &Addition<'c>) -> Commit<'c> {
        let Destination { session, is_new, copied_turns } = &self.destination;
        let turn = addition.record.map(|marked| &marked.record).filter(|record| record.summary.is_none());
        let revisions = addition.proposal.map_or(addition.revisions_aside, |proposal| &proposal.revisions);
        let is_heard = addition.proposal.is_some() || turn.is_some_and(|turn| turn.is_finished());
        // Other agents' turns must not hold this one up, so later turns that have just been looked at do not count.
        let newest_turn = (!self.has_just_looked).then_some(self.turn);
        let billing = addition.charge.map(|charge| charge.billing).unwrap_or_default();
        Commit {
            copied: if turn.is_some() { copied_turns } else { &[] },
            revisions,
            turn: addition.record.map(|marked| (marked.record.clone(), marked.marks.clone())),
            change: addition.proposal.map(|it| PlanChange { from: it.from, to: it.to, newest_turn }),
            agent: if is_heard { self.agent_mark() } else { None },
            // A side request may go to another model.
            labels: if self.is_turn { self.labels.clone() } else { Labels::default() },
            billing: Billing { turns: turn.is_some().into(), ..billing },
            charge: addition.charge,
            sync: turn.is_some() && (self.has_written || !revisions.is_empty()),
            ..Commit::to(session, *is_new)
        }
    }

    /// The news, if the plan no longer stands where the turn last saw it.
    async fn news_if_moved(&mut self, seen: Standing) -> store::Result<Option<Box<News>>> {
        let session = self.records.store.session(self.destination.session.id).await?;
        let has_moved = |session: &Session| self.is_ours(session) && session.standing != seen;
        let Some(session) = session.filter(has_moved) else { return Ok(None) };
        if self.conflicts >= MAX_CONFLICTS / 2 {
            return Ok(None);
        }
        self.conflicts += 1;
        self.adopt(session);
        self.news_since(seen).await.map(Some)
    }

    async fn news_since(&self, seen: Standing) -> store::Result<Box<News>> {
        let reader = Reader { turn: self.turn, agent: self.agent, bulletin: seen.bulletin };
        let marker = &self.records.tenant.marker;
        Ok(Box::new(recognise::read_news(&self.records, marker, &self.destination.session, reader).await?))
    }

    /// A name's id is used again after a deletion, and the new session is no concern of a turn of the old one.
    fn is_ours(&self, session: &Session) -> bool {
        self.destination.is_new || session.created_at == self.destination.session.created_at
    }

    fn adopt(&mut self, session: Session) {
        self.destination.session = session;
        self.destination.is_new = false;
    }

    /// Those who keep losing wait for a random time, so that they do not collide again.
    async fn pause(&mut self) {
        if self.conflicts > 0 {
            let longest = Duration::from_millis(self.conflicts.into()).min(LONGEST_PAUSE);
            tokio::time::sleep(longest.mul_f64(rand::random())).await;
        }
        self.conflicts += 1;
    }

    fn agent_mark(&self) -> Option<Mark> {
        self.agent.map(|agent| self.records.tenant.marker.agent(agent))
    }
}
