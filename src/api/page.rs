//! Long lists, a page at a time.

use std::num::{IntErrorKind, NonZeroU64};

use serde_json::{Value, json};

use crate::{
    gateway::{Code, Problem},
    transport::body::Reservation,
};

/// A page ends early once it is this large, since one plan can be megabytes.
const MAX_BYTES: usize = 8 << 20;
/// For the same reason, so many records are read from the store at a time.
pub(super) const SLICE: usize = 16;

/// A page as it is being written.
pub struct Page<'r> {
    /// The JSON of its items, with commas between.
    items: String,
    /// How many more it may have.
    room: u64,
    /// The cursor after its last item.
    cursor: Option<String>,
    has_more: bool,
    reservation: &'r mut Reservation,
}

impl<'r> Page<'r> {
    pub fn new(limit: u64, reservation: &'r mut Reservation) -> Self {
        Self { items: String::new(), room: limit, cursor: None, has_more: false, reservation }
    }

    /// How many more records it should be offered: those that it has room for, and one to show that more follow.
    pub(super) fn wanted(&self) -> u64 {
        if self.has_more { 0 } else { self.room + 1 }
    }

    /// Adds an item, unless the page is full. The next page would begin after `cursor`.
    pub(super) fn offer(&mut self, item: &Value, cursor: String) -> Result<(), Problem> {
        self.has_more = self.room == 0 || self.items.len() >= MAX_BYTES;
        if !self.has_more {
            let comma = if self.items.is_empty() { "" } else { "," };
            let json = format!("{comma}{item}");
            self.reservation.add(json.len())?;
            self.items += &json;
            self.room -= 1;
            self.cursor = Some(cursor);
        }
        Ok(())
    }

    /// Says that more follows, even if the page has room.
    pub(super) fn end_at(&mut self, cursor: String) {
        if !self.has_more {
            (self.has_more, self.cursor) = (true, Some(cursor));
        }
    }

    /// As `{"sessions": [...], "next": ...}`, where `name` is `sessions`.
    pub fn into_json(self, name: &str) -> String {
        let next = json!(self.cursor.filter(|_| self.has_more));
        format!(r#"{{"{name}":[{}],"next":{next}}}"#, self.items)
    }
}

/// A number above zero. One too large to hold means as many as there are.
pub fn count_in(text: &str) -> Option<u64> {
    match text.parse::<NonZeroU64>() {
        Ok(count) => Some(count.get()),
        Err(error) => (*error.kind() == IntErrorKind::PosOverflow).then_some(u64::MAX),
    }
}

pub(super) fn read_cursor<T>(
    cursor: Option<&str>,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Problem> {
    let Some(cursor) = cursor else { return Ok(None) };
    match parse(cursor) {
        Some(position) => Ok(Some(position)),
        None => Err(Code::BadRequest.because("`cursor` must be the `next` of an earlier page")),
    }
}
