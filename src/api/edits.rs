//! A person's changes: to a plan, and to what its session is called.
//!
//! An edit has three forms. It comes as text, which `routes.rs` reads as a [`Write`]. [`save`] applies that to the
//! current plan, and gives the store a [`Revision`].

use std::borrow::Cow;

use http::{StatusCode, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ApiCall, Scope, documents,
    openapi::{optional_label, optional_name},
    scope::{name_taken, not_found},
    views::etag,
};
use crate::{
    gateway::{Code, Problem, check_label, check_name, project_in},
    plan::{CheckReport, Plan, Write},
    session::{Author, Labels, Revision, Session, SessionId},
    store::{self, GivenDocument, Overview, Relabelling},
};

/// An edit that loses a race with a turn is made again on the newer plan.
const ATTEMPTS: usize = 64;

/// What is left out stays. An empty title, project or git branch is removed.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LabelChanges {
    #[schemars(schema_with = "optional_name")]
    pub name: Option<String>,
    #[schemars(schema_with = "optional_label")]
    pub title: Option<String>,
    #[schemars(schema_with = "optional_label")]
    pub project: Option<String>,
    #[schemars(schema_with = "optional_label")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git_branch: Option<String>,
}

/// Replaces the plan of the session `name`, which is created if the name is free. `document` is what `write` was read from.
pub(super) async fn put(
    call: &ApiCall<'_>,
    name: &str,
    write: &Write,
    document: Option<GivenDocument<'_>>,
) -> Result<(StatusCode, Overview), Problem> {
    let ApiCall { scope, request, .. } = call;
    let project = project_in(&request.headers)?;
    if let Some(session) = scope.try_find(name).await? {
        if request.headers.get(header::IF_NONE_MATCH).is_some_and(|tags| tags == "*") {
            return Err(Code::Stale.because("there is a session of this name already"));
        }
        return Ok((StatusCode::OK, save(call, session, None, write, None, document).await?));
    }
    let session = scope.new_session(name).await?;
    let _slot = match call.quota {
        Some((quota, limit)) => Some(quota.admit(&scope.store, &session.tenant, limit).await?),
        None => None,
    };
    let project = project.or_else(|| scope.run.as_ref().map(|run| run.project.clone()));
    let labels = Labels { project, ..Labels::default() };
    Ok((StatusCode::CREATED, save(call, session, Some(labels), write, None, document).await?))
}

/// Writes the items of revision `number` again.
pub(super) async fn restore(
    call: &ApiCall<'_>,
    name: &str,
    number: u64,
) -> Result<Overview, Problem> {
    let session = call.scope.find(name).await?;
    let found =
        call.scope.store.revision_log(session.id, number..number.saturating_add(1), 1).await?.pop();
    let logged = found.ok_or_else(|| Code::NotFound.because("the session has no such revision"))?;
    let plan = &logged.revision.plan;
    save(call, session, None, &Write::of(plan), Some((number, plan)), None).await
}

/// Makes `write` the session's next revision. With `new_labels`, the session is not stored yet, and gets those.
async fn save(
    call: &ApiCall<'_>,
    mut session: Session,
    mut new_labels: Option<Labels>,
    write: &Write,
    restores: Option<(u64, &Plan)>,
    document: Option<GivenDocument<'_>>,
) -> Result<Overview, Problem> {
    let Scope { store, person, rules, .. } = &call.scope;
    let if_match = if_match(call);
    let shown = store.revision(session.id, session.standing.revision).await?;
    let mut shown = Cow::Borrowed(Revision::plan_of(shown.as_deref()));
    if document.is_some_and(|document| document.is_file) {
        shown = Cow::Owned(documents::seen_in_file(&call.scope, session.id, &shown).await?);
    }
    for _ in 0..ATTEMPTS {
        let is_new = new_labels.is_some();
        if if_match.is_some_and(|tags| is_new || !has_etag_of(&session, tags)) {
            break;
        }
        let current = store.revision(session.id, session.standing.revision).await?;
        let before = Revision::plan_of(current.as_deref());
        let mut plan = before
            .edit(&shown, write, rules)
            .map_err(|error| Code::BadPlan.because(error.for_people()))?;
        restores.into_iter().for_each(|(_, restored)| plan.regain_checks(restored));
        let is_unchanged = plan == *before && !is_new;
        let mut revision =
            Revision::of_person(store::new_id(), session.standing, before, plan, person.clone());
        revision.restores = restores.map(|(number, _)| number);
        if let Some(id) = &call.query.moved {
            revision.changes.credit_move(before, &revision.plan, id);
        }
        let labels = new_labels.take().unwrap_or_default();
        if let Some(document) = document.filter(|_| is_unchanged) {
            store.keep_document(session.id, document).await?;
        }
        if is_unchanged || store.edit(&session, is_new, &revision, &labels, document).await? {
            return call.scope.overview(&session).await;
        }
        session = store.session(session.id).await?.ok_or_else(not_found)?;
    }
    Err(stale())
}

