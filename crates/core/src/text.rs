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
