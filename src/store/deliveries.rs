//! Events that wait for a webhook to take them.
//!
//! The store knows which webhooks there are, so that any process that changes a plan stores its event with it, whatever
//! that process's configuration. It has only a hash of each URL.

use std::time::Duration;

use super::{
    Durability, Result, Row, Statement, Store, StoreError,
    engine::sql,
    labels::{bits, event, is_stalled, stalled_before, take_state},
    micros, now,
};
use crate::session::{Id, PlanState, SessionId, Stalling};

/// A webhook that no server has had for this long gets no more events.
const WEBHOOK_LIFE: Duration = Duration::from_hours(7 * 24);
const MAX_STALLS_AT_ONCE: u64 = 64;

/// An event, for one webhook.
pub struct Delivery {
    webhook: [u8; 16],
    /// It has the event's time.
    pub event: Id,
    pub session: SessionId,
    pub revision: Option<Id>,
    pub state: PlanState,
    pub attempts: u64,
    /// Made for the first attempt, and kept so that all are the same.
    pub body: Option<String>,
}

impl Store {
    /// From now on, a plan that enters one of `states` has an event for this URL.
    pub async fn register_webhook(&self, url: &str, states: &[PlanState]) -> Result<()> {
        let register = sql!(
            "INSERT INTO webhooks VALUES (?1, ?2, ?3, ?3) ON CONFLICT (id) DO UPDATE SET states = ?2, seen_at = ?3",
            self.webhook_id(url),
            bits(states),
            now()
        );
        self.write(vec![register.aside()], Durability::Committed).await.map(drop)
    }

    /// Nothing is written when a plan stalls, so this finds those that have, and stores one event for each.
    pub async fn note_stalls(&self, stalling: Stalling) -> Result<()> {
        let before = stalled_before(stalling);
        let stalled = sql!(
            concat!(
                "SELECT session FROM labels WHERE stall_told = 0 AND ",
                is_stalled!("?1", "?2"),
                " ORDER BY progressed_at DESC LIMIT ?3"
            ),
            before,
            stalling.turns,
            MAX_STALLS_AT_ONCE
        );
        for session in self.all(stalled, Row::take::<SessionId>).await? {
            let tell = sql!(
                concat!(
                    "UPDATE labels SET stall_told = 1 WHERE session = ?3 AND stall_told = 0 AND ",
                    is_stalled!("?1", "?2")
                ),
                before,
                stalling.turns,
                session
            );
            let event = event(session, PlanState::Stalled, now(), Some(stalling.time));
            self.write(vec![tell.required(), event], Durability::Committed).await?;
        }
        Ok(())
    }

    /// An event is not due while an earlier one of its plan waits.
    pub async fn due_delivery(&self, url: &str) -> Result<Option<Delivery>> {
        let webhook = self.webhook_id(url);
        let due = sql!(
            "SELECT event, session, revision, state, attempts, body FROM deliveries AS d
             WHERE webhook = ?1 AND due_at <= ?2 AND NOT EXISTS (SELECT 1 FROM deliveries AS earlier
                 WHERE earlier.session = d.session AND earlier.webhook = d.webhook AND earlier.event < d.event)
             ORDER BY due_at LIMIT 1",
            webhook,
            now()
        );
        let delivery = |row: &mut Row| {
            Ok(Delivery {
                webhook,
                event: row.take()?,
                session: row.take()?,
                revision: row.take()?,
                state: take_state(row)?
                    .ok_or_else(|| StoreError::new("a stored event is malformed"))?,
                attempts: row.take()?,
                body: row.take()?,
            })
        };
        self.one(due.aside(), delivery).await
    }

    /// Makes the next attempt this process's for `time`. Gives `false` if another was first.
    pub async fn lease(&self, delivery: &Delivery, body: &str, time: Duration) -> Result<bool> {
        let lease = sql!(
            "UPDATE deliveries SET attempts = attempts + 1, due_at = ?4, body = ?5
             WHERE webhook = ?1 AND event = ?2 AND attempts = ?3",
            delivery.webhook,
            delivery.event,
            delivery.attempts,
            now() + micros(time),
            body
        );
        self.write(vec![lease.required().aside()], Durability::Committed).await
    }

    pub async fn postpone(&self, delivery: &Delivery, pause: Duration) -> Result<()> {
        let postpone = sql!(
            "UPDATE deliveries SET due_at = ?3 WHERE webhook = ?1 AND event = ?2",
            delivery.webhook,
            delivery.event,
            now() + micros(pause)
        );
        self.write(vec![postpone.aside()], Durability::Committed).await.map(drop)
    }

    pub async fn remove_delivery(&self, delivery: &Delivery) -> Result<()> {
        let remove = sql!(
            "DELETE FROM deliveries WHERE webhook = ?1 AND event = ?2",
            delivery.webhook,
            delivery.event
        );
        self.write_patiently(|| vec![remove.clone().aside()].into(), Durability::Committed)
            .await
            .map(drop)
    }

    fn webhook_id(&self, url: &str) -> [u8; 16] {
        let mut id = [0; 16];
        blake3::Hasher::new_keyed(&self.secret)
            .update(b"webhook\n")
            .update(url.as_bytes())
            .finalize_xof()
            .fill(&mut id);
        id
    }
}

/// Forgets the webhooks that are in no server's configuration any more.
pub(super) fn expiry() -> [Statement; 2] {
    [
        sql!("DELETE FROM webhooks WHERE seen_at < ?1", now().saturating_sub(micros(WEBHOOK_LIFE))),
        sql!(
            "DELETE FROM deliveries WHERE (webhook, event) IN (SELECT webhook, event FROM deliveries
                 WHERE webhook NOT IN (SELECT id FROM webhooks) ORDER BY webhook, event /* FOR UPDATE */)"
        ),
    ]
}
