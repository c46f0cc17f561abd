//! Which plans a run has worked on, and how they stand at its end.

use anyhow::{Context, Result};

use super::{
    job::SettledSession,
    place::{RunProxy, Through},
};
use crate::{
    api::{RevisionView, SessionView, Timestamp},
    cli::plan_api::PlanApi,
    proxy::Proxy,
    store::{self, Filter},
};

/// How things stood before the command started.
pub(super) struct Outset {
    /// The run's own session, if it has one and that was there.
    pub session: Option<SessionView>,
    /// The number of that session's newest revision.
    last_revision: u64,
    /// By the clock of whoever keeps the plans.
    time: Timestamp,
}

#[derive(Default)]
pub(super) struct RunOutcome {
    /// The run's own session, and then those that its turns were in, the latest first.
    pub sessions: Vec<SessionView>,
    /// The ids of those whose plan is no longer there.
    pub gone: Vec<String>,
    pub has_turns: bool,
}

impl Outset {
    pub async fn read(place: &RunProxy, job: Option<&SettledSession>) -> Result<Self> {
        let session = match (job, &place.through) {
            // In a store with gateway keys, several owners may have the name. The agent's key says which.
            (Some(job), Through::Own(_)) => job.session().await.unwrap_or_default(),
            (Some(job), Through::Gateway(_)) => job.session().await?,
            (None, _) => None,
        };
        let newest = match &session {
            Some(session) => place.plans.revisions(&session.id, 1).await?.items.pop(),
            None => None,
        };
        let time = match &place.through {
            Through::Own(_) => Timestamp::new(store::now()),
            Through::Gateway(_) => {
                let latest = place.plans.sessions(&Filter::default(), 1).await?.items.pop();
                latest.map(|latest| latest.active_at).unwrap_or_default()
            }
        };
        Ok(Self { session, last_revision: newest.map_or(0, |newest| newest.revision), time })
    }

    /// The revisions of `session` that were made since, the newest first.
    pub async fn revisions_since(
        &self,
        plans: &PlanApi,
        session: &SessionView,
    ) -> Result<Vec<RevisionView>> {
        let is_own = self.session.as_ref().is_some_and(|own| is_same(own, session));
        let is_new = |it: &RevisionView| {
            if is_own { it.revision > self.last_revision } else { it.at >= self.time }
        };
        plans.revisions_while(&session.id, is_new).await
    }
}

impl RunOutcome {
    /// `proxy` is the run's own, unless it went through a gateway.
    pub async fn read(plans: &PlanApi, proxy: Option<&Proxy>, outset: &Outset) -> Result<Self> {
        let mut this = Self::default();
        if let Some(own) = &outset.session {
            this.add(plans, &own.id, own.created_at, own.revision > 0).await?;
        }
        match proxy {
            Some(proxy) => this.add_visited(plans, proxy).await?,
            None => this.add_from_gateway(plans, outset).await?,
        }
        Ok(this)
    }

    /// The plan that a person would go on with.
    pub fn main_plan(&self) -> Option<&SessionView> {
        self.sessions
            .iter()
            .find(|session| session.parent.is_none() && !session.todos.items.is_empty())
    }

    async fn add_visited(&mut self, plans: &PlanApi, proxy: &Proxy) -> Result<()> {
        self.has_turns = proxy.traffic.has_turns();
        let own =
            self.sessions.first().map(|own| (own.id.clone(), own.created_at, own.revision > 0));
        let visits = proxy.run.as_ref().and_then(|run| run.visits());
        for visit in visits.context("the run had too many conversations to keep track of")? {
            let (id, created_at) = (visit.session.to_string(), Timestamp::new(visit.created_at));
            if own != Some((id.clone(), created_at, true)) {
                self.add(plans, &id, created_at, visit.had_plan).await?;
            }
        }
        Ok(())
    }

    /// On a gateway every request bears the run's name, so any other session of the run is a sub-agent's.
    async fn add_from_gateway(&mut self, plans: &PlanApi, outset: &Outset) -> Result<()> {
        let mut active = plans.sessions_while(|session| session.active_at > outset.time).await?;
        let mut looked_at = 0;
        while let Some(parent) = self.sessions.get(looked_at).map(|parent| parent.id.clone()) {
            self.sessions
                .extend(active.extract_if(.., |session| session.parent.as_ref() == Some(&parent)));
            looked_at += 1;
        }
        let rounds = |own: Option<&SessionView>| own.map(|own| (own.usage.turns, own.usage.rounds));
        self.has_turns = self.sessions.len() > 1
            || rounds(outset.session.as_ref()) != rounds(self.sessions.first());
        Ok(())
    }

    /// A session that is not there need not have been deleted: one with no plan may never have been stored.
    async fn add(
        &mut self,
        plans: &PlanApi,
        id: &str,
        created_at: Timestamp,
        had_plan: bool,
    ) -> Result<()> {
        let found = plans.try_session(id).await?;
        match found
            .filter(|found| found.created_at == created_at && (found.revision > 0 || !had_plan))
        {
            Some(session) => self.sessions.push(session),
            None if had_plan && !self.gone.iter().any(|gone| gone == id) => {
                self.gone.push(id.to_owned())
            }
            None => {}
        }
        Ok(())
    }
}

fn is_same(one: &SessionView, other: &SessionView) -> bool {
    one.id == other.id && one.created_at == other.created_at
}
