//! What one line begins with: a margin, a bullet, a box. People type many that CommonMark does not know.

use crate::plan::Status;

const BULLETS: [char; 11] = ['-', '*', '+', '•', '◦', '▪', '‣', '·', '–', '—', '−'];
/// Room for `[ in progress ]`.
const MAX_BOX_BYTES: usize = 20;

pub struct LineStart<'s> {
    /// Columns of spaces and `>` before `body`.
    pub indent: usize,
    /// The column of the first `>`.
    pub quote: Option<usize>,
    pub margin: &'s str,
    pub body: &'s str,
    /// The bullet, or `1` for any number.
    pub bullet: Option<char>,
    pub mark: Option<BoxMark>,
    /// The box as it was typed, and where in `body` that begins.
    pub checkbox: &'s str,
    pub box_at: usize,
    /// A star follows the box, as in `[ ]* Add tests`.
    pub is_optional: bool,
    /// What follows the bullet and the box.
    pub text: &'s str,
}

#[derive(Clone, Copy)]
pub enum BoxMark {
    Status(Status),
    /// `[-]`, which is cancelled in some tools and in progress in others.
    Dash,
    Unknown(char),
}

impl<'s> LineStart<'s> {
    pub fn read(line: &'s str) -> Self {
        let body = line.trim_start_matches(|c| c == '>' || is_space(c));
        let margin = &line[..line.len() - body.len()];
        let body = body.trim_end_matches(is_space);
        let (bullet, after_bullet) =
            bullet(body).map_or((None, body), |(bullet, rest)| (Some(bullet), rest));
        // Before a box, anything that numbers or nests it will do: `a)`, `1.2`, `## `, `- 1.`
        let lead = body.split_inclusive(is_space).take(4).take_while(|word| is_ordinal(word));
        let after_lead = body[lead.map(str::len).sum()..].trim_start_matches(is_space);
        let unspaced =
            body.trim_start_matches(|c: char| BULLETS.contains(&c) || c.is_ascii_digit());
        let unspaced = unspaced.strip_prefix(['.', ')']).unwrap_or(unspaced);
        let unspaced = if body.starts_with("**") { body } else { unspaced };
        let found = [after_bullet, after_lead, unspaced]
            .into_iter()
            .find_map(|rest| Some((rest, checkbox(rest, bullet.is_some())?)));
        let boxed = found.map(|(_, boxed)| boxed);
        let starred =
            boxed.and_then(|(_, text)| text.strip_prefix("* ").or(text.strip_prefix("\\* ")));
        let text = starred.or(boxed.map(|(_, text)| text)).unwrap_or(after_bullet);
        Self {
            indent: columns(margin),
            quote: margin.find('>').map(|at| columns(&margin[..at])),
            margin,
            body,
            checkbox: found.map_or("", |(rest, (_, text))| &rest[..rest.len() - text.len()]),
            box_at: found.map_or(0, |(rest, _)| body.len() - rest.len()),
            bullet,
            mark: boxed.map(|(mark, _)| mark),
            is_optional: starred.is_some(),
            text: text.trim_start_matches(is_space),
        }
    }

    /// What comes before the text: the bullet and the box.
    pub fn lead(&self) -> &'s str {
        self.body.strip_suffix(self.text).unwrap_or_default()
    }

    /// The `P` of a bullet with no box that begins `[P] `.
    pub fn label_letter(&self) -> Option<char> {
        let (letter, rest) = self.text.strip_prefix('[')?.split_once(']')?;
        let is_label = self.mark.is_none() && !rest.starts_with(['(', '[']);
        letter.parse().ok().filter(|letter: &char| is_label && letter.is_ascii_uppercase())
    }

    /// Such as `**Status:** complete` or `[SKIP] T002`, which nobody means as work.
    pub fn is_status_line(&self) -> bool {
        let text = self.text.trim_start_matches(['*', '_']).to_lowercase();
        ["status:", "status*", "[skip", "requirements:"].iter().any(|start| text.starts_with(start))
    }

    pub fn is_heading(&self) -> bool {
        self.body.starts_with('#') && self.body.trim_start_matches('#').starts_with(is_space)
    }

    /// A thematic break, or a heading's underline.
    pub fn is_rule(&self) -> bool {
        self.body.len() >= 3 && self.body.chars().all(|c| "-*_= ".contains(c))
    }

    /// A box where no item can be made of it: in a table, inside emphasis, or after other text.
    pub fn has_stray_box(&self) -> bool {
        const BOXES: [&str; 3] = ["[ ]", "[x]", "[X]"];
        let opens = |cell: &str| {
            let cell = cell.trim_start_matches(|c| is_space(c) || "-*_~".contains(c));
            BOXES
                .iter()
                .filter_map(|it| cell.strip_prefix(it))
                .any(|rest| !rest.starts_with(['(', ':']))
        };
        let is_row = self.body.starts_with('|');
        // `Next: [ ] a` is an item, and `Key: [ ] open, [x] done` is not.
        let after_colon = self.text.split_once(':').map_or("", |(_, rest)| rest);
        let has_one_box = self.text.matches('[').count() == 1;
        opens(self.text)
            || (has_one_box && after_colon.starts_with(" [") && opens(after_colon))
            || (is_row && self.body.split('|').any(opens))
            || (self.bullet.is_some()
                && BOXES.iter().any(|it| self.text.ends_with(&format!(" {it}"))))
    }
}

