//! Validates JSON and records where each value is.
//!
//! `serde_json` gives no positions, and refuses the lone surrogates that JavaScript clients send when
//! they cut a string in the middle of an emoji.

use std::borrow::Cow;

use wide::u8x16;

const MAX_DEPTH: usize = 256;
/// Bounds the index at 96 MiB, whatever the text is made of.
const MAX_VALUES: usize = 8 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A value or a member's key. Nodes are in document order, so a container's children follow it.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub start: u32,
    pub end: u32,
    /// The index of the first node that is not inside this one.
    pub after: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("{fault} at byte {offset}")]
pub struct SyntaxError {
    fault: &'static str,
    offset: usize,
}

pub(super) fn scan(bytes: &[u8]) -> Result<Vec<Node>, SyntaxError> {
    if u32::try_from(bytes.len()).is_err() {
        return Err(SyntaxError { fault: "more than 4 GiB", offset: 0 });
    }
    if let Err(error) = simdutf8::compat::from_utf8(bytes) {
        return Err(SyntaxError { fault: "invalid UTF-8", offset: error.valid_up_to() });
    }
    let at = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let mut scanner = Scanner { bytes, at, nodes: Vec::with_capacity(48 + bytes.len() / 64) };
    scanner.value(0)?;
    match scanner.peek() {
        None => Ok(scanner.nodes),
        Some(_) => scanner.fail("text after the value"),
    }
}

struct Scanner<'b> {
    bytes: &'b [u8],
    at: usize,
    nodes: Vec<Node>,
}

type Scanned = Result<(), SyntaxError>;

