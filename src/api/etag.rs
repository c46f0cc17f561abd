//! The tag that names a session's revision, so that an edit of an older plan can be refused.

use crate::session::Session;

pub fn of(session: &Session) -> String {
    match session.standing.revision {
        Some(revision) => format!("\"{revision:?}\""),
        None => "\"none\"".into(),
    }
}

/// A proxy that compresses weakens a tag, and people leave out the quotes. Neither changes which revision it names.
pub(super) fn matches(session: &Session, if_match: &str) -> bool {
    let current = of(session);
    let names_it =
        |tag: &str| tag == "*" || tag.trim_start_matches("W/").trim_matches('"') == current.trim_matches('"');
    if_match.split(',').map(str::trim).any(names_it)
}
