//! A request that asks us to keep out of it, but that follows a turn of ours.

use bytes::Bytes;

use super::{Context, Earlier, Input, WorkingPlan};
use crate::session::Rung;

/// The client's request with only what it cannot work without: the id of the last round, the results that we owe,
/// and no reasoning that was tied to our insertions. `None` if it needs none of that.
pub fn put_right(input: &Input<'_>) -> Option<Bytes> {
    let plan = WorkingPlan::open(input);
    let context = Context::afresh(input, &Earlier::find(input), &plan, Rung::Own);
    let body = context.rewrite.body(input.document, &[], None).joined();
    (body != input.document.bytes()).then_some(body)
}