/// Stores what a run says of its checks, as a change that every branch takes up.
pub(super) async fn report_checks(
    call: &ApiCall<'_>,
    name: &str,
    report: &CheckReport,
) -> Result<(), Problem> {
    let Scope { store, run, .. } = &call.scope;
    // Whoever calls at that port is the agent. The run itself needs none.
    if run.is_some() {
        return Err(Code::Forbidden.because("only the run itself reports its checks"));
    }
    let mut session = call.scope.find(name).await?;
    for _ in 0..ATTEMPTS {
        if if_match(call).is_some_and(|tags| !has_etag_of(&session, tags)) {
            break;
        }
        let current = store.revision(session.id, session.standing.revision).await?;
        let before = Revision::plan_of(current.as_deref());
        let plan = before.after_report(report);
        if plan == *before {
            return Ok(());
        }
        let mut revision =
            Revision::of_person(store::new_id(), session.standing, before, plan, None);
        revision.author = Author::Check;
        if store.edit(&session, false, &revision, &Labels::default(), None).await? {
            return Ok(());
        }
        session = store.session(session.id).await?.ok_or_else(not_found)?;
    }
    Err(stale())
}

fn if_match<'c>(call: &'c ApiCall<'_>) -> Option<&'c str> {
    call.request.headers.get(header::IF_MATCH).map(|tags| tags.to_str().unwrap_or_default())
}

fn stale() -> Problem {
    Code::Stale.because("the plan has changed since it was read; read it again and redo the edit")
}

/// A proxy that compresses weakens a tag, and people leave out the quotes. Neither changes which revision it names.
fn has_etag_of(session: &Session, if_match: &str) -> bool {
    let current = etag(session);
    let names_it = |tag: &str| {
        tag == "*" || tag.trim_start_matches("W/").trim_matches('"') == current.trim_matches('"')
    };
    if_match.split(',').map(str::trim).any(names_it)
}

pub(super) async fn relabel(
    scope: &Scope,
    name: &str,
    changes: LabelChanges,
) -> Result<Overview, Problem> {
    let Overview { session, labels, .. } = scope.overview(&scope.find(name).await?).await?;
    if let Some(name) = &changes.name {
        check_name(name, scope.name_chars)?;
        if SessionId::beginning_with(name).is_some() {
            return Err(Code::BadName.because("the session name reads as an id; choose another"));
        }
        scope.check_is_free(name, &session).await?;
    }
    let changed =
        |what, new: Option<String>, old| new.map_or(Ok(old), |new| check_label(what, &new));
    let relabelling = Relabelling {
        name: changes.name.or(session.name.clone()),
        title: changed("title", changes.title, labels.title)?,
        project: changed("project", changes.project, labels.project)?,
        git_branch: changed("git branch", changes.git_branch, labels.git_branch)?,
    };
    let is_stored = scope.store.relabel(session.id, &relabelling).await?;
    if is_stored {
        return scope.overview(&session).await;
    }
    Err(scope.store.session(session.id).await?.map_or_else(not_found, |_| name_taken()))
}
