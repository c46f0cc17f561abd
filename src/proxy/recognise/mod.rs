//! Finds the session and the turn that a request continues, trying the evidence from strongest to weakest.

mod start;
mod summaries;
mod turns;

use std::sync::Arc;

use crate::{
    gateway::Tenant,
    session::{
        Clue, Evidence, Hit, Hits, Lines, Mark, Naming, Revision, Session, SessionId, Side, TurnRecord,
    },
    store::{Result, Store},
    turn::Start,
};

/// What is known of a request before the store is asked.
#[derive(Default)]
pub struct Question {
    pub naming: Option<Naming>,
    pub side: Option<Side>,
    /// A new name may take over a plan that was written for it.
    pub takes_seed: bool,
}

pub struct Recognised<'r> {
    pub start: Start,
    pub place: Place<'r>,
}

/// Where a turn is to be committed.
pub struct Place<'r> {
    pub session: Session,
    pub is_new: bool,
    /// What a fork takes with it from the session that it began in.
    pub copied_turns: Vec<Arc<TurnRecord>>,
    pub copied_plan: Option<Arc<Revision>>,
    /// For a summariser's request: its lines, and what they led to.
    pub lines: Option<Lines<'r>>,
    pub hits: Hits,
}

enum Lead {
    Nothing,
    /// The evidence fits several sessions.
    Doubt,
    Turn(Found),
}

struct Found {
    session: SessionId,
    turn: Arc<TurnRecord>,
    clue: Clue,
    /// Where that turn's reply is in the request.
    position: Option<usize>,
}

struct Search<'s, 'r> {
    store: &'s Store,
    tenant: &'s Tenant,
    evidence: &'s Evidence<'r>,
    side: Option<Side>,
    /// The session that the request names, and whether it has yet to be stored.
    named: Option<(Session, bool)>,
    hits: Hits,
    lines: Option<Lines<'r>>,
    /// The request goes on from a side request's reply, so that reply is no summary to it.
    continues_side: bool,
    /// A summary in the request whose conversation is not known.
    orphan: Option<Arc<TurnRecord>>,
}

impl Question {
    pub async fn answer<'r>(
        self,
        store: &Store,
        tenant: &Tenant,
        evidence: &Evidence<'r>,
    ) -> Result<Recognised<'r>> {
        let named = match &self.naming {
            Some(naming) => Some(named_session(store, tenant, naming, self.takes_seed).await?),
            None => None,
        };
        let mut search = Search {
            store,
            tenant,
            evidence,
            side: self.side,
            named,
            hits: Hits::default(),
            lines: None,
            continues_side: false,
            orphan: None,
        };
        let lead = search.lead().await?;
        search.join_orphan(&lead).await?;
        search.start(lead).await
    }
}

impl<'r> Search<'_, 'r> {
    async fn lead(&mut self) -> Result<Lead> {
        let mut lead = self.by_probes(self.evidence.likely_probes()).await?;
        if matches!(lead, Lead::Nothing) && self.evidence.request.link.is_none() {
            lead = self.by_probes(self.evidence.all_probes()).await?;
        }
        match lead {
            Lead::Doubt => Ok(Lead::Doubt),
            // An agent's ordinary next request, which needs none of its lines read.
            Lead::Turn(found)
                if self.side.is_none_or(|side| !side.summarises) && self.follows_head(&found) =>
            {
                Ok(Lead::Turn(found))
            }
            Lead::Turn(found) => self.weigh_against_summary(found).await,
            Lead::Nothing => {
                let summary = self.held_summary().await?;
                if let Some(quoted) = self.by_quotes(&summary).await? {
                    return Ok(Lead::Turn(quoted));
                }
                match summary {
                    Lead::Nothing => self.by_probes(self.evidence.text_probes()).await,
                    Lead::Turn(summarised) => self.tip_after(summarised).await.map(Lead::Turn),
                    Lead::Doubt => Ok(Lead::Doubt),
                }
            }
        }
    }

    fn follows_head(&self, found: &Found) -> bool {
        let is_head =
            self.hits.sessions.get(&found.session).is_some_and(|session| session.head == Some(found.turn.id));
        is_head && !self.evidence.was_rewritten_since(&found.turn) && !self.may_be_a_likeness(found)
    }

    async fn look_up(&mut self, marks: Vec<Mark>) -> Result<()> {
        let named = self.named.as_ref().filter(|(_, is_new)| !is_new).map(|(session, _)| session.id);
        self.store.look_up(marks, named, &mut self.hits).await
    }

    async fn load(&self, hit: Hit, clue: Clue, position: Option<usize>) -> Result<Option<Found>> {
        let turn = self.store.turn(hit.session, hit.turn).await?;
        Ok(turn.map(|turn| Found { session: hit.session, turn, clue, position }))
    }

    fn lines(&mut self) -> &Lines<'r> {
        self.lines.get_or_insert_with(|| Lines::new(self.evidence.request, self.evidence.marker))
    }

    /// Whether a request under our name may be in this session: the name's own, or a sub-agent's that shares the name.
    fn is_under_name(&self, id: SessionId) -> bool {
        self.named.as_ref().is_some_and(|(named, _)| {
            let is_child = |session: &Session| session.parent == Some(named.id) && session.name.is_none();
            id == named.id || self.hits.sessions.get(&id).is_some_and(is_child)
        })
    }
}

async fn named_session(
    store: &Store,
    tenant: &Tenant,
    naming: &Naming,
    takes_seed: bool,
) -> Result<(Session, bool)> {
    let (name, marker) = (&naming.name, &tenant.marker);
    let mut stored = tenant.session(store, name).await?;
    if stored.is_none() && takes_seed {
        stored = tenant.claim_seed(store, name).await?;
    }
    let Some(agent) = &naming.agent else {
        let parent = naming.parent.as_ref().map(|parent| marker.session(parent, None));
        return Ok(stored.map_or_else(
            || (Session { parent, ..tenant.new_session(Some(name)) }, true),
            |stored| (stored, false),
        ));
    };
    let parent = stored.map_or_else(|| marker.session(name, None), |stored| stored.id);
    let id = marker.session(&parent.to_string(), Some(agent));
    let new = || (Session { id, parent: Some(parent), ..tenant.new_session(None) }, true);
    Ok(store.session(id).await?.map_or_else(new, |stored| (stored, false)))
}
