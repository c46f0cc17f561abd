//! Long lists, a page at a time.

use std::num::{IntErrorKind, NonZeroU64};

use crate::gateway::{Code, Problem};

pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// `items` has one more than `limit` if there is another page.
    pub(super) fn new(mut items: Vec<T>, limit: u64, cursor_after: impl Fn(&T) -> String) -> Self {
        let has_more = items.len() as u64 > limit;
        items.truncate(limit as usize);
        let next = if has_more { items.last().map(cursor_after) } else { None };
        Self { items, next }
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
