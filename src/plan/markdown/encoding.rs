//! Turns a file, as any editor saves it, into text whose lines end in LF.

use super::at_line;

pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, is_whole) = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        // Without a byte-order mark, UTF-16 shows in the zero half of a box's brackets.
        _ if has_box(bytes, b"[\0", b"]\0") => utf16(bytes, u16::from_le_bytes),
        _ if has_box(bytes, b"\0[", b"\0]") => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    };
    // DOS tools end a file with Ctrl-Z.
    let text = text.trim_end_matches('\x1a').replace("\r\n", "\n").replace('\r', "\n");
    match text.find('\0').or((!is_whole).then_some(text.len())) {
        Some(at) => {
            let number = text[..at].matches('\n').count() + 1;
            let fault = if at < text.len() { "this has a NUL byte" } else { "this is not UTF-8 or UTF-16" };
            Err(at_line(number, &format!("{fault}; save the file as UTF-8 text")))
        }
        None => Ok(without_colours(&text)),
    }
}

/// Text saved from a terminal has colour codes, behind which an item would not be seen.
fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let command = piece.trim_start_matches(|c| ('0'..='?').contains(&c));
        out += command.strip_prefix(|c: char| c.is_ascii_alphabetic()).unwrap_or(piece);
    }
    out
}

fn has_box(bytes: &[u8], opening: &[u8], closing: &[u8]) -> bool {
    bytes.chunks(2).skip_while(|unit| *unit != opening).any(|unit| unit == closing)
}

/// The text up to the first fault, and whether that is all of it.
fn utf8(bytes: &[u8]) -> (String, bool) {
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    (valid.to_owned(), valid.len() == bytes.len())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> (String, bool) {
    let units = bytes.as_chunks().0.iter().copied().map(unit);
    let text: String = char::decode_utf16(units).map_while(Result::ok).collect();
    let is_whole = text.encode_utf16().count() * 2 == bytes.len();
    (text, is_whole)
}
