//! Where in its session a turn starts. `load.rs` fills it in.

use std::sync::Arc;

use crate::{
    plan::{AgentId, Plan, Untold},
    session::{Clue, Hits, Id, Lines, News, Revision, Summariser, TurnRecord},
    wire::Request,
};

pub struct Start<'r> {
    pub id: Id,
    pub clue: Clue,
    pub is_side: bool,
    pub is_named: bool,
    /// The turn that it continues, then that turn's ancestors as far as they left insertions. Those that the client
    /// dropped long ago are left out.
    pub branch: Vec<Arc<TurnRecord>>,
    /// The same turn, then the ancestors whose calls may be put back. Empty unless the client has cut its history.
    pub past: Vec<Arc<TurnRecord>>,
    /// Where that turn has its reply in the request, if that is known.
    pub position: Option<usize>,
    /// The request names that turn's response or conversation instead of holding its history.
    pub linked: bool,
    /// Set in a plan that agents share.
    pub agent: Option<AgentId>,
    /// What the client calls itself, for the log of revisions.
    pub client: Option<String>,
    /// The plan before `news`.
    pub plan: Option<Arc<Revision>>,
    pub plan_source: PlanSource,
    pub news: News,
    /// The plan before the calls that the last turn mirrored, if those may still need undoing.
    pub before_mirroring: Option<Plan>,
    /// Set if the reply may be a summary.
    pub summary_prompt: Option<SummaryPrompt<'r>>,
}

pub enum PlanSource {
    /// The plan as the last turn left it.
    Branch,
    /// The session's current plan, which this conversation has not seen.
    Session { untold: Untold },
    /// A copy of the plan that the branch had in another session.
    Copy { news_of_source: News },
}

/// A summariser's request: its lines, and what they led to.
pub struct SummaryPrompt<'r> {
    pub lines: Lines<'r>,
    pub hits: Hits,
    pub summariser: Summariser,
}

impl Start<'_> {
    /// The start of a turn that continues none.
    pub fn new(id: Id, clue: Clue) -> Self {
        Self {
            id,
            clue,
            is_side: false,
            is_named: false,
            branch: Vec::new(),
            past: Vec::new(),
            position: None,
            linked: false,
            agent: None,
            client: None,
            plan: None,
            plan_source: PlanSource::Branch,
            news: News::default(),
            before_mirroring: None,
            summary_prompt: None,
        }
    }

    /// Those tools that `request` has without declaring them, as far as they matter to us.
    pub fn inherited_tools(&self, request: &Request<'_>) -> &[String] {
        match self.parent().and_then(|parent| parent.awaited.continuation.as_ref()) {
            Some(continuation) if self.linked && request.inherits_tools => {
                &continuation.client_tools
            }
            _ => &[],
        }
    }

    /// The turn that this one continues.
    pub fn parent(&self) -> Option<&TurnRecord> {
        self.branch.first().map(|parent| &**parent)
    }
}
