//! The JSON of the plan API, of webhooks and of `--json`. Programs rely on every field.
//!
//! The server writes these types, the commands read them, and `openapi.json` is made from them and their comments.

use std::{
    fmt,
    time::{Duration, UNIX_EPOCH},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    gateway::Tenant,
    plan::{AgentId, Changes, Concern, DroppedWork, Item, Plan, Prose, Provenance, Summary},
    session::{
        Author, Billing, Course, Footprint, Id, PlanState, Session, Stall, Stalling, TurnRecord,
    },
    store::{Logged, Overview},
    wire::Api,
};

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Session")]
pub struct SessionView {
    #[schemars(pattern("^pt_[0-9a-f]{24}$"))]
    pub id: String,
    pub name: Option<String>,
    /// The plan's first item, unless a person has given one
    pub title: Option<String>,
    /// A person gave it its title
    pub has_own_title: bool,
    /// Null with no plan, unless it is stalled
    pub status: Option<PlanState>,
    /// Why its status is `stalled`
    pub stalled_by: Option<Stall>,
    pub project: Option<String>,
    /// The git branch that `plantail run` last worked on it under
    pub git_branch: Option<String>,
    pub client: Option<String>,
    pub model: Option<String>,
    pub owner: Option<String>,
    pub tenant: String,
    /// The session whose sub-agent this is
    pub parent: Option<String>,
    /// The session that this one was forked from
    pub origin: Option<String>,
    /// 0 before the first write
    pub revision: u64,
    pub etag: String,
    #[schemars(with = "Vec<Item>")]
    pub todos: Plan,
    #[serde(flatten)]
    pub prose: Prose,
    /// The ids of the items that a model cancelled and did not write
    pub abandoned: Vec<String>,
    /// The open items of a shared plan that an agent has taken
    pub taken: Vec<TakenView>,
    pub summary: Summary,
    pub usage: Billing,
    pub created_at: Timestamp,
    pub active_at: Timestamp,
    pub last_turn: Option<TurnView>,
}

