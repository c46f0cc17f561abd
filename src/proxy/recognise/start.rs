//! From what the evidence led to, to the session that the turn is in and the plan that it starts with.

use std::sync::Arc;

use super::{Found, Lead, Place, Recognised, Search};
use crate::{
    plan::Plan,
    session::{Author, Clue, Id, Revision, Session, SessionId, State, TurnRecord, Verdict},
    store::{self, Result},
    turn::Start,
    wire::Role,
};

/// A call is recent, as the source of a sub-agent's task, until this many turns have followed it.
const RECENT_TURNS: usize = 32;

impl<'r> Search<'_, 'r> {
    pub(super) async fn start(mut self, lead: Lead) -> Result<Recognised<'r>> {
        let clue = if matches!(lead, Lead::Doubt) { Clue::Tie } else { Clue::New };
        let found = match lead {
            Lead::Turn(found) => self.session(found.session).await?.map(|session| (found, session)),
            _ => None,
        };
        let (start, mut place) = match (found, self.named.clone()) {
            (Some((found, origin)), Some((named, is_new)))
                if !self.is_under_name(origin.id) && self.side.is_none() =>
            {
                self.fork(found, origin, named, is_new).await?
            }
            (Some((found, session)), _) => {
                (self.continuing(&session, found).await?, Place::of(session, false))
            }
            (None, Some((named, false))) => self.by_name(named).await?,
            (None, Some((named, true))) => (self.fresh(clue), Place::of(named, true)),
            (None, None) => {
                let parent = self.delegator().await?;
                let session =
                    Session { parent, listed: self.side.is_none(), ..self.tenant.new_session(None) };
                (self.fresh(if parent.is_some() { Clue::SubAgent } else { clue }), Place::of(session, true))
            }
        };
        tracing::debug!(
            session = %place.session.id,
            by = start.clue.name(),
            is_new = place.is_new,
            named = self.named.is_some(),
            side = start.side.is_some(),
            continues = start.branch.first().map(|turn| tracing::field::debug(turn.id)),
            open_items = start.plan.as_ref().map_or(0, |revision| revision.plan.open_items().count()),
            replies_held = self.evidence.request.replies().count(),
            "recognised"
        );
        if self.may_summarise(&start) {
            let lines = self.lines();
            let known = lines.summary_marks().chain(lines.quotes(true).1).collect();
            self.look_up(known).await?;
            (place.lines, place.hits) = (self.lines, self.hits);
        }
        Ok(Recognised { start, place })
    }

    /// A summariser that has no profile asks without tools: after replaying the conversation, or out of the blue.
    fn may_summarise(&self, start: &Start) -> bool {
        let request = self.evidence.request;
        let asks = request.tail().is_some_and(|at| request.entries[at].role == Role::User);
        let replays = start.state.had_tools && start.position.is_some();
        let opens = start.branch.is_empty() && self.named.is_none() && request.replies().next().is_none();
        start.side.map_or(asks && request.tools.is_empty() && (replays || opens), |side| side.summarises)
    }

    async fn session(&self, id: SessionId) -> Result<Option<Session>> {
        match self.hits.sessions.get(&id) {
            Some(session) => Ok(Some(session.clone())),
            None => self.store.session(id).await,
        }
    }

    fn fresh(&self, clue: Clue) -> Start {
        Start {
            id: store::new_id(),
            clue,
            side: self.side,
            branch: Vec::new(),
            position: None,
            linked: false,
            state: State::default(),
            plan: None,
            before_mirroring: None,
        }
    }

    /// Starts from a turn of `session`, with the plan as it stood there unless a person has edited it since.
    async fn continuing(&self, session: &Session, found: Found) -> Result<Start> {
        let Found { turn, clue, position, .. } = found;
        let mut start = Start {
            id: store::new_id().after(Some(turn.id).max(session.head)),
            branch: self.store.ancestry(session.id, Some(turn.id), turn.reach + 1).await?,
            position,
            linked: clue == Clue::Link,
            state: turn.state.clone(),
            ..self.fresh(clue)
        };
        // What one API's upstream refused says nothing of another's.
        start.state.tool_refused &= turn.api == self.evidence.request.api;
        match session.edit.filter(|edit| start.state.edit != Some(*edit)) {
            Some(edit) => start.state.take_edit(edit),
            None => {
                if let Some(mirrored) = &turn.mirrored {
                    start.before_mirroring = Some(self.store.revision(session.id, mirrored.before).await?);
                }
            }
        }
        start.plan = self.store.revision(session.id, start.state.revision).await?;
        Ok(start)
    }

    /// A request that holds no known turn: a resumed run, which takes over the current plan, or a sub-agent.
    async fn by_name(&mut self, named: Session) -> Result<(Start, Place<'r>)> {
        let head = self.store.ancestry(named.id, named.head, 1).await?.pop();
        if self.side.is_none() && self.is_sub_agent(head.as_deref()).await? {
            let child = Session { parent: Some(named.id), ..self.tenant.new_session(None) };
            return Ok((self.fresh(Clue::SubAgent), Place::of(child, true)));
        }
        let mut start = match head {
            Some(turn) => {
                self.continuing(&named, Found { session: named.id, turn, clue: Clue::Name, position: None })
                    .await?
            }
            None => self.fresh(Clue::Name),
        };
        self.take_current_plan(&mut start, &named).await?;
        Ok((start, Place::of(named, false)))
    }

    /// A name whose request holds another session's turn. It gets that branch, and its plan unless it has one of its own.
    async fn fork(
        &self,
        found: Found,
        origin: Session,
        mut named: Session,
        is_new: bool,
    ) -> Result<(Start, Place<'r>)> {
        let mut start = Start { clue: Clue::Copy, ..self.continuing(&origin, found).await? };
        start.id = start.id.after(named.head);
        let keeps_own_plan =
            named.revision.is_some() && (named.origin != Some(origin.id) || named.edit.is_some());
        let mut copied_plan = None;
        if keeps_own_plan {
            self.take_current_plan(&mut start, &named).await?;
        } else {
            let copy = |revision: &Arc<Revision>| {
                Revision::new(
                    Id::new(start.id.micros(), rand::random()),
                    Plan::NONE,
                    revision.plan.clone(),
                    Author::Copy,
                    Vec::new(),
                )
            };
            copied_plan = start.plan.as_ref().map(copy).map(Arc::new);
            (start.state.revision, start.state.edit) = (copied_plan.as_ref().map(|copy| copy.id), None);
            start.plan.clone_from(&copied_plan);
        }
        named.origin = named.origin.or(is_new.then_some(origin.id));
        let place = Place { copied_turns: start.branch.clone(), copied_plan, ..Place::of(named, is_new) };
        Ok((start, place))
    }

    async fn take_current_plan(&self, start: &mut Start, session: &Session) -> Result<()> {
        if start.state.revision != session.revision {
            (start.state.ids_given_in, start.before_mirroring) = (None, None);
            start.state.edit_untold = session.revision == session.edit && session.edit.is_some();
        }
        (start.state.revision, start.state.edit) = (session.revision, session.edit);
        start.plan = self.store.revision(session.id, session.revision).await?;
        Ok(())
    }

    async fn is_sub_agent(&mut self, head: Option<&TurnRecord>) -> Result<bool> {
        let Some(head) = head else { return Ok(false) };
        Ok(self.evidence.lacks_tool_awaited_by(head) || self.delegator().await?.is_some())
    }

    /// The session whose recent call had this conversation's task in its arguments.
    async fn delegator(&mut self) -> Result<Option<SessionId>> {
        if self.side.is_some() {
            return Ok(None);
        }
        let tasks = self.lines().tasks();
        self.look_up(tasks.clone()).await?;
        let mut hits = match self.hits.verdict(&tasks) {
            Verdict::Nothing => Vec::new(),
            Verdict::One(hit) => vec![hit],
            Verdict::Tie(hits) => hits,
        };
        match self.named {
            Some(_) => hits.retain(|hit| self.is_under_name(hit.session)),
            None if hits.len() > 1 => hits.clear(),
            None => {}
        }
        for hit in hits {
            if self.store.turns_after(hit.session, hit.turn).await?.len() <= RECENT_TURNS {
                return Ok(Some(hit.session));
            }
        }
        Ok(None)
    }
}

impl Place<'_> {
    fn of(session: Session, is_new: bool) -> Self {
        Self {
            session,
            is_new,
            copied_turns: Vec::new(),
            copied_plan: None,
            lines: None,
            hits: Default::default(),
        }
    }
}
