//! Records in maps, filled by real turns.

use std::{
    collections::{BTreeMap, HashMap},
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use futures_util::FutureExt;
use serde_json::Value;

use crate::{
    recognise::{Company, Declared, Lookup, Recognised, Records, recognise},
    session::{
        Clue, Evidence, Hit, Hits, Id, Mark, Marked, Naming, Revision, Session, SessionId,
        Standing, State, SummaryRecord, TurnRecord,
    },
    turn::{
        Commit,
        tests::kit::{OPTIONS, drive, marker, plain_turn, replied},
    },
    wire::{Api, Document, Part, Request},
};

#[derive(Default)]
pub struct Maps {
    sessions: HashMap<SessionId, Session>,
    turns: BTreeMap<(SessionId, Id), Arc<TurnRecord>>,
    summaries: HashMap<Hit, SummaryRecord>,
    revisions: HashMap<Id, Arc<Revision>>,
    marks: HashMap<Mark, BTreeMap<SessionId, Id>>,
    clock: AtomicU64,
}

/// What a request shows outside its body.
pub type Shown = (Option<Naming>, Declared);

/// How a request was recognised.
#[derive(Debug)]
pub struct Verdict {
    pub clue: Clue,
    pub session: Session,
    pub is_side: bool,
    /// The items of the plan that its turn started with.
    pub plan: Vec<String>,
}

impl Maps {
    /// Recognises `request`, plays a turn in which the model replies with `parts`, and stores it.
    pub fn turn(
        &mut self,
        (naming, declared): Shown,
        request: Value,
        parts: impl Into<Vec<Part>>,
    ) -> Verdict {
        let document = Document::parse(request.to_string()).unwrap();
        let request = Request::read(Api::Chat, &document).unwrap();
        let marker = marker();
        let evidence = Evidence::new(&request, &marker);
        let Recognised { start, destination, .. } =
            recognise(self, &evidence, naming.as_ref(), declared, Company::Session)
                .now_or_never()
                .unwrap()
                .unwrap();
        let items = start.plan.iter().flat_map(|revision| &revision.plan.items);
        let verdict = Verdict {
            clue: start.clue,
            session: destination.session.clone(),
            is_side: start.is_side,
            plan: items.map(|item| item.content.clone()).collect(),
        };

        let turn = plain_turn(&document, &evidence, OPTIONS, start);
        let notes = drive(turn, vec![replied(parts)], None);
        self.revisions.extend(notes.revisions.into_iter().map(|revision| (revision.id, revision)));
        let mut session = destination.session;
        let Commit { turn, summary, .. } = notes.outcome.commit;
        if let Some(turn) = &turn {
            session.head = Some(turn.record.id);
            let State { revision, bulletin, .. } = turn.record.state;
            session.standing = Standing { revision, bulletin };
        }
        let mut leads = Vec::new();
        if let Some(Marked { record, marks, .. }) = turn {
            leads.push((record.id, marks));
            self.turns.insert((session.id, record.id), record);
        }
        if let Some(Marked { record, marks, .. }) = summary {
            leads.push((record.id, marks));
            self.summaries
                .insert(Hit { session: session.id, turn: record.id }, Arc::unwrap_or_clone(record));
        }
        for (id, marks) in leads {
            for mark in marks {
                self.marks.entry(mark).or_default().insert(session.id, id);
            }
        }
        self.sessions.insert(session.id, session);
        verdict
    }

    fn tick(&self) -> u64 {
        self.clock.fetch_add(1, Relaxed) + 1
    }
}

impl Records for Maps {
    fn look_up(&self, marks: Vec<Mark>, _: Option<SessionId>, hits: &mut Hits) -> impl Lookup<()> {
        for mark in marks {
            if hits.note_asked(mark) {
                for (session, turn) in self.marks.get(&mark).into_iter().flatten().take(Hits::LIMIT)
                {
                    hits.add(mark, Hit { session: *session, turn: *turn });
                    hits.sessions.insert(*session, self.sessions[session].clone());
                }
            }
        }
        ready(Ok(()))
    }

    fn session(&self, id: SessionId) -> impl Lookup<Option<Session>> {
        ready(Ok(self.sessions.get(&id).cloned()))
    }

    fn session_named(&self, name: &str) -> impl Lookup<Option<Session>> {
        self.session(marker().session(name, None))
    }

    fn ancestry(
        &self,
        session: SessionId,
        tip: Option<Id>,
        count: usize,
    ) -> impl Lookup<Vec<Arc<TurnRecord>>> {
        let turn = |id: Option<Id>| self.turns.get(&(session, id?)).cloned();
        ready(Ok(std::iter::successors(turn(tip), |child| turn(child.parent))
            .take(count)
            .collect()))
    }

    fn turns_after(&self, session: SessionId, turn: Id) -> impl Lookup<Vec<(Id, Option<Id>)>> {
        let later = self.turns.iter().filter(|((of, id), _)| *of == session && *id > turn);
        ready(Ok(later.map(|(_, record)| (record.id, record.parent)).collect()))
    }

    fn summary(&self, hit: Hit) -> impl Lookup<Option<SummaryRecord>> {
        ready(Ok(self.summaries.get(&hit).cloned()))
    }

    fn revision(&self, _: SessionId, id: Option<Id>) -> impl Lookup<Option<Arc<Revision>>> {
        ready(Ok(id.and_then(|id| self.revisions.get(&id).cloned())))
    }

    fn new_session(&self, name: Option<&str>) -> Session {
        let id = name.map_or_else(
            || SessionId::new(self.tick().into()),
            |name| marker().session(name, None),
        );
        Session { name: name.map(str::to_owned), ..Session::new(id, "test", 0) }
    }

    fn new_id(&self) -> Id {
        Id::new(self.tick(), 0)
    }
}
