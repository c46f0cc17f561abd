//! Knows a `tasks.md` of Kiro's, in which `[-]` is the task in progress.

use super::entry::ListEntry;

/// Any one of its habits will do: a task that cites `_Requirements: 1.2_`, a star after a box, or a task that is
/// numbered under the title `# Implementation Plan`.
pub fn is_its_form(lines: &[&str], entries: &[ListEntry<'_>]) -> bool {
    let cites_requirements = |entry: &ListEntry<'_>| {
        entry.parent.is_some() && entry.line.text.starts_with("_Requirements:")
    };
    let has_title = lines.iter().any(|line| line.starts_with("# Implementation Plan"));
    let is_numbered =
        |task: &ListEntry<'_>| task.line.text.starts_with(|c: char| c.is_ascii_digit());

    entries.iter().any(|entry| cites_requirements(entry) || entry.line.is_optional)
        || (has_title && entries.iter().filter(|entry| entry.has_box()).any(is_numbered))
}
