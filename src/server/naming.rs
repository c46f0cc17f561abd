//! Which session a request asks for: by its path, our header, the run that it came to, or its client's own header.

use std::sync::Once;

use http::request::Parts;
use percent_encoding::percent_decode_str;

use crate::{
    gateway::{Code, Problem, RunTerms, check_name},
    proxy::{Proxy, Settings},
    session::Naming,
};

const HASHED_NAME_DIGITS: usize = 32;

pub(super) async fn of(
    proxy: &Proxy,
    settings: &Settings,
    request: &Parts,
) -> Result<Option<Naming>, Problem> {
    let max_chars = settings.config.limits.name_chars;
    let ours = match (given_name(request)?, &proxy.run) {
        (None, Some(run)) => run.session().await.map(str::to_owned),
        (name, _) => name,
    };
    ours.iter().try_for_each(|name| check_name(name, max_chars))?;
    let Some(mut naming) = settings.profiles.naming(ours, &request.headers) else {
        return Ok(None);
    };
    // A client did not mean its own header for us, so that is never refused.
    for name in [&mut naming.name].into_iter().chain(&mut naming.parent) {
        if check_name(name, max_chars).is_err() {
            *name = blake3::hash(name.as_bytes()).to_hex()[..HASHED_NAME_DIGITS].to_owned();
        }
    }
    Ok(Some(naming))
}

/// For a caller that anyone could pose as.
pub(super) fn ignore(naming: &mut Result<Option<Naming>, Problem>) {
    static WARNING: Once = Once::new();
    if !matches!(std::mem::replace(naming, Ok(None)), Ok(None)) {
        WARNING.call_once(|| {
            tracing::warn!(
                "a session name was ignored: off loopback, it needs an API key of 16 characters or more, \
                 even a made-up one; this is logged only once"
            );
        });
    }
}

/// The session name in the path, or in our header.
pub(super) fn given_name(request: &Parts) -> Result<Option<String>, Problem> {
    let name = match split_name(request.uri.path()) {
        Some((Some(name), _)) => Some(percent_decode_str(name).collect()),
        _ => request.headers.get("x-plantail-session").map(|name| name.as_bytes().to_vec()),
    };
    name.map(String::from_utf8)
        .transpose()
        .map_err(|_| Code::BadName.because("the session name is not UTF-8"))
}

/// The number and the terms of the `plantail run` that a request is from: this proxy's own, or the one in `/s/NAME/run/NUMBER/...`.
pub(super) fn run_of(proxy: &Proxy, request: &Parts) -> Option<(u64, RunTerms)> {
    let in_path = || {
        let named = request.uri.path().strip_prefix("/s/")?;
        split_run(&named[named.find('/')?..]).map(|(run, _)| run)
    };
    let name = || given_name(request).ok().flatten();
    proxy.run.as_ref().map(|run| (run.number, run.terms_under(name().as_ref()))).or_else(in_path)
}

fn split_run(after_name: &str) -> Option<((u64, RunTerms), &str)> {
    let numbered = after_name.strip_prefix("/run/")?;
    let (segment, rest) = numbered.split_at(numbered.find('/')?);
    Some((RunTerms::of_segment(segment)?, rest))
}

/// The name in `/s/NAME/...`, and the path for the upstream. `None` for a path that is not for one.
pub(super) fn split_name(path: &str) -> Option<(Option<&str>, &str)> {
    match path.strip_prefix("/s/") {
        Some(named) => {
            let (name, rest) = named.split_at(named.find('/')?);
            Some((Some(name), split_run(rest).map_or(rest, |(_, rest)| rest)))
        }
        None => (path != "/" && !path.starts_with("/plantail/")).then_some((None, path)),
    }
}
