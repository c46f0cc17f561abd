//! Reads arguments in the form that Gemma and Gemini write: JSON whose keys have no quotes, and whose strings have a
//! special token for quotes. A server that drops special tokens leaves them with none.
//!
//! `{todos:[{content:<|"|>Sort the mail<|"|>,status:pending}],merge:true}`

use serde_json::{Map, Value};

const QUOTES: [&str; 5] = ["<|\"|>", "<escape>", "<ctrl46>", "\"", "'"];
/// Far more than our arguments have.
const MAX_DEPTH: usize = 8;
const MAX_VALUES: usize = 65_536;

pub(super) enum Fault {
    Unfinished,
    Invalid,
}

/// The value that `text` begins with, and its length.
pub(super) fn read(text: &str) -> Result<(Value, usize), Fault> {
    let mut reader = Reader { rest: text, values: 0 };
    let value = reader.value(0, None)?;
    Ok((value, text.len() - reader.rest.len()))
}

struct Reader<'t> {
    rest: &'t str,
    values: usize,
}

impl Reader<'_> {
    /// `closing` is the bracket of what it is in.
    fn value(&mut self, depth: usize, closing: Option<char>) -> Result<Value, Fault> {
        self.values += 1;
        if depth > MAX_DEPTH || self.values > MAX_VALUES {
            return Err(Fault::Invalid);
        }
        if self.take("{")? {
            let mut members = Map::new();
            while !self.take("}")? {
                members.insert(self.key()?, self.value(depth + 1, Some('}'))?);
                self.take(",")?;
            }
            return Ok(members.into());
        }
        if self.take("[")? {
            let mut items = Vec::new();
            while !self.take("]")? {
                items.push(self.value(depth + 1, Some(']'))?);
                self.take(",")?;
            }
            return Ok(items.into());
        }
        match self.quoted()? {
            Some(text) => Ok(text.into()),
            None => self.unquoted(closing.ok_or(Fault::Invalid)?),
        }
    }

    fn key(&mut self) -> Result<String, Fault> {
        let key = match self.quoted()? {
            Some(key) => key,
            None => {
                let (key, rest) = self.rest.split_at(word_length(self.rest)?);
                self.rest = rest;
                key.to_owned()
            }
        };
        if self.take(":")? { Ok(key) } else { Err(Fault::Invalid) }
    }

    /// Only between ordinary quotes does a backslash escape.
    fn quoted(&mut self) -> Result<Option<String>, Fault> {
        for quote in QUOTES {
            if !self.take(quote)? {
                continue;
            }
            let has_escapes = quote.len() == 1;
            let is_end = |at: &usize| {
                let backslashes = self.rest[..*at].bytes().rev().take_while(|byte| *byte == b'\\');
                !has_escapes || backslashes.count() % 2 == 0
            };
            let mut quotes = self.rest.match_indices(quote).map(|(at, _)| at);
            let (text, rest) = self.rest.split_at(quotes.find(is_end).ok_or(Fault::Unfinished)?);
            self.rest = &rest[quote.len()..];
            let unescaped = has_escapes.then(|| serde_json::from_str(&format!("\"{text}\"")).ok());
            return Ok(Some(unescaped.flatten().unwrap_or_else(|| text.to_owned())));
        }
        Ok(None)
    }

    /// It ends at `closing`, or at a comma. In an object that comma has to be followed by a key, with no space before it
    /// unless this is one word: in "Test it, then: ship" the comma is the text's.
    fn unquoted(&mut self, closing: char) -> Result<Value, Fault> {
        for (at, mark) in self.rest.match_indices([',', '\n', closing]) {
            let (text, after) = (self.rest[..at].trim(), &self.rest[at + 1..]);
            let is_word = !text.contains(' ');
            let after = if is_word || mark == "\n" { after.trim_start() } else { after };
            if mark == "}" || closing == ']' || after[word_length(after)?..].starts_with([':', '}'])
            {
                self.rest = &self.rest[at..];
                return Ok(serde_json::from_str(text).unwrap_or_else(|_| text.into()));
            }
            // A call that was never closed must not take the rest of the reply with it.
            if mark == "\n" {
                return Err(Fault::Invalid);
            }
        }
        Err(Fault::Unfinished)
    }

    /// Passes any space, and then `token` if that comes next.
    fn take(&mut self, token: &str) -> Result<bool, Fault> {
        self.rest = self.rest.trim_start();
        match self.rest.strip_prefix(token) {
            Some(rest) => self.rest = rest,
            None if token.starts_with(self.rest) => return Err(Fault::Unfinished),
            None => return Ok(false),
        }
        Ok(true)
    }
}

fn word_length(text: &str) -> Result<usize, Fault> {
    text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').ok_or(Fault::Unfinished)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_string_keeps_its_punctuation_however_it_is_quoted() {
        let text = "Don't ship [yet], then: test";
        for quote in ["<|\"|>", "<escape>", "<ctrl46>", "\"", ""] {
            let call = format!("{{todos:[{{content:{quote}{text}{quote},id:1}}], merge: true}}");
            let Ok((value, length)) = read(&format!("{call} More")) else { panic!("{call}") };
            assert_eq!(value, json!({"todos": [{"content": text, "id": 1}], "merge": true}));
            assert_eq!(length, call.len());
            assert!((0..length).all(|end| matches!(read(&call[..end]), Err(Fault::Unfinished))));
        }
    }
}
