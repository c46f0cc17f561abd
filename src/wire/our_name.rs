//! Which names can only mean our tool. Servers and small models mangle the name in a call.

/// Our tool's name, as [`fold`] gives it.
const FOLDED: &str = "todowrite";
/// The namespace under which OpenAI's chat templates list tools.
const NAMESPACE: &str = "functions";

/// Whether `name` is ours but for its case, its punctuation, a prefix, a special token or a count.
///
/// `TodoWrite`, `functions.todo_write:0` and `todo_write<|channel|>commentary` are. `todo_write_all` is not.
pub(super) fn is_meant_by(name: &str) -> bool {
    name.split(['<', '>']).any(|piece| {
        let piece = piece.trim_end_matches(|c: char| !c.is_alphabetic());
        let mut words = piece.rsplit(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let last = words.next().unwrap_or_default();
        let before = words.next().unwrap_or_default();
        last.eq_ignore_ascii_case(FOLDED)
            || (before.eq_ignore_ascii_case("todo") && last.eq_ignore_ascii_case("write"))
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
