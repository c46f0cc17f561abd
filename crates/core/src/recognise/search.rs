//! What the rules share while they work on one request.

use std::sync::Arc;

use super::Records;
use crate::{
    recognise::records::Result,
    session::{
        Clue, Evidence, Hit, Hits, Lines, Mark, Session, SessionId, Side, Summariser,
        SummaryRecord, TurnRecord,
    },
};

pub(super) struct Search<'s, 'r, R> {
    pub records: &'s R,
    pub evidence: &'s Evidence<'r>,
    pub named: Option<Named>,
    pub declared: Declared,
    /// Every mark that has been looked up, so that none is looked up twice.
    pub hits: Hits,
    /// Read only if a rule asks, since that costs more than all the rest.
    pub lines: Option<Lines<'r>>,
    /// The request goes on from a side request's reply, so that reply is no summary to it.
    pub continues_side: bool,
    /// A message of the request quotes replies of ours.
    pub quotes_replies: bool,
    /// The summary in the request that led to a turn.
    pub summary: Option<SummaryRecord>,
    /// A summary in the request whose conversation is not known.
    pub orphan: Option<SummaryRecord>,
}

/// What a request shows by itself of its kind, before anything is looked up. `kind.rs` reads it.
#[derive(Clone, Copy)]
pub struct Declared {
    pub side: Option<Side>,
    /// What its reply is, if it is marked as a summary.
    pub summariser: Summariser,
    /// It only asks for its size, and may leave out its instructions and its tools for that.
    pub is_count: bool,
}

/// The session that a request names.
#[derive(Clone)]
pub(super) struct Named {
    pub session: Session,
    pub is_new: bool,
    pub is_shared: bool,
}

/// What a rule came to.
pub(super) enum Lead {
    Nothing,
    /// The evidence fits several sessions.
    Doubt,
    Turn(Found),
}

pub(super) struct Found {
    pub session: SessionId,
    pub turn: Arc<TurnRecord>,
    pub clue: Clue,
    /// Where that turn's reply is in the request. Without it, the request is not taken to replay the conversation.
    pub position: Option<usize>,
}

impl<'s, 'r, R: Records> Search<'s, 'r, R> {
    pub fn new(
        records: &'s R,
        evidence: &'s Evidence<'r>,
        named: Option<Named>,
        declared: Declared,
    ) -> Self {
        Self {
            records,
            evidence,
            named,
            declared,
            quotes_replies: false,
            hits: Hits::default(),
            lines: None,
            continues_side: false,
            summary: None,
            orphan: None,
        }
    }

    pub async fn look_up(&mut self, marks: Vec<Mark>) -> Result<()> {
        let stored_name = self.named.as_ref().filter(|named| !named.is_new);
        let named = stored_name.map(|named| named.session.id);
        self.records.look_up(marks, named, &mut self.hits).await
    }

    pub async fn session(&self, id: SessionId) -> Result<Option<Session>> {
        match self.hits.sessions.get(&id) {
            Some(session) => Ok(Some(session.clone())),
            None => self.records.session(id).await,
        }
    }

    pub async fn turn(&self, hit: Hit) -> Result<Option<Arc<TurnRecord>>> {
        Ok(self.records.ancestry(hit.session, Some(hit.turn), 1).await?.pop())
    }

    pub async fn load(
        &self,
        hit: Hit,
        clue: Clue,
        position: Option<usize>,
    ) -> Result<Option<Found>> {
        let turn = self.turn(hit).await?;
        Ok(turn.map(|turn| Found { session: hit.session, turn, clue, position }))
    }

    pub fn lines(&mut self) -> &Lines<'r> {
        self.lines.get_or_insert_with(|| Lines::new(self.evidence.request, self.evidence.marker))
    }

    /// Whether the request is of one of the agents that may share this session's plan.
    pub fn shares(&self, id: SessionId) -> bool {
        self.named.as_ref().is_some_and(|named| named.is_shared && named.session.id == id)
    }

    /// Whether the request's name covers this session: it is the name's own, or an unnamed sub-agent's of it.
    pub fn is_under_name(&self, id: SessionId) -> bool {
        let Some(Named { session: named, .. }) = &self.named else { return false };
        let is_child =
            |session: &Session| session.parent == Some(named.id) && session.name.is_none();
        id == named.id || self.hits.sessions.get(&id).is_some_and(is_child)
    }
}
