//! The JSON of the plan API and of `--json`. Programs rely on every field.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use super::etag;
use crate::{
    gateway::Tenant,
    plan::{Item, Plan, Provenance},
    session::{Stalling, TurnRecord},
    store::{Logged, Overview},
};

pub fn session(overview: &Overview, stalling: Stalling) -> Value {
    let session = &overview.session;
    let (plan, labels) = (overview.current(), &overview.labels);
    let abandoned = plan.items.iter().filter(|item| item.provenance.is_abandoned());
    json!({
        "id": session.id,
        "name": session.name,
        "title": labels.title.clone().or_else(|| title_of(plan)),
        "has_own_title": labels.title.is_some(),
        "status": overview.state(stalling),
        "project": labels.project,
        "client": labels.client,
        "model": labels.model,
        "owner": Tenant::owner(&session.tenant),
        "tenant": session.tenant,
        "parent": session.parent,
        "origin": session.origin,
        "revision": overview.number(),
        "etag": etag::of(session),
        "todos": todos(plan),
        "abandoned": abandoned.map(|item| &item.id).collect::<Vec<_>>(),
        "summary": plan.summary(),
        "usage": session.billing,
        "created_at": time(session.created_at),
        "active_at": time(session.active_at),
        "last_turn": overview.last_turn.as_ref().map(turn),
    })
}

pub fn turn(turn: &TurnRecord) -> Value {
    json!({
        "at": time(turn.id.micros()),
        "api": turn.api,
        "recognised_by": turn.recognised_by,
        "side": turn.summary.is_some(),
        "tool_offered": turn.offered_tool,
        "rung": turn.rung,
        "steps_down": turn.steps_down,
        "hidden_rounds": turn.hidden.as_ref().map_or(0, |hidden| hidden.rounds.len()),
        "context": turn.footprint,
        "keeper_failures": turn.state.keeper.failures,
        "shown": turn.last_listing(),
    })
}

pub fn revision(logged: &Logged) -> Value {
    let revision = &logged.revision;
    json!({
        "revision": logged.number,
        "at": time(logged.saved_at),
        "author": revision.author,
        "by": revision.by,
        "restores": revision.restores,
        "changes": revision.changes,
        "concerns": revision.concerns,
        "dropped_work": revision.dropped_work,
        "todos": todos(&revision.plan),
        "summary": revision.plan.summary(),
    })
}

/// The first line of its first item.
fn title_of(plan: &Plan) -> Option<String> {
    const MAX_CHARS: usize = 80;
    let line = plan.items.first()?.content.lines().next()?;
    Some(crate::text::shortened(line, MAX_CHARS))
}

/// Whose an item is stays in the store.
fn todos(plan: &Plan) -> Vec<Item> {
    plan.items.iter().map(|item| Item { provenance: Provenance::default(), ..item.clone() }).collect()
}

pub fn time(micros: u64) -> String {
    /// The formatter ends with the year 9999.
    const LATEST: Duration = Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_micros(micros).min(LATEST)).to_string()
}

/// The inverse of [`time`].
pub fn parse_time(text: &str) -> Option<u64> {
    humantime::parse_rfc3339(text).ok()?.duration_since(UNIX_EPOCH).ok()?.as_micros().try_into().ok()
}
