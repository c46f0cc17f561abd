//! Writes text so that it renders, and reads back, as itself. Escapes only what could be taken for markup.

use super::{
    entry::opens_models_note,
    label::split_tag,
    line::{LineStart, is_unprintable},
};

/// Longer than any character's name, and bounds the search for its end.
const MAX_REFERENCE_BYTES: usize = 40;

pub fn content(text: &str) -> String {
    let mut out = escape_line(text, has_math(text));
    if split_tag(&out).is_some() {
        out.insert(out.len() - 1, '\\');
    }
    out
}

pub fn note(text: &str) -> impl Iterator<Item = String> {
    let math = has_math(text);
    text.split('\n').map(move |text| {
        let out = escape_line(text, math);
        // Even in a quote, `• [ ] a` would be read as an item.
        match text.chars().next() {
            Some(first) if LineStart::read(&out).mark.is_some() || opens_models_note(&out) => {
                reference(first) + &escape_line(&text[first.len_utf8()..], math)
            }
            _ => out,
        }
    })
}

/// For a line that has a bullet and no box.
pub fn bullet(text: &str) -> String {
    let out = escape_line(text, has_math(text));
    match text.chars().next() {
        Some(first) if LineStart::read(&format!("- {out}")).mark.is_some() => {
            reference(first) + &escape_line(&text[first.len_utf8()..], has_math(text))
        }
        _ => out,
    }
}

/// A `#` at the end would close the heading.
pub fn heading(text: &str) -> String {
    let out = bullet(text).replace("[ ]", "[ \\]");
    match out.strip_suffix('#').filter(|rest| rest.ends_with([' ', '#'])) {
        Some(rest) => rest.to_owned() + &reference('#'),
        None => out,
    }
}

/// For the inside of an HTML comment, which `--` could end.
pub fn id(id: &str) -> String {
    let mut out = String::new();
    for c in id.chars() {
        if c.is_alphanumeric() || "_.:/".contains(c) || (c == '-' && !out.ends_with('-')) {
            out.push(c);
        } else {
            out += &reference(c);
        }
    }
    out
}

/// GitHub renders what lies between two dollar signs as mathematics.
fn has_math(text: &str) -> bool {
    text.matches('$').nth(1).is_some()
}

fn escape_line(text: &str, math: bool) -> String {
    let block_marker = block_marker(text);
    let last_link = text.rfind("](").unwrap_or(0);
    let mut out = String::new();
    for (at, c) in text.char_indices() {
        let rest = &text[at + c.len_utf8()..];
        let before = text[..at].chars().next_back();
        let after = rest.chars().next();
        let between = |test: fn(char) -> bool| before.is_some_and(test) && after.is_some_and(test);
        let at_edge = before.is_none() || after.is_none();
        if is_unprintable(c) || (at_edge && c.is_whitespace()) {
            out += &reference(c);
            continue;
        }
        let is_markup = match c {
            '`' | '~' => true,
            '*' => !between(|c| c == ' '),
            '_' => !between(char::is_alphanumeric),
            '\\' => !after.is_some_and(char::is_alphanumeric),
            '<' => after != Some(' '),
            '[' => at < last_link,
            // GitHub ticks a task that has `[x]` anywhere on its line.
            ']' => text[..at].ends_with("[x") || text[..at].ends_with("[X"),
            '&' => is_reference(rest),
            '$' => math,
            _ => false,
        };
        if is_markup || block_marker == Some(at) {
            out.push('\\');
        }
        out.push(c);
    }
    out.split(' ').map(unlink).collect::<Vec<_>>().join(" ")
}

/// Where the character is that could make a line a heading, a list, a quote, a rule or a table.
fn block_marker(text: &str) -> Option<usize> {
    if text.starts_with(['#', '-', '+', '=', '>', '<', '|', ':', '[']) {
        return Some(0);
    }
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = after_number.strip_prefix(['.', ')'])?;
    (rest.is_empty() || rest.starts_with(' ')).then_some(text.len() - after_number.len())
}

/// GitHub takes a bare address up to the next space as it stands, which would undo the escapes in it.
fn unlink(word: &str) -> String {
    if word.contains('\\') || word.contains("&#") {
        word.replace("://", ":\\//").replace("www.", "www\\.")
    } else {
        word.to_owned()
    }
}

/// Whether what follows an ampersand has the form of the `amp;` in `&amp;`.
fn is_reference(rest: &str) -> bool {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'#';
    let length = rest.bytes().take(MAX_REFERENCE_BYTES).take_while(is_in_name).count();
    length > 0 && rest[length..].starts_with(';')
}

fn reference(c: char) -> String {
    format!("&#{};", u32::from(c))
}
