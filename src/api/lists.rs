//! The lists of sessions, revisions and turns. Each fills a page with what follows a cursor.

use super::{
    Page, ScopedPlans,
    page::{SLICE, read_cursor},
    views,
};
use crate::{
    gateway::Problem,
    session::{Id, SessionId},
    store::Filter,
};

impl ScopedPlans {
    pub async fn sessions(
        &self,
        filter: &Filter,
        cursor: Option<&str>,
        page: &mut Page<'_>,
    ) -> Result<(), Problem> {
        let cursor = read_cursor(cursor, |text| {
            let (active_at, id) = text.split_once('.')?;
            Some((active_at.parse().ok()?, SessionId::parse(id)?))
        })?;
        let cursor_after = |(active_at, id): &(u64, SessionId)| format!("{active_at}.{id}");
        let wanted = page.wanted();
        let mut filter = filter.clone();
        // Even a cursor would tell what words another project's plans have.
        if let Some(run) = &self.run {
            let is_ours =
                |asked: &String| run.project == *asked || run.project.ends_with(&format!("/{asked}"));
            if !filter.project.as_ref().is_none_or(is_ours) {
                return Ok(());
            }
            filter.project = Some(run.project.clone());
        }
        let places = self.store.search(self.tenant(), &filter, self.stalling, cursor, wanted).await?;
        for slice in places.chunks(SLICE) {
            if page.wanted() == 0 {
                break;
            }
            let mut overviews = self.store.overviews(slice.iter().map(|(_, id)| *id).collect()).await?;
            // Since it was found, a session may have been deleted, or a seed been taken by a tenant.
            overviews.retain(|overview| self.covers(overview));
            for place in slice {
                if let Some(overview) = overviews.iter().find(|it| it.session.id == place.1) {
                    page.offer(&self.view(overview), cursor_after(place))?;
                }
            }
        }
        if let Some(last) = places.last().filter(|_| places.len() as u64 == wanted) {
            page.end_at(cursor_after(last));
        }
        Ok(())
    }

    pub async fn revisions(
        &self,
        name: &str,
        cursor: Option<&str>,
        page: &mut Page<'_>,
    ) -> Result<(), Problem> {
        let mut before = read_cursor(cursor, |text| text.parse().ok())?.unwrap_or(u64::MAX);
        let session = self.find(name).await?.id;
        while let wanted @ 1.. = page.wanted().min(SLICE as u64) {
            let slice = self.store.revision_log(session, 0..before, wanted).await?;
            for logged in &slice {
                page.offer(&views::revision(logged), logged.number.to_string())?;
            }
            let Some(last) = slice.get(wanted as usize - 1) else { break };
            before = last.number;
        }
        Ok(())
    }

    pub async fn turns(&self, name: &str, cursor: Option<&str>, page: &mut Page<'_>) -> Result<(), Problem> {
        let before = read_cursor(cursor, |text| u128::from_str_radix(text, 16).ok())?.unwrap_or(u128::MAX);
        let mut before = Id::from_bytes(before.to_be_bytes());
        let session = self.find(name).await?.id;
        while let wanted @ 1.. = page.wanted().min(SLICE as u64) {
            let slice = self.store.turns_before(session, before, wanted).await?;
            for turn in &slice {
                page.offer(&views::turn(turn), format!("{:?}", turn.id))?;
            }
            let Some(last) = slice.get(wanted as usize - 1) else { break };
            before = last.id;
        }
        Ok(())
    }
}