impl Scanner<'_> {
    fn value(&mut self, depth: usize) -> Scanned {
        let (opener, index) = (self.peek(), self.nodes.len());
        if index == MAX_VALUES {
            return self.fail("more than 8 million values");
        }
        self.nodes.push(Node { start: self.at as u32, end: 0, after: 0 });
        match opener {
            Some(b'"') => self.string()?,
            Some(b'{' | b'[') if depth == MAX_DEPTH => return self.fail("more than 256 levels of nesting"),
            Some(b'{') => self.container(b'}', depth + 1)?,
            Some(b'[') => self.container(b']', depth + 1)?,
            Some(b'-' | b'0'..=b'9') => self.number()?,
            _ => self.literal()?,
        }
        let after = self.nodes.len() as u32;
        self.nodes[index] = Node { end: self.at as u32, after, ..self.nodes[index] };
        Ok(())
    }

    fn container(&mut self, closer: u8, depth: usize) -> Scanned {
        self.at += 1;
        if self.token(closer) {
            return Ok(());
        }
        loop {
            if closer == b'}' {
                if self.peek() != Some(b'"') {
                    return self.fail("expected a quoted key");
                }
                self.value(depth)?;
                if !self.token(b':') {
                    return self.fail("expected `:`");
                }
            }
            self.value(depth)?;
            if self.token(closer) {
                return Ok(());
            }
            if !self.token(b',') {
                return self.fail("expected `,` or a closing bracket");
            }
        }
    }

    fn string(&mut self) -> Scanned {
        let mut at = self.at + 1;
        loop {
            at = next_special(self.bytes, at);
            match self.bytes[at..] {
                [b'"', ..] => {
                    self.at = at + 1;
                    return Ok(());
                }
                [b'\\', b'n' | b'"' | b'\\' | b't' | b'r' | b'/' | b'b' | b'f', ..] => at += 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => at += 6,
                _ => {
                    self.at = at;
                    return self.fail("a bad escape or an unescaped control character");
                }
            }
        }
    }

    fn number(&mut self) -> Scanned {
        self.eat(b"-");
        let mut valid = self.eat(b"0") || self.digits();
        if self.eat(b".") {
            valid &= self.digits();
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            valid &= self.digits();
        }
        if valid { Ok(()) } else { self.fail("a malformed number") }
    }

    fn digits(&mut self) -> bool {
        let count = self.bytes[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        count > 0
    }

    fn literal(&mut self) -> Scanned {
        match self.bytes[self.at..] {
            [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => self.at += 4,
            [b'f', b'a', b'l', b's', b'e', ..] => self.at += 5,
            _ => return self.fail("expected a value"),
        }
        Ok(())
    }

    /// The next byte that is not whitespace.
    fn peek(&mut self) -> Option<u8> {
        while self.eat(b" \n\r\t") {}
        self.bytes.get(self.at).copied()
    }

    fn token(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.eat(&[byte])
    }

    fn eat<const N: usize>(&mut self, any_of: &[u8; N]) -> bool {
        let found = self.bytes.get(self.at).is_some_and(|byte| any_of.iter().any(|wanted| wanted == byte));
        self.at += usize::from(found);
        found
    }

    fn fail<T>(&self, fault: &'static str) -> Result<T, SyntaxError> {
        let fault = if self.at >= self.bytes.len() { "an unexpected end" } else { fault };
        Err(SyntaxError { fault, offset: self.at })
    }
}

/// The position of the next quote, backslash or control character, or the end.
/// Agents' requests are nearly all string, so this looks at sixteen bytes at a time.
fn next_special(bytes: &[u8], mut at: usize) -> usize {
    while let Some(block) = bytes[at..].first_chunk::<16>() {
        let block = u8x16::from_array(*block);
        let control = block.min(u8x16::splat(0x1F)).simd_eq(block);
        let special = control | block.simd_eq(u8x16::splat(b'"')) | block.simd_eq(u8x16::splat(b'\\'));
        match special.to_bitmask() {
            0 => at += 16,
            mask => return at + mask.trailing_zeros() as usize,
        }
    }
    at + bytes[at..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count()
}

/// Decodes the inside of a string that [`scan`] accepted.
pub(super) fn unescape(mut rest: &str) -> Cow<'_, str> {
    let mut out = String::new();
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        out.reserve(rest.len());
        out += &rest[..at];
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
    if out.is_empty() { Cow::Borrowed(rest) } else { Cow::Owned(out + rest) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::wire::json::Document;

    #[test]
    fn reads_what_clients_write() {
        let text = "\u{feff} {\"k\\u0065y\" :\r\n\"a\\ud83d\\ude00\\ud83d\\n\", \"n\": 1, \"n\": 2}\n";
        let document = Document::parse(text).unwrap();
        assert_eq!(document.root().get("key").text(), "a😀\u{fffd}\n");
        assert_eq!(document.root().get("n").number(), Some(2));
        assert!(!document.root().get("missing").get("deeper").first().exists());
    }

    #[test]
    fn deep_nesting_is_an_error_and_not_an_overflow() {
        let error = Document::parse("[".repeat(1_000_000)).err().unwrap();
        assert_eq!(error.to_string(), "more than 256 levels of nesting at byte 256");
    }

    proptest! {
        #![proptest_config(crate::seeded(4000))]

        #[test]
        fn accepts_exactly_what_serde_accepts(
            pieces in prop::collection::vec(prop::sample::select(&[
                "{", "}", "[", "]", ",", ":", "\"a\":", "\"", "\\", "\\u00e9", "\"sixteen bytes and more é\"",
                "0", "12", "-", ".", "e", "+", " ", "\n", "true", "null", "fals",
            ]), 0..7),
        ) {
            let text = pieces.concat();
            let valid = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
            prop_assert_eq!(Document::parse(text).is_ok(), valid);
        }

        #[test]
        fn strings_decode_to_what_was_encoded(text in any::<Vec<char>>().prop_map(String::from_iter)) {
            let escaped: String = text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect();
            for encoded in [crate::wire::json::quote(&text), format!("\"{escaped}\"")] {
                let document = Document::parse(encoded).unwrap();
                prop_assert_eq!(document.root().text(), text.as_str());
            }
        }
    }
}