impl SessionView {
    pub fn new(overview: &Overview, stalling: Stalling) -> Self {
        let Overview { session, labels, .. } = overview;
        let plan = overview.current();
        let abandoned = plan.items.iter().filter(|item| item.provenance.is_abandoned());
        Self {
            id: session.id.to_string(),
            name: session.name.clone(),
            title: labels.title.clone().or_else(|| title_of(plan)),
            has_own_title: labels.title.is_some(),
            status: overview.state(stalling),
            stalled_by: overview.stall(stalling),
            project: labels.project.clone(),
            git_branch: labels.git_branch.clone(),
            client: labels.client.clone(),
            model: labels.model.clone(),
            owner: Tenant::owner(&session.tenant).map(str::to_owned),
            tenant: session.tenant.clone(),
            parent: session.parent.map(|id| id.to_string()),
            origin: session.origin.map(|id| id.to_string()),
            revision: overview.number(),
            etag: etag(session),
            todos: without_provenance(plan),
            prose: plan.prose.clone(),
            abandoned: abandoned.map(|item| item.id.clone()).collect(),
            taken: plan.open_items().filter_map(|item| TakenView::new(item, overview)).collect(),
            summary: plan.summary(),
            usage: session.billing,
            created_at: Timestamp::new(session.created_at),
            active_at: Timestamp::new(session.active_at),
            last_turn: overview
                .last_turn
                .as_ref()
                .map(|turn| TurnView::new(turn.id, &turn.course, Some(turn))),
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Taken")]
pub struct TakenView {
    /// The item's
    pub id: String,
    /// The label of the conversation that started it
    pub agent: String,
    pub client: Option<String>,
}

impl TakenView {
    fn new(item: &Item, overview: &Overview) -> Option<Self> {
        let holder = item.provenance.started_by?;
        let known = overview.clients.iter().find(|(agent, _)| *agent == holder);
        Some(Self {
            id: item.id.clone(),
            agent: label(holder)?,
            client: known.map(|(_, client)| client.clone()),
        })
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Turn")]
pub struct TurnView {
    at: Timestamp,
    api: Api,
    recognised_by: String,
    /// A summariser's request, or a turn whose reply may be a summary
    side: bool,
    tool_offered: bool,
    /// How much of ours its last request had
    rung: String,
    /// The rungs that it went down to
    steps_down: Vec<String>,
    hidden_rounds: usize,
    /// Null for a turn that an earlier release stored
    context: Option<Footprint>,
    /// Turns in a row, up to this one, in which a question of the keeper failed
    keeper_failures: u64,
    /// The last listing that this turn gave the model
    shown: Option<String>,
}

impl TurnView {
    /// A summary has a course and no `turn`.
    pub(super) fn new(id: Id, course: &Course, turn: Option<&TurnRecord>) -> Self {
        let hidden = turn.and_then(|turn| turn.inserted.hidden.as_ref());
        Self {
            at: Timestamp::new(id.micros()),
            api: course.api,
            recognised_by: course.recognised_by.name().into(),
            side: turn.is_none(),
            tool_offered: course.offered_tool,
            rung: course.rung.name().into(),
            steps_down: course.steps_down.iter().map(|rung| rung.name().into()).collect(),
            hidden_rounds: hidden.map_or(0, |hidden| hidden.rounds.len()),
            context: course.footprint,
            keeper_failures: course.keeper_failures.into(),
            shown: turn.and_then(TurnRecord::last_listing).map(Into::into),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Revision")]
pub struct RevisionView {
    pub revision: u64,
    pub at: Timestamp,
    pub author: Author,
    /// The person's name, or the agent's client
    pub by: Option<String>,
    /// The label of the conversation that wrote it, in a shared plan
    pub agent: Option<String>,
    /// The revision that this one brought back
    pub restores: Option<u64>,
    pub changes: Changes,
    pub concerns: Vec<Concern>,
    pub dropped_work: Vec<DroppedWork>,
    #[schemars(with = "Vec<Item>")]
    pub todos: Plan,
    #[serde(flatten)]
    pub prose: Prose,
    pub summary: Summary,
}

impl RevisionView {
    pub(super) fn new(Logged { number, saved_at, revision }: &Logged) -> Self {
        Self {
            revision: *number,
            at: Timestamp::new(*saved_at),
            author: revision.author,
            by: revision.by.clone(),
            agent: revision.bulletin.and_then(|bulletin| label(bulletin.agent?)),
            restores: revision.restores,
            changes: revision.changes.clone(),
            concerns: revision.concerns.clone(),
            dropped_work: revision.dropped_work.clone(),
            todos: without_provenance(&revision.plan),
            prose: revision.plan.prose.clone(),
            summary: revision.plan.summary(),
        }
    }
}

/// A plan has entered a state.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Event")]
pub struct WebhookBody {
    /// `plan.` and the event. Left out for a URL that ends in `/hooks/KEY`, as Mattermost's do
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    pub event: PlanState,
    pub timestamp: Timestamp,
    /// For chat tools
    pub text: String,
    pub session: SessionView,
}

/// A time as RFC 3339 has it, to the millisecond.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(into = "String", try_from = "String")]
#[schemars(inline, extend("format" = "date-time"))]
pub struct Timestamp(Duration);

impl Timestamp {
    /// The formatter ends with the year 9999.
    const LATEST: Duration = Duration::from_secs(253_402_300_799);

    pub fn new(micros: u64) -> Self {
        Self(Duration::from_millis(micros / 1000).min(Self::LATEST))
    }

    pub fn parse(text: &str) -> Option<Self> {
        humantime::parse_rfc3339(text).ok()?.duration_since(UNIX_EPOCH).ok().map(Self)
    }

    /// When a day such as `2026-12-01` begins, in UTC.
    pub fn start_of(date: &str) -> Option<Self> {
        Self::parse(&format!("{date}T00:00:00Z"))
    }

    pub fn micros(self) -> u64 {
        self.0.as_micros() as u64
    }

    /// How long after `earlier` it is, or zero.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis(UNIX_EPOCH + self.0).fmt(f)
    }
}

impl From<Timestamp> for String {
    fn from(time: Timestamp) -> Self {
        time.to_string()
    }
}

impl TryFrom<String> for Timestamp {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("expected a time in UTC")
    }
}

/// Names a session's revision, so that an edit of an older plan can be refused.
pub(super) fn etag(session: &Session) -> String {
    session.standing.revision.map_or("\"none\"".into(), |revision| format!("\"{revision:?}\""))
}

/// What people know a conversation by, such as `agent-3fa29c`. The one conversation of an unshared plan, which has no
/// time of arrival, needs none.
fn label(agent: AgentId) -> Option<String> {
    (agent.arrived != 0).then(|| format!("agent-{:06x}", agent.tag & 0xff_ffff))
}

/// The first line of its first item.
fn title_of(plan: &Plan) -> Option<String> {
    const MAX_CHARS: usize = 80;
    let line = plan.items.first()?.content.lines().next()?;
    Some(crate::text::shortened(line, MAX_CHARS))
}

/// Whose an item is stays in the store.
fn without_provenance(plan: &Plan) -> Plan {
    let plain = |item: &Item| Item { provenance: Provenance::default(), ..item.clone() };
    Plan::of(plan.items.iter().map(plain).collect())
}
