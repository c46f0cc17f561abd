//! Validates JSON and records where each value is.
//!
//! `serde_json` gives no positions, and refuses the lone surrogates that JavaScript clients send when
//! they cut a string in the middle of an emoji.

use fearless_simd::{Level, Simd, dispatch};

use super::strings;

const MAX_DEPTH: usize = 256;
/// Bounds the index at 96 MiB, whatever the text is made of.
const MAX_VALUES: usize = 8 << 20;
/// The deepest list that is read into entries and blocks: the content of a result, in a message, in the history.
const DEEPEST_LIST: usize = 5;
const NO_ROOM: &str = "more values than there is room for";
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A value or a member's key. Nodes are in document order, so a container's children follow it.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub start: u32,
    pub end: u32,
    /// [`Self::after`] above [`Self::tag`], so that walking a document seldom touches its text.
    packed: u32,
}

/// The tag of a string that has escapes.
pub(super) const ESCAPED: u8 = b'\\';

impl Node {
    pub const ABSENT: Self = Self { start: 0, end: 0, packed: 0 };

    /// The index of the first node that is not inside this one.
    pub fn after(self) -> usize {
        (self.packed >> 8) as usize
    }

    /// Its first byte, or [`ESCAPED`].
    pub fn tag(self) -> u8 {
        self.packed as u8
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{fault} at byte {offset}")]
pub struct SyntaxError {
    fault: &'static str,
    offset: usize,
}

impl SyntaxError {
    /// The text may be valid, and only has more values than its reader allowed.
    pub fn is_for_lack_of_room(&self) -> bool {
        self.fault == NO_ROOM
    }
}

pub(super) struct Index {
    pub nodes: Vec<Node>,
    /// The elements of the lists down to [`DEEPEST_LIST`].
    pub listed: usize,
}

pub(super) fn as_text(bytes: &[u8]) -> Result<&str, SyntaxError> {
    if u32::try_from(bytes.len()).is_err() {
        return Err(SyntaxError { fault: "more than 4 GiB", offset: 0 });
    }
    simdutf8::compat::from_utf8(bytes)
        .map_err(|error| SyntaxError { fault: "invalid UTF-8", offset: error.valid_up_to() })
}

/// `bytes` have passed [`as_text`].
pub(super) fn scan(bytes: &[u8], max_values: usize) -> Result<Index, SyntaxError> {
    dispatch!(Level::new(), simd => scan_with(simd, bytes, max_values))
}

#[inline(always)]
fn scan_with(simd: impl Simd, bytes: &[u8], max_values: usize) -> Result<Index, SyntaxError> {
    let start = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let nodes = Vec::with_capacity(48 + bytes.len() / 96);
    let mut scanner =
        Scanner { simd, bytes, nodes, listed: 0, max_values: max_values.min(MAX_VALUES) };
    let scanned = scanner.value(start, 0).and_then(|end| match scanner.next_token(end) {
        (_, at) if at == bytes.len() => Ok(()),
        (_, at) => fail("text after the value", at),
    });
    match scanned {
        Ok(()) => Ok(Index { nodes: scanner.nodes, listed: scanner.listed }),
        Err(error) if error.offset < bytes.len() => Err(*error),
        Err(error) => Err(SyntaxError { fault: "an unexpected end", ..*error }),
    }
}

/// Each method takes the position at which to read, and gives the one after what it has read.
struct Scanner<'b, S> {
    simd: S,
    bytes: &'b [u8],
    nodes: Vec<Node>,
    listed: usize,
    max_values: usize,
}

/// The error is boxed so that the whole fits in registers.
type Scanned<T = usize> = Result<T, Box<SyntaxError>>;

impl<S: Simd> Scanner<'_, S> {
    #[inline(always)]
    fn value(&mut self, at: usize, depth: usize) -> Scanned {
        let (opener, start) = self.next_token(at);
        let end = match opener {
            b'"' => return self.string(start),
            b'{' | b'[' => return self.container(start, opener, depth),
            b'-' | b'0'..=b'9' => self.number(start)?,
            _ => self.literal(start)?,
        };
        self.add(start, end, opener)
    }

    fn container(&mut self, start: usize, opener: u8, depth: usize) -> Scanned {
        self.simd.vectorize(
            #[inline(always)]
            || self.elements(start, opener, depth),
        )
    }

