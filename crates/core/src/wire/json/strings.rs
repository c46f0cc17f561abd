//! JSON strings: where one ends, and its escapes. Agents' requests are nearly all string, so this is vectorised.
//!
//! A function that takes `simd` is always inlined, since it has the processor's wider instructions only from its caller.

use std::fmt::Write;

use fearless_simd::{Level, dispatch, prelude::*, u8x32, u8x64};

const ODD_BITS: u64 = 0xAAAA_AAAA_AAAA_AAAA;

/// Where a string ends.
pub(super) struct End {
    /// The position of its closing quote.
    pub quote: usize,
    pub has_escapes: bool,
}

/// `start` is just after the opening quote. The error is the position of what may not be in a string.
#[inline(always)]
pub(super) fn end(simd: impl Simd, bytes: &[u8], start: usize) -> Result<End, usize> {
    let at = next_special(simd, bytes, start);
    match bytes.get(at) {
        Some(b'"') => Ok(End { quote: at, has_escapes: false }),
        _ => {
            let quote = simd.vectorize(
                #[inline(always)]
                || end_from_escape(simd, bytes, at),
            )?;
            Ok(End { quote, has_escapes: true })
        }
    }
}

/// Source code has an escape every twenty bytes or so. To stop at each would cost a mispredicted branch,
/// so the common ones are checked as bit masks, a bit to a byte.
#[inline(always)]
fn end_from_escape(simd: impl Simd, bytes: &[u8], mut at: usize) -> Result<usize, usize> {
    let mut first_is_escaped = 0;
    while let Some(block) = bytes[at..].first_chunk::<64>() {
        let lanes = u8x64::load_array_ref(simd, block);
        let (quotes, backslashes) = (lanes.simd_eq(b'"'), lanes.simd_eq(b'\\').to_bitmask());
        let enders = (quotes | lanes.simd_lt(b' ')).to_bitmask();
        let common = (quotes | lanes.simd_eq(b'n') | lanes.simd_eq(b't')).to_bitmask();
        // Subtracting carries through each run of backslashes, which tells the odd runs from the even.
        let starts = backslashes & !first_is_escaped;
        let runs = ((starts << 1 | ODD_BITS).wrapping_sub(starts)) ^ ODD_BITS;
        let escaped = runs ^ (backslashes | first_is_escaped);
        first_is_escaped = (runs & backslashes) >> 63;

        let mut stops = (enders & !escaped) | (escaped & !(common | backslashes));
        while stops != 0 {
            let offset = stops.trailing_zeros() as usize;
            match escaped >> offset & 1 == 1 {
                true => _ = escape_length(bytes, at + offset - 1)?,
                false if block[offset] == b'"' => return Ok(at + offset),
                false => return Err(at + offset),
            }
            stops &= stops - 1;
        }
        at += 64;
    }
    at -= first_is_escaped as usize;
    loop {
        at = next_special(simd, bytes, at);
        if bytes.get(at) == Some(&b'"') {
            return Ok(at);
        }
        at += escape_length(bytes, at)?;
    }
}

fn escape_length(bytes: &[u8], at: usize) -> Result<usize, usize> {
    match bytes[at..] {
        [b'\\', b'n' | b'"' | b'\\' | b't' | b'r' | b'/' | b'b' | b'f', ..] => Ok(2),
        [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => Ok(6),
        _ => Err(at),
    }
}

/// The position of the next quote, backslash or control character, or the end.
#[inline(always)]
fn next_special(simd: impl Simd, bytes: &[u8], mut at: usize) -> usize {
    while let Some(lanes) = bytes[at..].first_chunk::<32>() {
        let lanes = u8x32::load_array_ref(simd, lanes);
        match (lanes.simd_eq(b'"') | lanes.simd_eq(b'\\') | lanes.simd_lt(b' ')).to_bitmask() {
            0 => at += 32,
            mask => return at + mask.trailing_zeros() as usize,
        }
    }
    at + bytes[at..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count()
}

/// Appends `text` as the inside of a string. Stored turns are replayed through this, and prompt caches
/// depend on their bytes, so its spellings must not change.
pub(super) fn escape(text: &str, out: &mut String) {
    out.reserve(text.len() + text.len() / 8);
    dispatch!(Level::new(), simd => escape_with(simd, text, out));
}

#[inline(always)]
fn escape_with(simd: impl Simd, text: &str, out: &mut String) {
    let mut done = 0;
    loop {
        let at = next_special(simd, text.as_bytes(), done);
        *out += &text[done..at];
        match text.as_bytes().get(at) {
            None => return,
            Some(b'\n') => *out += "\\n",
            Some(b'"') => *out += "\\\"",
            Some(b'\\') => *out += "\\\\",
            Some(b'\t') => *out += "\\t",
            Some(b'\r') => *out += "\\r",
            Some(0x08) => *out += "\\b",
            Some(0x0C) => *out += "\\f",
            Some(control) => _ = write!(out, "\\u{control:04x}"),
        }
        done = at + 1;
    }
}

/// Decodes the inside of a string that [`end`] accepted.
pub(super) fn unescape(inside: &str) -> String {
    dispatch!(Level::new(), simd => unescape_with(simd, inside))
}

#[inline(always)]
fn unescape_with(simd: impl Simd, mut rest: &str) -> String {
    let mut out = String::with_capacity(rest.len());
    loop {
        let at = next_special(simd, rest.as_bytes(), 0);
        out += &rest[..at];
        if at == rest.len() {
            return out;
        }
        rest = &rest[at..];
        if rest.starts_with("\\u") {
            let units = std::iter::from_fn(|| {
                let (digits, after) = rest.strip_prefix("\\u")?.split_at(4);
                rest = after;
                u16::from_str_radix(digits, 16).ok()
            });
            out.extend(char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)));
            continue;
        }
        out.push(match rest.as_bytes()[1] {
            b'n' => '\n',
            b't' => '\t',
            b'r' => '\r',
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            itself => itself.into(),
        });
        rest = &rest[2..];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::wire::json::{Document, quote};

    proptest! {
        #![proptest_config(crate::seeded(4000))]

        /// Runs of backslashes and every kind of escape, at every offset in a block and across its end.
        #[test]
        fn ends_and_fails_where_serde_does(
            pieces in prop::collection::vec(
                prop_oneof![
                    40 => prop::sample::select(&["a", "n", "é", "some words", r"\\", r"\n", r#"\""#, r"\r", r"\u00e9"]),
                    1 => prop::sample::select(&["\\", "\"", "\n", "\\\n", r"\x", r"\u12"]),
                ],
                0..90,
            ),
            padding in 0..70usize,
        ) {
            let text = format!("\"{}\"{}", pieces.concat(), " ".repeat(padding));
            let expected = serde_json::from_str::<String>(&text).ok();
            let read = Document::parse(text).ok().map(|document| document.root().text().into_owned());
            prop_assert_eq!(read, expected);
        }

        #[test]
        fn strings_decode_to_what_was_encoded(text in any::<Vec<char>>().prop_map(String::from_iter)) {
            prop_assert_eq!(quote(&text), serde_json::to_string(&text).unwrap());
            let escaped: String = text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect();
            for encoded in [quote(&text), format!("\"{escaped}\"")] {
                let document = Document::parse(encoded).unwrap();
                prop_assert_eq!(document.root().text(), text.as_str());
            }
        }
    }

    #[test]
    fn control_characters_keep_their_spelling() {
        let text: String = ('\0'..='\u{7f}').collect();
        assert_eq!(quote(&text), serde_json::to_string(&text).unwrap());
    }
}