/// What a terminal would obey, or an editor hide or reorder.
pub fn is_unprintable(c: char) -> bool {
    let is_directional =
        matches!(c, '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control()
        || is_directional
        || matches!(c, '\u{200b}' | '\u{2028}' | '\u{2029}' | '\u{2060}' | '\u{feff}')
}

/// Text pasted from a web page, or joined from several files, brings invisible characters along.
fn is_space(c: char) -> bool {
    c.is_whitespace() || is_unprintable(c)
}

fn columns(margin: &str) -> usize {
    margin.chars().fold(0, |column, c| match c {
        '\t' => (column / 4 + 1) * 4,
        _ if is_unprintable(c) => column,
        _ => column + 1,
    })
}

fn bullet(body: &str) -> Option<(char, &str)> {
    let first = body.chars().next()?;
    let (bullet, rest) = match first {
        '0'..='9' => {
            ('1', body.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix(['.', ')'])?)
        }
        _ => (first, body.strip_prefix(BULLETS)?),
    };
    (rest.is_empty() || rest.starts_with(is_space))
        .then(|| (bullet, rest.trim_start_matches(is_space)))
}

fn is_ordinal(word: &str) -> bool {
    let word = word.trim_end_matches(is_space);
    let is_lettered = word.len() <= 4 && word.ends_with(['.', ')']);
    is_lettered
        || word.chars().all(|c| c.is_ascii_digit() || "#.()".contains(c) || BULLETS.contains(&c))
}

/// The box that `text` begins with, and what follows it. A bullet vouches for the less usual ones.
fn checkbox(text: &str, has_bullet: bool) -> Option<(BoxMark, &str)> {
    let first = text.chars().next()?;
    if let Some(status) = symbol(first) {
        return Some((
            BoxMark::Status(status),
            text[first.len_utf8()..].trim_start_matches('\u{fe0f}'),
        ));
    }
    // Converters that know no task lists escape the brackets.
    let text =
        if has_bullet && text.starts_with("\\[") { &text[2..] } else { text.strip_prefix('[')? };
    let end = text.bytes().take(MAX_BOX_BYTES).position(|byte| byte == b']')?;
    let inside = text[..end].trim_matches(|c| is_space(c) || "\\\u{fe0f}".contains(c));
    let rest = &text[end + 1..];
    let is_link = rest.starts_with('(') || (!has_bullet && rest.starts_with(':'));
    let status = match inside {
        "" | "_" => Status::Pending,
        _ if is_link => return None,
        "x" | "X" | "×" | "х" | "Х" | "ｘ" | "√" => Status::Completed,
        "/" | ">" | "~" => Status::InProgress,
        "!" => Status::Blocked,
        "-" => return Some((BoxMark::Dash, rest)),
        _ => match inside.parse::<char>().map(|c| (c, symbol(c))) {
            Ok((_, Some(status))) => status,
            _ if !has_bullet || rest.starts_with('[') => return None,
            // `[1]` is a citation, and `[P]` a label, unless it stands among boxes.
            Ok((c, None)) if !c.is_ascii_digit() && !c.is_ascii_uppercase() => {
                return Some((BoxMark::Unknown(c), rest));
            }
            _ => Status::parse(inside)?,
        },
    };
    Some((BoxMark::Status(status), rest))
}

/// The symbols of our own listings, and the usual ticks.
fn symbol(c: char) -> Option<Status> {
    use Status::{Blocked, Cancelled, Completed, InProgress, Pending};
    match c {
        '□' | '⬜' => Some(Pending),
        '✓' | '✔' | '✅' => Some(Completed),
        _ => [Pending, InProgress, Completed, Blocked, Cancelled]
            .into_iter()
            .find(|it| it.symbol() == c),
    }
}
