//! Which items of a shared plan other agents have taken.

use std::time::Duration;

use crate::{
    plan::{AgentId, Plan},
    session::News,
};

#[derive(Clone)]
pub(super) struct TakenItems {
    /// How long an idle agent keeps its item.
    time: Duration,
    /// The other agents whose claims count.
    claimants: Vec<AgentId>,
}

impl TakenItems {
    pub fn lapsing_after(time: Duration) -> Self {
        Self { time, claimants: Vec::new() }
    }

    pub fn update(&mut self, news: &News) {
        let active = news.at_work.iter().filter(|(_, idle)| Duration::from_micros(*idle) < self.time);
        self.claimants = active.map(|(agent, _)| *agent).collect();
    }

    /// The ids of the items.
    pub fn taken_in(&self, plan: &Plan) -> Vec<String> {
        let counts = |agent| self.claimants.contains(&agent);
        let taken = plan.items.iter().filter(|item| item.provenance.started_by.is_some_and(counts));
        taken.map(|item| item.id.clone()).collect()
    }
}
