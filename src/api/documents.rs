//! todo.md: the document that a person gave, kept whole and given back up to date.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Response};

use super::{ApiCall, Scope, private};
use crate::{
    gateway::{Code, Problem},
    plan::{Item, Plan, PlanDocument, Status, Write},
    session::SessionId,
    store::{GivenDocument, Overview},
};

/// Says how a doubtful line was read. There is one for each remark.
pub const REMARK_HEADER: HeaderName = HeaderName::from_static("x-plantail-remark");
/// As `file`, a text that has no path.
const STANDARD_INPUT: &str = "-";

/// The write that the body of `call` makes, and the remarks on it.
pub(super) fn read(call: &ApiCall<'_>) -> Result<(Write, Vec<String>), Problem> {
    let document =
        PlanDocument::read(&call.body).map_err(|error| Code::BadPlan.because(error.to_string()))?;
    let mut write = document.write(&call.scope.rules);
    write.prose.file = call.query.file.clone().filter(|path| path != STANDARD_INPUT);
    let mut remarks = document.remarks();
    let limit = call.scope.rules.max_item_chars;
    let is_cut = |text: &String| text.ends_with('…') && text.chars().count() == limit;
    if let Some(at) =
        write.drafts.iter().position(|draft| draft.content.iter().chain(&draft.note).any(is_cut))
    {
        remarks.push(format!(
            "item {} is the first whose text or note is over {limit} characters (limits.item_chars), and is cut for the model",
            at + 1
        ));
    }
    Ok((write, remarks))
}

pub(super) fn given<'c>(call: &'c ApiCall<'_>) -> GivenDocument<'c> {
    GivenDocument { bytes: &call.body, is_file: call.query.file.is_some() }
}

/// What the author of a file has seen of `plan`: the file as it was last given. If none was, the items but no progress.
pub(super) async fn seen_in_file(
    scope: &Scope,
    session: SessionId,
    plan: &Plan,
) -> Result<Plan, Problem> {
    if let Some(document) = readable(scope.store.last_file(session).await?) {
        return Ok(document.as_shown(plan, &scope.rules));
    }
    let unbegun = |item: &Item| Item { status: Status::Pending, note: None, ..item.clone() };
    Ok(Plan::of(plan.items.iter().map(unbegun).collect()))
}

pub(super) async fn answer(
    scope: &Scope,
    overview: &Overview,
    remarks: &[String],
) -> Result<Response<Bytes>, Problem> {
    let plan = overview.current();
    let body = match readable(scope.store.latest_document(overview.session.id).await?) {
        Some(document) => document.with_prose_of(plan, &scope.rules).updated_to(plan),
        None => plan.to_markdown().into_bytes(),
    };
    let is_utf8 = str::from_utf8(&body).is_ok();
    let kind =
        if is_utf8 { "text/markdown; charset=utf-8" } else { "text/markdown; charset=utf-16" };
    let mut response = private(kind, body.into());
    for remark in remarks.iter().filter_map(|remark| HeaderValue::try_from(remark).ok()) {
        response.headers_mut().append(REMARK_HEADER, remark);
    }
    Ok(response)
}

/// A stored document that is damaged does not hide its plan.
fn readable(bytes: Option<Vec<u8>>) -> Option<PlanDocument> {
    PlanDocument::read(&bytes?)
        .inspect_err(|error| tracing::warn!(%error, "cannot read a stored todo.md"))
        .ok()
}
