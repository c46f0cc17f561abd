//! The items that a run's agents have taken, which it gives up whenever its command ends.

use std::sync::Arc;

use anyhow::Result;

use super::{
    job::SettledSession,
    place::{RunProxy, Through},
};
use crate::{cli::plan_api::PlanApi, gateway::RunScope, store::Store};

pub(super) enum Claims {
    /// In whichever sessions its own proxy has served.
    Here(Arc<Store>, Arc<RunScope>),
    /// A gateway knows the run's agents by the number in their base URL.
    OnGateway { plans: PlanApi, session: String, run: u64 },
}

impl Claims {
    pub fn of(place: &RunProxy, job: Option<&SettledSession>) -> Option<Self> {
        Some(match &place.through {
            Through::Own(server) => {
                Self::Here(server.proxy().store.clone(), server.proxy().run.clone()?)
            }
            Through::Gateway(_) => Self::OnGateway {
                plans: place.plans.clone(),
                session: job?.name.clone(),
                run: rand::random(),
            },
        })
    }

    /// The run's number.
    pub fn run(&self) -> u64 {
        match self {
            Self::Here(_, run) => run.number,
            Self::OnGateway { run, .. } => *run,
        }
    }

    pub async fn release(&self) -> Result<()> {
        match self {
            Self::Here(store, run) => {
                for visit in run.visits().into_iter().flatten().filter(|visit| visit.had_plan) {
                    store.release(visit.session, run.number).await?;
                }
                Ok(())
            }
            Self::OnGateway { plans, session, run } => plans.release(session, *run).await,
        }
    }
}
