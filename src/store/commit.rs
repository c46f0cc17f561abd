//! Commits a turn, with its marks and revisions, in one transaction.

use std::sync::Arc;

use super::{
    Durability, Result, Statement, Store, engine::sql, now, plans::append_revision, sessions::creation,
    to_json,
};
use crate::session::{Billing, Mark, Revision, Session, State, TurnRecord};

/// What a turn adds to its session, at its end or after a hidden round.
pub struct Commit<'c> {
    pub session: &'c Session,
    /// Without this, a commit to a session that has been deleted is dropped.
    pub creates: bool,
    /// Another session's turns, which this one's branch begins with.
    pub copied: &'c [Arc<TurnRecord>],
    pub revisions: &'c [Arc<Revision>],
    pub turn: Option<(Arc<TurnRecord>, Vec<Mark>)>,
    /// Makes this branch the session's current one, unless a person has edited the plan since.
    pub current: Option<&'c State>,
    pub billing: Billing,
    pub sync: bool,
}

impl Store {
    pub async fn commit(&self, commit: Commit<'_>) -> Result<()> {
        let id = commit.session.id;
        let revisions = commit
            .revisions
            .iter()
            .map(|revision| Ok((revision, to_json(revision)?)))
            .collect::<Result<Vec<_>>>()?;
        let own = commit.turn.as_ref().map(|(turn, _)| turn);
        let turns = commit
            .copied
            .iter()
            .chain(own)
            .map(|turn| Ok((turn, to_json(turn)?)))
            .collect::<Result<Vec<_>>>()?;

        let statements = || {
            let mut statements = Vec::from_iter(commit.creates.then(|| creation(commit.session)));
            statements.push(commit.progress());
            statements
                .extend(revisions.iter().flat_map(|(revision, json)| append_revision(id, revision.id, json)));
            statements.extend(turns.iter().map(|(turn, json)| {
                let insert = sql!(
                    "INSERT INTO turns VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING",
                    id,
                    turn.id,
                    turn.parent,
                    u64::from(turn.summary.is_some()),
                    *json
                );
                // Its being there already means that this is a retry of a commit that worked.
                Statement { required: own.is_some_and(|own| own.id == turn.id), ..insert }
            }));
            if let Some((turn, marks)) = &commit.turn {
                statements.extend(marks.iter().map(|mark| {
                    sql!(
                        "INSERT INTO marks VALUES (?1, ?2, ?3) ON CONFLICT (mark, session) DO UPDATE SET turn = excluded.turn",
                        *mark, id, turn.id
                    )
                }));
            }
            statements
        };
        let durability = if commit.sync { Durability::Synced } else { Durability::Committed };
        self.write_patiently(statements, durability).await?;
        for (revision, json) in &revisions {
            self.revisions.put(id, revision.id, Arc::clone(revision), json.len());
        }
        for (turn, json) in &turns {
            self.turns.put(id, turn.id, Arc::clone(turn), json.len());
        }
        Ok(())
    }
}

impl<'c> Commit<'c> {
    /// A commit that adds nothing.
    pub fn to(session: &'c Session, creates: bool) -> Self {
        Self {
            session,
            creates,
            copied: &[],
            revisions: &[],
            turn: None,
            current: None,
            billing: Billing::default(),
            sync: false,
        }
    }

    /// Comes first, so that it locks the session's row.
    fn progress(&self) -> Statement {
        let billing = self.billing;
        let state = self.current;
        // PostgreSQL refuses a sum that overflows, and an upstream can report any count.
        let credible = |tokens: u64| tokens.min(u32::MAX.into());
        let head = match &self.turn {
            Some((turn, _)) if state.is_some() => Some(turn.id),
            _ => None,
        };
        sql!(
            "UPDATE sessions SET active_at = ?2, head = coalesce(?3, head),
                 revision = CASE WHEN ?4 = 1 AND edit IS NOT DISTINCT FROM ?5 THEN ?6 ELSE revision END,
                 turns = turns + ?7, rounds = rounds + ?8, prompt_tokens = prompt_tokens + ?9,
                 cached_tokens = cached_tokens + ?10, completion_tokens = completion_tokens + ?11,
                 recited_tokens = recited_tokens + ?12, tool_tokens = tool_tokens + ?13
             WHERE id = ?1",
            self.session.id,
            now(),
            head,
            u64::from(state.is_some()),
            state.and_then(|state| state.edit),
            state.and_then(|state| state.revision),
            billing.turns,
            billing.rounds,
            credible(billing.prompt_tokens),
            credible(billing.cached_tokens),
            credible(billing.completion_tokens),
            billing.recited_tokens,
            billing.tool_tokens
        )
        .required()
    }
}
