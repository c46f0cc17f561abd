//! The lists of sessions, revisions and turns, a page at a time.

use serde::Serialize;
use serde_json::json;

use super::{
    Query, Scope,
    views::{RevisionView, TurnView},
};
use crate::{
    gateway::{Code, Problem},
    session::{Id, SessionId},
    store::Filter,
    transport::body::Reservation,
};

/// A page ends early once it is this large, since one plan can be megabytes.
const MAX_BYTES: usize = 8 << 20;
/// For the same reason, so many records are read from the store at a time.
const SLICE: usize = 16;

pub(super) async fn sessions(
    scope: &Scope,
    query: &Query,
    mut page: PageWriter<'_>,
) -> Result<String, Problem> {
    let cursor = read_cursor(query, |text| {
        let (active_at, id) = text.split_once('.')?;
        Some((active_at.parse().ok()?, SessionId::parse(id)?))
    })?;
    let cursor_after = |(active_at, id): &(u64, SessionId)| format!("{active_at}.{id}");
    let wanted = page.wanted();
    let mut filter = Filter {
        text: query.q.clone(),
        states: query.status.clone(),
        project: query.project.clone(),
    };
    // Even a cursor would tell what words another project's plans have.
    if let Some(run) = &scope.run {
        let is_ours =
            |asked: &String| run.project == *asked || run.project.ends_with(&format!("/{asked}"));
        if !filter.project.as_ref().is_none_or(is_ours) {
            return Ok(page.finish("sessions"));
        }
        filter.project = Some(run.project.clone());
    }
    let places =
        scope.store.search(scope.tenant(), &filter, scope.stalling, cursor, wanted).await?;
    for slice in places.chunks(SLICE) {
        if page.has_more {
            break;
        }
        let mut overviews =
            scope.store.overviews(slice.iter().map(|(_, id)| *id).collect()).await?;
        // Since it was found, a session may have been deleted, or a seed been taken by a tenant.
        overviews.retain(|overview| scope.covers(overview));
        for place in slice {
            if let Some(overview) = overviews.iter().find(|it| it.session.id == place.1) {
                page.offer(&scope.view(overview), cursor_after(place))?;
            }
        }
    }
    // More may follow, even if those that were left out have left the page room.
    if let Some(last) = places.last().filter(|_| places.len() as u64 == wanted && !page.has_more) {
        (page.has_more, page.cursor) = (true, Some(cursor_after(last)));
    }
    Ok(page.finish("sessions"))
}

pub(super) async fn revisions(
    scope: &Scope,
    name: &str,
    query: &Query,
    mut page: PageWriter<'_>,
) -> Result<String, Problem> {
    let mut before = read_cursor(query, |text| text.parse().ok())?.unwrap_or(u64::MAX);
    let session = scope.find(name).await?.id;
    while let wanted @ 1.. = page.wanted().min(SLICE as u64) {
        let slice = scope.store.revision_log(session, 0..before, wanted).await?;
        for logged in &slice {
            page.offer(&RevisionView::new(logged), logged.number.to_string())?;
        }
        let Some(last) = slice.get(wanted as usize - 1) else { break };
        before = last.number;
    }
    Ok(page.finish("revisions"))
}

pub(super) async fn turns(
    scope: &Scope,
    name: &str,
    query: &Query,
    mut page: PageWriter<'_>,
) -> Result<String, Problem> {
    let before =
        read_cursor(query, |text| u128::from_str_radix(text, 16).ok())?.unwrap_or(u128::MAX);
    let mut before = Id::from_bytes(before.to_be_bytes());
    let session = scope.find(name).await?.id;
    while let wanted @ 1.. = page.wanted().min(SLICE as u64) {
        let slice = scope.store.turns_before(session, before, wanted).await?;
        for (id, course, turn) in &slice {
            page.offer(&TurnView::new(*id, course, turn.as_ref()), format!("{id:?}"))?;
        }
        let Some(last) = slice.get(wanted as usize - 1) else { break };
        before = last.0;
    }
    Ok(page.finish("turns"))
}

fn read_cursor<T>(query: &Query, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Problem> {
    let refusal = || Code::BadRequest.because("`cursor` must be the `next` of an earlier page");
    query.cursor.as_deref().map(|cursor| parse(cursor).ok_or_else(refusal)).transpose()
}

/// Writes a page item by item, so that its memory is counted as it grows.
pub(super) struct PageWriter<'r> {
    /// The JSON of its items, with commas between.
    items: String,
    /// How many more it may have.
    room: u64,
    /// The cursor after its last item.
    cursor: Option<String>,
    has_more: bool,
    reservation: &'r mut Reservation,
}

impl<'r> PageWriter<'r> {
    pub fn new(limit: u64, reservation: &'r mut Reservation) -> Self {
        Self { items: String::new(), room: limit, cursor: None, has_more: false, reservation }
    }

    /// How many more records it should be offered: those that it has room for, and one to show that more follow.
    fn wanted(&self) -> u64 {
        if self.has_more { 0 } else { self.room + 1 }
    }

    /// Adds an item, unless the page is full. The next page would begin after `cursor`.
    fn offer(&mut self, item: &impl Serialize, cursor: String) -> Result<(), Problem> {
        self.has_more = self.room == 0 || self.items.len() >= MAX_BYTES;
        if !self.has_more {
            let comma = if self.items.is_empty() { "" } else { "," };
            let json = format!("{comma}{}", json!(item));
            self.reservation.add(json.len())?;
            self.items += &json;
            self.room -= 1;
            self.cursor = Some(cursor);
        }
        Ok(())
    }

    /// As `{"sessions": [...], "next": ...}`, where `name` is `sessions`.
    fn finish(self, name: &str) -> String {
        let next = json!(self.cursor.filter(|_| self.has_more));
        format!(r#"{{"{name}":[{}],"next":{next}}}"#, self.items)
    }
}
