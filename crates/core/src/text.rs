//! Text as people read it.

/// For a name that cannot be refused. A byte that is not UTF-8 is spelt like `\xe9`, so that two names stay two.
pub fn spelt_out(bytes: &[u8]) -> String {
    bytes
        .utf8_chunks()
        .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
        .collect()
}

/// The first `max_chars` of `text`, and an ellipsis if there are more.
pub fn shortened(text: &str, max_chars: usize) -> String {
    text.char_indices()
        .nth(max_chars)
        .map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// `text` in at most `limit` characters. Cutting it again changes nothing.
pub(crate) fn cut(text: &str, limit: usize) -> String {
    let text = text.trim();
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}
