//! Knows the lines of a recitation again, for when a model has copied one.

use super::{Age, Status, briefing, checklist, failed_checks, preface};

/// So much of a line's start decides.
pub const DECIDING_BYTES: usize = 48;

pub fn is_listing_line(line: &str) -> bool {
    let line = &line[..line.floor_char_boundary(DECIDING_BYTES)];
    let warnings = Age::WARNINGS.map(|age| age.line().trim_end());
    let mut starts = warnings
        .iter()
        .chain(&checklist::LINE_STARTS)
        .chain(&briefing::LINE_STARTS)
        .chain(&failed_checks::LINE_STARTS)
        .chain(&preface::LINE_STARTS);
    Status::of_line(line).is_some()
        || is_count(line)
        || starts.any(|start| line.starts_with(start.trim_end()))
}

/// `+2 more`, or `(1/3 completed`.
fn is_count(line: &str) -> bool {
    let after_number = |opening| {
        let rest = line.strip_prefix(opening)?.strip_prefix(|c: char| c.is_ascii_digit())?;
        Some(rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '/'))
    };
    after_number('+').is_some_and(|rest| rest.starts_with(" more"))
        || after_number('(').is_some_and(|rest| rest.starts_with(" completed"))
}
