//! Normalises what clients re-serialise, and picks out what is worth a mark.

use serde_json::Value;

use crate::json_tree;

pub(super) const MIN_RANDOM_LETTERS: usize = 8;

/// Without whitespace or a leading `<think>` block, both of which clients change.
pub(super) fn squash(text: &str) -> Vec<u8> {
    let spoken =
        text.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    let spoken = spoken.map_or(text, |(_, rest)| rest).trim().as_bytes();
    let mut squashed = Vec::with_capacity(spoken.len());
    // Without a branch or a check of bounds, since whitespace in prose is unpredictable and histories are long.
    let mut buffer = [0; 256];
    for piece in spoken.chunks(u8::MAX.into()) {
        let mut kept = 0u8;
        for byte in piece {
            buffer[usize::from(kept)] = *byte;
            kept += u8::from(*byte > b' ');
        }
        squashed.extend_from_slice(&buffer[..kept.into()]);
    }
    squashed
}

/// Arguments in a form that survives re-serialising: sorted keys, no nulls, one spelling of each number.
pub(super) fn canonical_arguments(arguments: &str) -> Vec<u8> {
    fn settle(value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.retain(|_, value| !value.is_null());
                members.sort_keys();
                members.values_mut().for_each(settle);
            }
            Value::Array(items) => items.iter_mut().for_each(settle),
            Value::Number(number) => *value = number.as_f64().into(),
            _ => {}
        }
    }
    if json_tree::check_size(arguments).is_err() {
        return squash(arguments);
    }
    let mut value =
        serde_json::from_str(arguments).unwrap_or_else(|_| Value::Object(Default::default()));
    settle(&mut value);
    value.to_string().into_bytes()
}

/// Whether no other conversation is likely to have this id. `call_0` and `functions.read:3` recur.
pub fn is_random(id: &str, tool_name: &str) -> bool {
    // `contains` is much the quicker, and few ids have their tool's name in them.
    let has_name = tool_name.len() > 2 && id.contains(tool_name);
    let (before, after) = has_name.then(|| id.split_once(tool_name)).flatten().unwrap_or((id, ""));
    let class =
        |byte: u8| u8::from(byte.is_ascii_digit()) + 2 * u8::from(byte.is_ascii_uppercase());

    // Only those words count that change between digits, capitals and small letters.
    let (mut length, mut changes) = (0, 0);
    for half in [before, after] {
        let (mut previous, mut uncounted, mut counts) = (None, 0, false);
        for byte in half.bytes() {
            if !byte.is_ascii_alphanumeric() {
                (previous, uncounted, counts) = (None, 0, false);
                continue;
            }
            let is_change = previous.replace(class(byte)).is_some_and(|it| it != class(byte));
            changes += usize::from(is_change);
            counts |= is_change;
            uncounted += 1;
            if counts {
                length += std::mem::take(&mut uncounted);
            }
            if length >= MIN_RANDOM_LETTERS && changes >= 3 {
                return true;
            }
        }
    }
    false
}

/// Words that could be tool-call ids in a history flattened to text, last first.
pub(super) fn id_like_words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.rsplit(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '-'));
    words.filter(|word| (8..=128).contains(&word.len()) && is_random(word, ""))
}

/// The lines of `text` without tags or whitespace.
pub(super) fn lines(text: &str) -> impl DoubleEndedIterator<Item = Vec<u8>> {
    lines_of_at_least(1, text)
}

/// The same, but only those of which so many bytes are left. A shorter line is passed over without being copied.
pub(super) fn lines_of_at_least(
    bytes: usize,
    text: &str,
) -> impl DoubleEndedIterator<Item = Vec<u8>> {
    let candidates = text.lines().filter(move |line| line.len() >= bytes);
    candidates.map(|line| squash(&without_tags(line))).filter(move |line| line.len() >= bytes)
}

/// A summary without the summariser's notes to itself, which clients strip.
pub(super) fn without_analysis(text: &str) -> String {
    ["analysis", "scratchpad", "think"].iter().fold(text.to_owned(), |text, tag| {
        let opening = text.find(&format!("<{tag}>"));
        match opening.and_then(|at| Some((at, text[at..].split_once(&format!("</{tag}>"))?.1))) {
            Some((at, after)) => format!("{}\n{after}", &text[..at]),
            None => text,
        }
    })
}

fn without_tags(line: &str) -> String {
    let mut pieces = line.split('<');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_tag = |name: &str| {
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_-".contains(&byte))
        };
        match piece.split_once('>').filter(|(name, _)| is_tag(name)) {
            Some((_, after)) => out += after,
            None => out.extend(["<", piece]),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_random_ids_from_counters() {
        for id in [
            "call_Vx9aQ2mKp0LrT7bYc3Nd8Zef",
            "gSIMJiOkT",
            "tk85n1k4m",
            "chatcmpl-tool-9f149c74c42f265b",
        ] {
            assert!(is_random(id, "readFileFast"), "{id}");
        }
        for id in [
            "",
            "call_0",
            "call_00000017",
            "functions.readFileFast:12",
            "call_1766600000123",
            "toolu_test_1",
        ] {
            assert!(!is_random(id, "readFileFast"), "{id}");
        }
    }

    #[test]
    fn arguments_survive_reserialising() {
        let (sent, returned) = (r#"{"b":1.0,"a":"\u00e9"}"#, r#"{ "a": "é", "b": 1, "c": null }"#);
        assert_eq!(canonical_arguments(sent), canonical_arguments(returned));
        assert_ne!(canonical_arguments(sent), canonical_arguments(r#"{"a":"é","b":2}"#));
    }
}
