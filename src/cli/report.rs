//! `plantail report`: a plan's receipt, as Markdown for a pull request or a CI summary.

use anyhow::Result;
use clap::Args;

use super::{
    plan_options::{PlanOptions, session_or_latest},
    settings::Location,
    terminal::{inert, print, print_json, who},
};
use crate::{
    api::{RevisionView, SessionView},
    plan::{CheckState, Item, Status},
    session::{Author, PlanState},
};

#[derive(Args)]
pub(super) struct ReportArgs {
    /// An id or a name [default: this project's latest plan]
    session: Option<String>,
    #[command(flatten)]
    options: PlanOptions,
}

impl ReportArgs {
    pub async fn run(self, location: &Location) -> Result<()> {
        let plans = self.options.open(location).await?;
        let session = plans.session(&session_or_latest(&plans, self.session).await?).await?;
        let revisions = plans.revisions_while(&session.id, |_| true).await?;
        if self.options.json {
            return print_json(&serde_json::json!({"session": session, "revisions": revisions}));
        }
        let failures = session.todos.items.iter().filter_map(failure).collect();
        let findings = session.prose.findings.iter().map(|it| bullet(&text(it)));
        let parts = [
            heading(&session),
            table(&session, &revisions),
            section("Failed checks", failures),
            section("Dropped", dropped(&session, &revisions)),
            section("Findings", findings.collect()),
            tokens(&session),
        ];
        print(&Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n"))
    }
}

fn heading(session: &SessionView) -> String {
    let own_title = session.title.as_ref().filter(|_| session.has_own_title).map(String::as_str);
    let briefs_title = session.prose.brief.lines().next().and_then(|line| line.strip_prefix("# "));
    let title = own_title.or(briefs_title).or(session.name.as_deref()).unwrap_or(&session.id);
    let is_verified = |item: &&Item| item.check_state() == Some(CheckState::Passed);
    format!(
        "## {}\n\n**{} of {} done**, {} verified, {} cancelled. The plan is {}.\n",
        text(title),
        session.summary.completed,
        session.summary.total,
        session.todos.items.iter().filter(is_verified).count(),
        session.summary.cancelled,
        standing(session),
    )
}

/// A plan with no open item is `finished` elsewhere, but a receipt says so only of work that is done.
fn standing(session: &SessionView) -> &'static str {
    let has_failed = session.todos.items.iter().any(|item| item.failure_since_closed().is_some());
    match session.status {
        None => "empty",
        Some(PlanState::Finished) if has_failed => "not finished: its last check failed",
        Some(PlanState::Finished) if session.summary.completed == 0 => {
            "not finished: every item was cancelled"
        }
        Some(PlanState::Finished) if !session.abandoned.is_empty() => {
            "not finished: a model cancelled work that it was handed"
        }
        Some(status) => status.name(),
    }
}

/// `revisions` has the newest first, here and below.
fn table(session: &SessionView, revisions: &[RevisionView]) -> String {
    let row = |item: &Item| {
        let closing = closing(item, revisions);
        let is_abandoned = session.abandoned.contains(&item.id);
        let note = item
            .note
            .as_ref()
            .filter(|_| matches!(item.status, Status::Cancelled | Status::Blocked));
        let cells = [
            text(&item.content) + &note.map(|it| format!(" — {}", text(it))).unwrap_or_default(),
            status(item, is_abandoned).to_owned(),
            closing.map(author).unwrap_or_default(),
            closing.map(time).unwrap_or_default(),
            verification(item),
        ];
        // In a table a bar ends the cell, even within code.
        format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
    };
    let rows: String = session.todos.items.iter().map(row).collect();
    if rows.is_empty() {
        return rows;
    }
    format!("| Item | Status | Closed by | When (UTC) | Verified |\n|---|---|---|---|---|\n{rows}")
}

fn status(item: &Item, is_abandoned: bool) -> &'static str {
    match item.status {
        _ if item.is_claimed() => "☐ claimed",
        Status::Pending => "☐ open",
        Status::InProgress => "▶ in progress",
        Status::Completed => "☑ done",
        Status::Blocked => "⊘ blocked",
        Status::Cancelled if is_abandoned => "☒ cancelled by a model that did not write it",
        Status::Cancelled => "☒ cancelled",
    }
}

fn verification(item: &Item) -> String {
    match item.check.as_deref() {
        Some(check) if check.state == CheckState::Passed => {
            let commands: Vec<_> = check.passed.iter().map(|command| code(command)).collect();
            format!("yes, by {}", commands.join(" and "))
        }
        Some(check) if check.failure.is_some() => "no, its check failed".into(),
        _ if item.is_claimed() => "not yet".into(),
        _ if item.status == Status::Completed => "not checked".into(),
        _ => String::new(),
    }
}

