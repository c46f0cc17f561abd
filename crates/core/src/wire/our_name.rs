//! Which names can only mean our tool. Servers and small models mangle the name in a call.

use crate::plan::tool;

/// Our tool's name, as [`fold`] gives it.
const FOLDED: &str = "todowrite";
/// The namespace under which OpenAI's chat templates list tools.
const NAMESPACE: &str = "functions";
/// What chat templates put after a tool's name.
const SUFFIXES: [&str; 5] = ["commentary", "analysis", "final", "json", "tool"];

/// Whether `name` is ours but for its case, its punctuation, a prefix, a special token or a count.
///
/// `TodoWrite`, `functions.todo_write:0` and `todo_write<|channel|>commentary` are. `todo_write_all` is not.
pub(super) fn is_meant_by(name: &str) -> bool {
    name.split(['<', '>']).any(|piece| {
        let lowercase = piece.to_ascii_lowercase();
        let mut rest = without_trailing_marks(&lowercase);
        while let Some(shorter) = SUFFIXES.iter().find_map(|suffix| rest.strip_suffix(suffix)) {
            rest = without_trailing_marks(shorter);
        }
        let prefix = rest
            .strip_suffix("write")
            .and_then(|rest| without_trailing_marks(rest).strip_suffix("todo"));
        prefix.is_some_and(|prefix| {
            !prefix.ends_with(char::is_alphanumeric) || prefix.ends_with(NAMESPACE)
        })
    })
}

/// Whether the client's `request` spells the name as this call does, so that it may be a tool of the client's which
/// is not in its list: one that a search has loaded, or one that its prompt describes.
pub(super) fn is_spelled_in(name: &str, request: &[u8]) -> bool {
    let mut words = name.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    words.any(|word| {
        word != tool::NAME
            && is_meant_by(word)
            && memchr::memmem::find(request, word.as_bytes()).is_some()
    })
}

/// Whether a name that is still arriving is ours, or may yet be.
pub(super) fn may_come_of(start: &str) -> bool {
    let unqualified = start.rsplit(['.', ':', '/']).next().unwrap_or_default();
    FOLDED.starts_with(&fold(unqualified)) || NAMESPACE.starts_with(start) || is_meant_by(start)
}

/// Whether `name` could as well be a mangled form of the client's tool `declared`.
pub(super) fn is_shared_with(name: &str, declared: &str) -> bool {
    is_meant_by(declared) && fold(name).contains(&fold(declared))
}

fn fold(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase()).collect()
}

fn without_trailing_marks(text: &str) -> &str {
    text.trim_end_matches(|c: char| !c.is_alphabetic())
}
