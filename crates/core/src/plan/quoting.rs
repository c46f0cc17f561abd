//! Puts the text of items into our own sentences, where it stays text.

const EXCERPT_CHARS: usize = 80;
const MAX_NAMED_ITEMS: usize = 8;

/// As in `"Parse", "Test" and 3 others`.
pub(super) fn quoted_list(texts: &[impl AsRef<str>]) -> String {
    let named =
        texts.iter().take(MAX_NAMED_ITEMS).map(|text| format!("\"{}\"", excerpt(text.as_ref())));
    let named = named.collect::<Vec<_>>().join(", ");
    match texts.len().saturating_sub(MAX_NAMED_ITEMS) {
        0 => named,
        more => format!("{named} and {more} others"),
    }
}

/// The start of `text`, safe to quote in a result.
pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS) {
        Some((end, _)) => inert(&text[..end]) + "…",
        None => inert(text),
    }
}

/// `text` on one line, unable to pose as another item or as the wrapper.
pub(super) fn inert(text: &str) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let flat = words.collect::<Vec<_>>().join(" ");
    let mut pieces = flat.split('<');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        out += if names_our_tag(piece) { "&lt;" } else { "<" };
        out += piece;
    }
    out
}

/// Whether `text` has a tag that a model could take for a recitation's. It may be JSON, with its `<` escaped.
pub fn has_our_tag(text: &str) -> bool {
    ["<", "\\u003c"].iter().any(|opening| {
        let mut starts = memchr::memmem::find_iter(text.as_bytes(), opening).peekable();
        std::iter::from_fn(|| Some((starts.next()?, starts.peek().copied())))
            .any(|(at, next)| names_our_tag(&text[at + opening.len()..next.unwrap_or(text.len())]))
    })
}

/// `after` follows a `<`. Skipping everything but letters sees through spaces and invisible characters.
fn names_our_tag(after: &str) -> bool {
    let letters = after.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase());
    letters.take(10).eq("planstatus".chars())
}