/// The revision in which someone closed `item`. A check only confirms a claim.
fn closing<'r>(item: &Item, revisions: &'r [RevisionView]) -> Option<&'r RevisionView> {
    let (mut sought, mut earliest) = (item, None::<&RevisionView>);
    for revision in revisions {
        let items = || revision.todos.items.iter();
        let is_it = |other: &&Item| other.id == sought.id && other.content == sought.content;
        let found = items()
            .find(is_it)
            .or_else(|| items().find(|other| other.content == sought.content))
            .or_else(|| items().find(|other| other.id == sought.id));
        let is_cancelled = |item: &Item| item.status == Status::Cancelled;
        // Whoever closes a claimed item by hand has closed it, and not its claimant.
        let is_by_hand =
            !sought.is_claimed() && earliest.is_some_and(|it| it.author == Author::Person);
        let is_closed = |it: &Item| !it.status.is_open() || (it.is_claimed() && !is_by_hand);
        match found {
            Some(found) if is_closed(found) && is_cancelled(found) == is_cancelled(item) => {
                (sought, earliest) = (found, Some(revision));
            }
            _ => break,
        }
    }
    earliest.filter(|_| !item.status.is_open())
}

fn author(revision: &RevisionView) -> String {
    let is_file = revision.by.is_some() && revision.by == revision.prose.file;
    let kind = match revision.author {
        Author::Person if is_file => "an edit of the file",
        Author::Person => "a person",
        Author::Model | Author::ClientTool | Author::Branch | Author::Check => "the model",
        Author::Keeper => "the keeper",
        Author::Copy => "the session that this is a fork of",
    };
    text(&format!("{kind}{}", who(revision.agent.as_deref(), revision.by.as_deref())))
}

/// As in `2027-01-02 09:17`.
fn time(revision: &RevisionView) -> String {
    revision.at.to_string().replace('T', " ").chars().take("2027-01-02 09:17".len()).collect()
}

fn failure(item: &Item) -> Option<String> {
    let check = item.check.as_ref()?;
    let failure = check.failure.as_ref()?;
    let output: String = failure.output.lines().map(|line| inert(line) + "\n").collect();
    let fence = fence_for(&output, 3);
    let block = if output.is_empty() { output } else { format!("\n{fence}\n{output}{fence}\n") };
    let when = match item.failure_since_closed() {
        Some(_) => "after it was closed".into(),
        None => format!("failure {}", check.failures),
    };
    Some(format!(
        "**{}**, {when}: {} {}.\n{block}\n",
        text(&item.content),
        code(&failure.command),
        text(&failure.ending)
    ))
}

/// The open items that left the plan, and have not come back.
fn dropped(session: &SessionView, revisions: &[RevisionView]) -> String {
    let mut lines = Vec::new();
    let mut named: Vec<_> = session.todos.items.iter().map(|item| &item.content).collect();
    for (revision, before) in revisions.iter().zip(revisions.iter().skip(1)) {
        let stated = revision.dropped_work.iter().map(|work| &work.content);
        let was_open = |text: &&String| before.todos.open_items().any(|it| it.content == **text);
        for content in revision.changes.dropped.iter().filter(was_open).chain(stated) {
            if !named.contains(&content) {
                named.push(content);
                let (by, at) = (author(revision), time(revision));
                lines.push(bullet(&format!("{}, by {by} at {at}", text(content))));
            }
        }
    }
    lines.into_iter().rev().collect()
}

fn tokens(session: &SessionView) -> String {
    let usage = session.usage;
    format!(
        "Tokens, in {} {}: {} prompt, of which {} were cached, and {} completion. plantail added {}.\n",
        usage.turns,
        if usage.turns == 1 { "turn" } else { "turns" },
        usage.prompt_tokens,
        usage.cached_tokens,
        usage.completion_tokens,
        usage.recited_tokens + usage.tool_tokens
    )
}

fn section(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("### {title}\n\n{}\n", body.trim_end()) }
}

/// At the start of a line, a dash, a plus or a number would begin a list or a rule.
fn bullet(line: &str) -> String {
    let line = line.trim_start();
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = &line[..line.len() - rest.len()];
    let is_marker = match number {
        "" => rest.starts_with(['-', '+']),
        _ => rest.starts_with(". ") || rest.starts_with(") "),
    };
    format!("- {number}{}{rest}\n", if is_marker { "\\" } else { "" })
}

/// A model's words on one line, where they can be no markup, link, image or mention.
fn text(words: &str) -> String {
    let escaped = |c: char| match c {
        '\\' | '`' | '*' | '_' | '~' | '[' | ']' | '<' | '>' | '&' | '$' => format!("\\{c}"),
        '@' | '#' => format!("{c}\u{2060}"),
        c => c.to_string(),
    };
    let mut line: String = inert(words).chars().map(escaped).collect();
    for at in (0..line.len()).rev() {
        // GitHub links what begins so, in either case.
        let rest = &line.as_bytes()[at..];
        let begins = |start: &str| {
            rest.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start.as_bytes()))
        };
        let is_issue = begins("gh-") && rest.get(3).is_some_and(u8::is_ascii_digit);
        if is_issue || begins("://") || begins("www.") {
            line.insert(at + 1, '\u{2060}');
        }
    }
    line
}

fn code(command: &str) -> String {
    let fence = fence_for(command, 1);
    let gap = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{gap}{}{gap}{fence}", inert(command))
}

/// More backticks than `text` has in a row.
fn fence_for(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
