//! Output for people. Colour is used only on a terminal, and text from a model or a user is made inert first.

use std::collections::HashMap;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde::Serialize;

use crate::{
    api::{TakenView, Timestamp},
    plan::{Check, CheckState, Plan, Prose, Status},
    store,
};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BUSY: Style = AnsiColor::Cyan.on_default().bold();
pub(super) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();

pub(super) fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout().lock();
    Ok(out.write_all(text.as_bytes()).and_then(|()| out.flush())?)
}

/// On one line. JSON lets DEL and the C1 controls stand as they are, and terminals obey them.
pub(super) fn print_json(value: &impl Serialize) -> Result<()> {
    let escape =
        |c: char| if is_active(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() };
    print(&(serde_json::to_string(value)?.chars().map(escape).collect::<String>() + "\n"))
}

pub(super) fn complain(error: &anyhow::Error) {
    _ = writeln!(anstream::stderr(), "{} {}", paint(BAD, "error:"), inert(&format!("{error:#}")));
}

/// On standard error, so that it mixes with nothing that a program reads.
pub(super) fn remark(text: &str) {
    _ = writeln!(anstream::stderr(), "{} {text}", paint(DIM, "plantail:"));
}

pub(super) fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

/// `text` on one line, with what a terminal would obey spelt out.
pub(super) fn inert(text: &str) -> String {
    let spell = |c: char| match c {
        '\n' | '\r' | '\t' => " ".to_owned(),
        c if is_active(c) => c.escape_unicode().to_string(),
        c => c.to_string(),
    };
    text.chars().map(spell).collect()
}

pub(super) fn shortened(text: &str, max_chars: usize) -> String {
    crate::text::shortened(&inert(text), max_chars)
}

/// The brief, the items under their sections and parents, the findings and the summary.
pub(super) fn checklist(plan: &Plan, prose: &Prose, taken: &[TakenView]) -> String {
    let lines = |text: &str| text.lines().map(|line| inert(line) + "\n").collect::<String>();
    let mut text = lines(&prose.brief);
    let (mut section, mut depths) = (&None, HashMap::new());
    for item in &plan.items {
        if item.section != *section {
            section = &item.section;
            let about = prose.sections.iter().find(|about| Some(&about.title) == section.as_ref());
            text += "\n";
            text.extend(section.iter().map(|title| paint(BOLD, &inert(title)) + "\n"));
            text.extend(about.map(|about| lines(&about.text)));
        }
        let depth = item.parent.as_ref().and_then(|id| depths.get(id)).map_or(0, |depth| depth + 1);
        depths.insert(&item.id, depth);
        text += &"  ".repeat(depth);
        let (of_symbol, of_text) = match item.status {
            Status::Pending => (Style::new(), Style::new()),
            Status::InProgress => (BUSY, BOLD),
            Status::Completed => (GOOD, DIM),
            Status::Blocked => (WARNING, WARNING),
            Status::Cancelled => (DIM, DIM.strikethrough()),
        };
        let note = item
            .note
            .as_ref()
            .map(|note| paint(DIM, &format!(" — {}", inert(note))))
            .unwrap_or_default();
        let holder = taken.iter().find(|taken| taken.id == item.id);
        let holder =
            holder.map(|taken| paint(DIM, &who(Some(&taken.agent), taken.client.as_deref())));
        let holder = holder.unwrap_or_default();
        let check = item.check.as_deref().map(check_remark).unwrap_or_default();
        text += &format!(
            "{} {}{check}{holder}{note}\n",
            paint(of_symbol, &item.status.symbol().to_string()),
            paint(of_text, &inert(&item.content))
        );
    }
    if !prose.findings.is_empty() {
        text += &format!("\n{}\n", paint(BOLD, "Findings"));
        text.extend(prose.findings.iter().map(|finding| format!("- {}\n", inert(finding))));
    }
    text + &paint(DIM, &plan.summary().to_string()) + "\n"
}

fn check_remark(check: &Check) -> String {
    let (style, words) = match (check.state, &check.failure) {
        (CheckState::Passed, _) => (GOOD, format!("verified by {}", check.passed.join(" and "))),
        (CheckState::Claimed | CheckState::Running, _) => (BUSY, "claimed, not verified".into()),
        (_, Some(failure)) => {
            (BAD, format!("check failed: {} {}", failure.command, failure.ending))
        }
        _ => return String::new(),
    };
    paint(style, &format!(" ({})", inert(&words)))
}

/// As in ` (agent-3fa29c, claude-cli)`, with what is known of the two.
pub(super) fn who(label: Option<&str>, name: Option<&str>) -> String {
    let known: Vec<_> = label.into_iter().chain(name).map(inert).collect();
    if known.is_empty() { String::new() } else { format!(" ({})", known.join(", ")) }
}

/// Columns padded to their widest cell, under a dim first row. One with nothing in it is left out.
pub(super) fn table<const N: usize>(header: [&str; N], rows: Vec<[String; N]>) -> String {
    let is_filled: [_; N] = std::array::from_fn(|at| rows.iter().any(|row| !row[at].is_empty()));
    let rows = [vec![header.map(str::to_owned)], rows].concat();
    let widths: [_; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |(index, row): (usize, &[String; N])| {
        let cells: String = (0..N)
            .filter(|at| is_filled[*at])
            .map(|at| format!("{:1$}  ", row[at], widths[at]))
            .collect();
        paint(if index == 0 { DIM } else { Style::new() }, cells.trim_end()) + "\n"
    };
    rows.iter().enumerate().map(line).collect()
}

pub(super) fn ago(at: Timestamp) -> String {
    match Timestamp::new(store::now()).since(at).as_secs() {
        seconds @ ..60 => format!("{seconds}s ago"),
        seconds @ ..3600 => format!("{}m ago", seconds / 60),
        seconds @ ..86_400 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

/// Controls, and the marks that reorder a line.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
