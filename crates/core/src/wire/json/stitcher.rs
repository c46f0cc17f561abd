//! Reads a string that arrives in pieces.

use std::borrow::Cow;

use super::{Json, strings};

const ESCAPE_BYTES: usize = r"\uD83D".len();

/// Servers written in JavaScript or Java cut text between the two halves of an emoji.
#[derive(Default)]
pub struct Stitcher {
    /// The escape of a first half, whose second has yet to come.
    half: String,
}

impl Stitcher {
    pub fn has_half(&self) -> bool {
        !self.half.is_empty()
    }

    /// The text of the next piece. A character that is cut comes whole with the piece that ends it.
    pub fn text<'d>(&mut self, piece: Json<'d>) -> Cow<'d, str> {
        if !piece.is_string() || (self.half.is_empty() && !ends_in_half(inside(piece))) {
            return piece.text();
        }
        let mut escaped = std::mem::take(&mut self.half);
        escaped += &String::from_utf8_lossy(inside(piece));
        if ends_in_half(escaped.as_bytes()) {
            self.half = escaped.split_off(escaped.len() - ESCAPE_BYTES);
        }
        strings::unescape(&escaped).into()
    }
}

fn inside<'d>(string: Json<'d>) -> &'d [u8] {
    let bytes = string.bytes();
    &bytes[1..bytes.len() - 1]
}

fn ends_in_half(escaped: &[u8]) -> bool {
    let [before @ .., b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', _, _] =
        escaped
    else {
        return false;
    };
    // After an odd number of backslashes, that one is itself escaped.
    before.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0
}
