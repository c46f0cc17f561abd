//! Text as people write and read it: decoding their files, and shortening a line.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// UTF-16 without a byte-order mark shows in the zero half of a `[`.
const UTF_16_BRACKETS: [(&[u8], &Encoding); 2] = [(b"[\0", UTF_16LE), (b"\0[", UTF_16BE)];

pub struct Decoded<'b> {
    pub text: Cow<'b, str>,
    /// Some bytes were not text, and U+FFFD stands in their place.
    pub is_malformed: bool,
}

/// Reads UTF-8 or UTF-16. A byte-order mark decides which, and is removed.
pub fn decode(bytes: &[u8]) -> Decoded<'_> {
    let unmarked = bytes.chunks(2).find_map(|unit| UTF_16_BRACKETS.iter().find(|it| it.0 == unit));
    let (text, _, is_malformed) = unmarked.map_or(UTF_8, |it| it.1).decode(bytes);
    Decoded { text, is_malformed }
}

/// For a name that cannot be refused. A byte that is not UTF-8 is spelt like `\xe9`, so that two names stay two.
pub fn spelt_out(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

/// The first `max_chars` of `text`, and an ellipsis if there are more.
pub fn shortened(text: &str, max_chars: usize) -> String {
    text.char_indices().nth(max_chars).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
