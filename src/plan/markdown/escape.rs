//! Writes text so that it renders, and reads back, as itself. Escapes only what could be taken for markup.

use super::{
    inline,
    line::{Line, is_unprintable},
};

pub fn content(text: &str) -> String {
    let mut out = escape_line(text, has_math(text));
    if inline::split_tag(&out).is_some() {
        out.insert(out.len() - 1, '\\');
    }
    out
}

pub fn note(text: &str) -> impl Iterator<Item = String> {
    let math = has_math(text);
    text.split('\n').map(move |text| {
        let out = escape_line(text, math);
        // Even in a quote, `• [ ] a` would be read as an item.
        match text.chars().next().filter(|_| Line::read(&out).mark.is_some()) {
            Some(first) => reference(first) + &escape_line(&text[first.len_utf8()..], math),
            None => out,
        }
    })
}

/// For the inside of an HTML comment, which `--` could end.
pub fn id(id: &str) -> String {
    let mut out = String::new();
    for c in id.chars() {
        match c.is_alphanumeric() || "_.:/".contains(c) || (c == '-' && !out.ends_with('-')) {
            true => out.push(c),
            false => out += &reference(c),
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
        let (before, after) = (text[..at].chars().next_back(), rest.chars().next());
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
            '&' => inline::reference_name(rest).is_some(),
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
    match word.contains('\\') || word.contains("&#") {
        true => word.replace("://", ":\\//").replace("www.", "www\\."),
        false => word.to_owned(),
    }
}

fn reference(c: char) -> String {
    format!("&#{};", u32::from(c))
}
