//! A row of the journal.

use crate::{
    session::{Billing, Hit, Id, Labels, Mark, Session, SessionId},
    store::{Charge, Result, Row, Statement, engine::sql, sessions::billing},
};

/// The rows past the watermark. Before the columns that [`Entry::read`] takes, each has its arrival, and says whether
/// it came after the last progress of its session's plan.
pub const UNFOLDED: &str = "
    SELECT arrival, j.at > (SELECT progressed_at FROM labels WHERE session = j.session),
        at, session, turn, parent, marks, other_marks, client, model, project, git_branch, circling,
        tenant, key, billed_model, day, owned, turns, rounds, prompt_tokens, cached_tokens, completion_tokens,
        recited_tokens, tool_tokens, estimated_tokens
    FROM journal AS j WHERE arrival > (SELECT arrival FROM watermark) ORDER BY arrival";

/// All that one commit adds to what is derived.
#[derive(Clone, Default)]
pub struct Entry {
    pub at: u64,
    /// A charge may be of no session.
    pub session: Option<SessionId>,
    pub turn: Option<Id>,
    pub parent: Option<Id>,
    /// They lead to the turn.
    pub marks: Vec<Mark>,
    /// Each with the id that it leads to. None is among `marks`.
    pub other_marks: Vec<(Mark, Id)>,
    pub labels: Labels,
    pub is_circling: Option<bool>,
    pub charge: Option<Charge>,
}

impl Entry {
    /// What it adds to its session's totals.
    pub fn billing(&self) -> Billing {
        let billed =
            |charge: &Charge| Billing { turns: self.turn.is_some().into(), ..charge.billing };
        self.charge.as_ref().map(billed).unwrap_or_default()
    }

    /// As its fold will.
    pub fn add_to(&self, session: &mut Session) {
        session.active_at = session.active_at.max(self.at);
        session.head = session.head.max(self.turn);
        session.billing += self.billing();
    }

    pub fn leads(&self) -> impl Iterator<Item = (Mark, Hit)> {
        let own = self.marks.iter().filter_map(|mark| Some((*mark, self.turn?)));
        let all = own.chain(self.other_marks.iter().copied());
        all.filter_map(|(mark, turn)| Some((mark, Hit { session: self.session?, turn })))
    }

    /// The record is the last column, so that a fold reads none of a long one.
    pub fn insertion(&self, arrival: u64, record: Option<&str>) -> Statement {
        let other_marks =
            self.other_marks.iter().flat_map(|(mark, id)| [mark.to_bytes(), id.to_bytes()]);
        let charge = self.charge.as_ref();
        let owned = charge.into_iter().flat_map(|charge| &charge.owned);
        sql!(
            "INSERT INTO journal VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17,
                 ?19, ?20, ?21, ?22, ?23, ?24, ?25, ?26, packed(?18))",
            arrival,
            self.at,
            self.session,
            self.turn,
            self.parent,
            joined(self.marks.iter().map(|mark| mark.to_bytes())),
            joined(other_marks),
            self.labels.client,
            self.labels.model,
            self.labels.project,
            self.labels.git_branch,
            self.is_circling.map(u64::from),
            charge.map(|charge| &*charge.tenant),
            charge.and_then(|charge| charge.key.as_deref()),
            charge.and_then(|charge| charge.model.as_deref()),
            charge.map_or(0, |charge| charge.day),
            joined(owned.map(|mark| mark.to_bytes())),
            record
        )
        .with_billing(charge.map(|charge| charge.billing).unwrap_or_default())
    }

    pub(super) fn read(row: &mut Row) -> Result<Self> {
        let pair = |[mark, id]: &[[u8; 16]; 2]| (Mark::from_bytes(*mark), Id::from_bytes(*id));
        Ok(Self {
            at: row.take()?,
            session: row.take()?,
            turn: row.take()?,
            parent: row.take()?,
            marks: take_marks(row)?,
            other_marks: row
                .take::<Vec<u8>>()?
                .as_chunks()
                .0
                .as_chunks()
                .0
                .iter()
                .map(pair)
                .collect(),
            labels: Labels {
                title: None,
                client: row.take()?,
                model: row.take()?,
                project: row.take()?,
                git_branch: row.take()?,
            },
            is_circling: row.take::<Option<u64>>()?.map(|flag| flag == 1),
            charge: row.take::<Option<String>>()?.map(|tenant| charge(tenant, row)).transpose()?,
        })
    }
}

fn charge(tenant: String, row: &mut Row) -> Result<Charge> {
    Ok(Charge {
        tenant,
        key: row.take()?,
        model: row.take()?,
        day: row.take()?,
        owned: take_marks(row)?,
        billing: billing(row)?,
        receipt: None,
    })
}

fn joined(items: impl Iterator<Item = [u8; 16]>) -> Vec<u8> {
    items.collect::<Vec<_>>().into_flattened()
}

fn take_marks(row: &mut Row) -> Result<Vec<Mark>> {
    Ok(row.take::<Vec<u8>>()?.as_chunks().0.iter().copied().map(Mark::from_bytes).collect())
}
