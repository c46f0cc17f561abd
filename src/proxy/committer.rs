//! Writes a turn to the store: the plan after each hidden round, and all the rest at its end.

use std::time::Duration;

use super::{Exchange, TenantRecords, seed::Seed};
use crate::{
    config::OnFailure,
    gateway::{Code, Problem, RunScope, SessionSlot},
    plan::AgentId,
    recognise::{self, Addressee, Destination, Recognised, Start},
    session::{Id, Labels, News, Session, SessionId, Standing},
    store::{self, Charge, Stamp},
    turn::{Commit, Event},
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
        if let Some((session, summary)) = traced_summary {
            let commit = Commit { summary: Some(summary), ..Commit::default() };
            store.commit(&Destination::new(session, false), &commit, Stamp::default()).await?;
        }
        // A summary of unknown origin is kept in a session too.
        let is_stored =
            purpose != Purpose::Count && (!start.is_side || start.summary_prompt.is_some());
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
            is_turn: purpose == Purpose::Turn && !start.is_side,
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
    pub async fn save(&mut self, write: &Commit) -> Result<Event, Problem> {
        if !self.has_failed {
            let saved = match write.change.filter(|_| !write.moves_plan()) {
                Some(unmoved) => self.check_for_news(unmoved.from).await.map_err(Problem::from),
                None => self.store(write, None).await,
            };
            self.has_failed = saved.is_err();
            if !self.has_failed || self.on_failure == OnFailure::Refuse {
                return saved;
            }
        }
        Ok(if write.moves_plan() {
            Event::NotSaved("the plan could not be stored")
        } else {
            Event::Ready
        })
    }

    /// Stores the end of the turn. That ends as usual if its session has been deleted.
    pub async fn commit(&mut self, commit: &Commit, charge: &Charge) -> Result<Event, Problem> {
        // A bill alone begins no session.
        let has_bill = charge.billing.rounds > 0 && !self.destination.is_new;
        let has_anything = commit.turn.is_some() || commit.summary.is_some() || has_bill;
        if !has_anything || self.has_failed || self.seed.is_anothers() {
            return Ok(Event::Ready);
        }
        match self.store(commit, Some(charge)).await {
            Ok(overtaken @ Event::Overtaken(_)) => Ok(overtaken),
            Err(problem) if self.on_failure == OnFailure::Refuse => Err(problem),
            _ => Ok(Event::Ready),
        }
    }

    async fn store(&mut self, commit: &Commit, charge: Option<&Charge>) -> Result<Event, Problem> {
        while self.conflicts < MAX_CONFLICTS {
            if self
                .records
                .store
                .commit(&self.destination, commit, self.stamp(commit, charge))
                .await?
            {
                self.destination.is_new = false;
                self.slot = None;
                self.has_charged |= charge.is_some();
                self.has_just_looked = false;
                if let Some(change) = commit.change {
                    self.destination.session.standing = change.to;
                    self.has_written |= !commit.revisions.is_empty();
                }
                self.tell_run();
                return Ok(Event::Ready);
            }
            self.pause().await;

            let had_plan = self.destination.session.standing.revision.is_some();
            match (self.records.store.session(self.destination.session.id).await?, commit.change) {
                (Some(session), change) if self.is_ours(&session) => {
                    self.adopt(session);
                    self.has_just_looked = true;
                    if let Some(change) = change {
                        return Ok(Event::Overtaken(self.news_since(change.from).await?));
                    }
                }
                // A session without a plan is deleted to make room, which must not cost the first plan.
                (None, Some(_)) if !had_plan => self.destination.is_new = true,
                _ => {
                    tracing::info!(session = %self.destination.session.id, "the session was deleted during a turn");
                    return Ok(Event::NotSaved("the user has deleted the plan"));
                }
            }
        }
        Err(Code::StoreUnavailable
            .because("too many agents are writing this plan at once; retry shortly")
            .retry_after(1))
    }

    fn stamp<'c>(&self, commit: &Commit, charge: Option<&'c Charge>) -> Stamp<'c> {
        let is_heard = commit.change.is_some()
            || commit.turn.as_ref().is_some_and(|turn| turn.record.is_finished());
        Stamp {
            // Other agents' turns must not hold this one up, so later turns that have just been looked at do not count.
            newest_turn: (!self.has_just_looked).then_some(self.turn),
            agent: self
                .agent
                .filter(|_| is_heard)
                .map(|agent| self.records.tenant.marker.agent(agent)),
            // A side request may go to another model.
            labels: if self.is_turn { self.labels.clone() } else { Labels::default() },
            charge,
            sync: commit.turn.is_some() && (self.has_written || !commit.revisions.is_empty()),
        }
    }

    /// The turn is overtaken if the plan no longer stands where it last saw it.
    pub async fn check_for_news(&mut self, seen: Standing) -> store::Result<Event> {
        let session = self.records.store.session(self.destination.session.id).await?;
        let has_moved = |session: &Session| self.is_ours(session) && session.standing != seen;
        let Some(session) = session.filter(has_moved) else { return Ok(Event::Ready) };
        if self.conflicts >= MAX_CONFLICTS / 2 {
            return Ok(Event::Ready);
        }
        self.conflicts += 1;
        self.adopt(session);
        self.news_since(seen).await.map(Event::Overtaken)
    }

    async fn news_since(&self, seen: Standing) -> store::Result<Box<News>> {
        let reader = Addressee { turn: self.turn, agent: self.agent, bulletin: seen.bulletin };
        let marker = &self.records.tenant.marker;
        Ok(Box::new(
            recognise::read_again(&self.records, marker, &self.destination.session, reader).await?,
        ))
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
}
