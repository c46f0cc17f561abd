//! Shows a plan to the model within a token budget, as a tool result or as a recitation.

use super::{Item, Plan, Status, tokens};

/// The least budget that always has room for the wrapper, the summary and the start of an item.
pub const MIN_BUDGET: usize = 64;

/// A recitation's tags. They must not change: released wordings of the tool name them, and upstreams store them.
const OPENING: &str = "<plan-status>\n";
const CLOSING: &str = "\n</plan-status>";

const EXCERPT_CHARS: usize = 80;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub text: String,
    /// Ids of the open items behind `+N more`.
    pub unseen: Vec<String>,
}

/// How a recitation is worded.
#[derive(Clone, Copy, Debug, Default)]
pub struct RecitationStyle {
    pub with_ids: bool,
    pub edited_by_person: bool,
}

impl Plan {
    /// The block that ends a context, unless nothing is open.
    pub fn recitation(&self, budget: usize, style: RecitationStyle) -> Option<Listing> {
        self.open_items().next()?;
        let credit = if style.edited_by_person { "Edited by the user.\n" } else { "" };
        let opening = format!("{OPENING}{credit}");
        let closing = format!("{}{CLOSING}", self.summary());
        Some(self.list_open(budget, &opening, &closing, &|_| style.with_ids))
    }

    /// Every item if they fit, else the open ones.
    pub fn checklist(&self, budget: usize, shows_id: &dyn Fn(&Item) -> bool) -> Listing {
        let summary = self.summary().to_string();
        let text = self.items.iter().map(|item| line(item, shows_id(item))).collect::<String>() + &summary;
        if tokens::fits(&text, budget) {
            return Listing { text, unseen: Vec::new() };
        }
        self.list_open(budget, "", &summary, shows_id)
    }

    fn list_open(
        &self,
        budget: usize,
        opening: &str,
        closing: &str,
        shows_id: &dyn Fn(&Item) -> bool,
    ) -> Listing {
        let mut open: Vec<_> = self.open_items().collect();
        open.sort_by_key(|item| item.status != Status::InProgress);
        let lines: Vec<_> = open.iter().map(|item| line(item, shows_id(item))).collect();
        let block = |listed: &[String]| {
            let more = match lines.len() - listed.len() {
                0 => String::new(),
                count => format!("+{count} more\n"),
            };
            format!("{opening}{}{more}{closing}", listed.concat())
        };

        let whole = most_that_fit(lines.len(), |count| tokens::fits(&block(&lines[..count]), budget));
        let text = match lines.first() {
            Some(first) if whole == 0 => {
                let first = first.trim_end();
                let cut = |bytes| block(&[format!("{}…\n", &first[..first.floor_char_boundary(bytes)])]);
                cut(most_that_fit(first.len(), |bytes| tokens::fits(&cut(bytes), budget)))
            }
            _ => block(&lines[..whole]),
        };
        Listing { text, unseen: open.iter().skip(whole.max(1)).map(|item| item.id.clone()).collect() }
    }
}

/// What comes before the recitation that ends `text`, if one does. No item's text can forge one.
pub fn before_recitation(text: &str) -> Option<&str> {
    Some(text.strip_suffix(CLOSING)?.rsplit_once(OPENING)?.0)
}

/// Whether `text` is a whole checklist: a line for each item, and then the summary of just those.
pub fn is_checklist(text: &str) -> bool {
    const STATUSES: [Status; 5] =
        [Status::Pending, Status::InProgress, Status::Completed, Status::Blocked, Status::Cancelled];
    let item = |line: &str| {
        let status = STATUSES.into_iter().find(|status| line.starts_with(status.symbol()))?;
        Some(Item { id: String::new(), content: String::new(), status, note: None })
    };
    let (lines, summary) = text.rsplit_once('\n').unwrap_or(("", text));
    let items: Option<Vec<_>> = lines.lines().map(item).collect();
    items.is_some_and(|items| Plan { items }.summary().to_string() == summary)
}

/// A count up to `limit` that `fits` accepted, or 0. Bisects, since a count costs a tokenization.
fn most_that_fit(limit: usize, fits: impl Fn(usize) -> bool) -> usize {
    if fits(limit) {
        return limit;
    }
    let (mut good, mut bad) = (0, limit);
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        *(if fits(middle) { &mut good } else { &mut bad }) = middle;
    }
    good
}

fn line(item: &Item, with_id: bool) -> String {
    let mut text = item.content.clone();
    if with_id {
        text += &format!(" [id: {}]", item.id);
    }
    if let Some(note) = &item.note {
        text += &format!(" — {note}");
    }
    format!("{} {}\n", item.status.symbol(), inert(&text))
}

/// The start of `text`, safe to quote in a result.
pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS) {
        Some((end, _)) => inert(&text[..end]) + "…",
        None => inert(text),
    }
}

/// `text` on one line, unable to pose as another item or as the wrapper.
fn inert(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let flat = words.collect::<Vec<_>>().join(" ");
    let mut pieces = flat.split('<');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        // Skipping everything but letters sees through spaces and invisible characters.
        let letters = piece.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase());
        out += if letters.take(10).eq("planstatus".chars()) { "&lt;" } else { "<" };
        out += piece;
    }
    out
}
