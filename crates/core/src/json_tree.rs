//! Reads a client's or a model's JSON into a tree. That can take forty times the size of its text, so it has a limit.

use serde::de::{DeserializeOwned, Error};

/// Enough for a plan of ten thousand items, in a tree of at most about 20 MiB.
const MAX_VALUES: usize = 65_536;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("more than {MAX_VALUES} JSON values")]
pub struct TooManyValues;

pub fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    check_size(text).map_err(Error::custom)?;
    serde_json::from_str(text)
}

/// `text` need not be valid. Every value but the first follows a comma or an opening bracket.
pub fn check_size(text: &str) -> Result<(), TooManyValues> {
    if text.len() <= MAX_VALUES {
        return Ok(());
    }
    let (mut values, mut is_in_string) = (0, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !is_in_string => values += 1,
            _ => {}
        }
    }
    if values > MAX_VALUES { Err(TooManyValues) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_values_and_not_the_text_of_strings() {
        let list = |item: &str, count| format!("[{}]", vec![item; count].join(","));
        assert_eq!(check_size(&list("0", MAX_VALUES)), Ok(()));
        assert_eq!(check_size(&list("0", MAX_VALUES + 1)), Err(TooManyValues));
        assert_eq!(check_size(&list(r#""\",[{\\""#, MAX_VALUES)), Ok(()));
        assert_eq!(check_size(&list(r#""\\""#, MAX_VALUES + 1)), Err(TooManyValues));
    }
}