    #[inline(always)]
    fn elements(&mut self, start: usize, opener: u8, depth: usize) -> Scanned {
        if depth == MAX_DEPTH {
            return fail("more than 256 levels of nesting", start);
        }
        let (index, closer) = (self.nodes.len(), if opener == b'{' { b'}' } else { b']' });
        self.add(start, start, opener)?;
        let (mut token, mut at) = self.next_token(start + 1);
        if token != closer {
            loop {
                if opener == b'{' {
                    at = self.key(at)?;
                } else if depth <= DEEPEST_LIST {
                    self.listed += 1;
                }
                at = self.value(at, depth + 1)?;
                (token, at) = self.next_token(at);
                match token {
                    b',' => at += 1,
                    _ if token == closer => break,
                    _ => return fail("expected `,` or a closing bracket", at),
                }
            }
        }
        self.nodes[index] = node(start, at + 1, self.nodes.len(), opener);
        Ok(at + 1)
    }

    #[inline(always)]
    fn key(&mut self, at: usize) -> Scanned {
        let end = match self.next_token(at) {
            (b'"', start) => self.string(start)?,
            (_, at) => return fail("expected a quoted key", at),
        };
        match self.next_token(end) {
            (b':', at) => Ok(at + 1),
            (_, at) => fail("expected `:`", at),
        }
    }

    #[inline(always)]
    fn string(&mut self, start: usize) -> Scanned {
        match strings::end(self.simd, self.bytes, start + 1) {
            Ok(end) => self.add(start, end.quote + 1, if end.has_escapes { ESCAPED } else { b'"' }),
            Err(at) => fail("a bad escape or an unescaped control character", at),
        }
    }

    fn number(&self, start: usize) -> Scanned {
        let skip = |at: usize, any_of: &[u8]| at + usize::from(any_of.contains(&self.byte(at)));
        let digits = |at: usize| match self.bytes[at..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count()
        {
            0 => fail("a malformed number", at),
            count => Ok(at + count),
        };
        let mut at = skip(start, b"-");
        at = if self.byte(at) == b'0' { at + 1 } else { digits(at)? };
        if self.byte(at) == b'.' {
            at = digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at = digits(skip(at + 1, b"+-"))?;
        }
        Ok(at)
    }

    fn literal(&self, start: usize) -> Scanned {
        match self.bytes[start..] {
            [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Ok(start + 4),
            [b'f', b'a', b'l', b's', b'e', ..] => Ok(start + 5),
            _ => fail("expected a value", start),
        }
    }

    #[inline(always)]
    fn add(&mut self, start: usize, end: usize, tag: u8) -> Scanned {
        if self.nodes.len() == self.max_values {
            return fail(
                if self.max_values == MAX_VALUES { "more than 8 million values" } else { NO_ROOM },
                start,
            );
        }
        if self.nodes.len() == self.nodes.capacity() {
            // A request's index is held for as long as its stream is open, so it grows by a quarter and not twofold.
            self.nodes.reserve_exact(self.nodes.len() / 4);
        }
        self.nodes.push(node(start, end, self.nodes.len() + 1, tag));
        Ok(end)
    }

    /// The next byte that is not whitespace, and its position.
    #[inline(always)]
    fn next_token(&self, mut at: usize) -> (u8, usize) {
        loop {
            match self.byte(at) {
                token @ b'!'.. => return (token, at),
                b' ' | b'\n' | b'\r' | b'\t' => at += 1,
                other => return (other, at),
            }
        }
    }

    /// Zero beyond the end.
    fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }
}

fn node(start: usize, end: usize, after: usize, tag: u8) -> Node {
    const _: () = assert!(MAX_VALUES < 1 << 24);
    Node { start: start as u32, end: end as u32, packed: (after as u32) << 8 | u32::from(tag) }
}

#[cold]
fn fail<T>(fault: &'static str, offset: usize) -> Scanned<T> {
    Err(Box::new(SyntaxError { fault, offset }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::wire::json::Document;

    #[test]
    fn reads_what_clients_write() {
        let text =
            "\u{feff} {\"k\\u0065y\" :\r\n\"a\\ud83d\\ude00\\ud83d\\n\", \"n\": 1, \"n\": 2}\n";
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
    }
}
