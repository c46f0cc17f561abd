//! The plan: its items, the rules for writing it, and how it is shown to the model. No I/O.

mod accepted;
mod age;
mod arguments;
mod briefing;
mod changes;
mod checklist;
mod checks;
mod error;
mod failed_checks;
mod guard;
mod knowledge;
mod listing_lines;
mod lookup;
mod markdown;
mod nesting;
mod notes;
mod pairing;
mod preface;
mod prose;
mod provenance;
mod quoting;
mod rule;
mod scratchpad;
mod serial;
#[cfg(test)]
mod tests;
mod three_way;
mod tokenizer;
pub mod tokens;
pub mod tool;
mod write;

use serde::{Deserialize, Serialize};

pub use self::{
    accepted::Accepted,
    age::Age,
    arguments::{Draft, Write},
    changes::Changes,
    checklist::{
        CLOSING, Focus, Form, Listing, MIN_BUDGET, OPENING, Warning, before_recitation,
        is_checklist,
    },
    checks::{Check, CheckFailure, CheckReport, CheckResult, CheckState, LastVerdict, RunChecks},
    error::{ItemFault, WriteError},
    guard::{Concern, Guard},
    knowledge::{Knowledge, Untold},
    listing_lines::{DECIDING_BYTES, is_listing_line},
    markdown::{CheckLines, MarkdownError, PlanDocument},
    preface::{Preface, ToldProse},
    prose::{Prose, ProseDraft, Section},
    provenance::{AgentId, DroppedWork, Party, Provenance},
    quoting::has_our_tag,
    rule::Writer,
    scratchpad::{Jotting, Scratchpad},
};

/// An ordered checklist whose item ids are unique, and what is said around it. A sub-item comes after its parent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub items: Vec<Item>,
    pub prose: Prose,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Item {
    pub id: String,
    pub content: String,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The title of its section.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    /// The id of the item that it is a step of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// Set if `plantail run` checks its tick, or has done so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Box<Check>>,
    #[serde(default, skip_serializing_if = "Provenance::is_plain")]
    #[schemars(skip)]
    pub provenance: Provenance,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Pending,
    InProgress,
    Completed,
    Blocked,
    Cancelled,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct Summary {
    pub total: usize,
    pub completed: usize,
    pub in_progress: usize,
    pub pending: usize,
    pub blocked: usize,
    pub cancelled: usize,
}

/// The limits on every write and every listing.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub guard: Guard,
    /// Tokens for one recitation or one checklist.
    pub budget: usize,
    pub max_items: usize,
    pub max_item_chars: usize,
    /// Set for the writes of a run that has checks.
    pub checks: Option<RunChecks>,
}

impl Plan {
    /// The plan of a session that has never had one.
    pub const NONE: &Self = &Self::of(Vec::new());

    /// A plan with no prose.
    pub const fn of(items: Vec<Item>) -> Self {
        Self { items, prose: Prose::NONE }
    }

    pub fn open_items(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.status.is_open())
    }

    /// The first item in progress, or else the first pending one, or else the first blocked one.
    pub fn current_item(&self) -> Option<&Item> {
        self.open_items()
            .min_by_key(|it| (it.status != Status::InProgress, it.status == Status::Blocked))
    }

    pub fn summary(&self) -> Summary {
        let count = |status| self.items.iter().filter(|item| item.status == status).count();
        Summary {
            total: self.items.len(),
            completed: count(Status::Completed),
            in_progress: count(Status::InProgress),
            pending: count(Status::Pending),
            blocked: count(Status::Blocked),
            cancelled: count(Status::Cancelled),
        }
    }
}

impl Item {
    pub fn new(id: String, content: String, status: Status, note: Option<String>) -> Self {
        Self {
            id,
            content,
            status,
            note,
            section: None,
            parent: None,
            check: None,
            provenance: Provenance::default(),
        }
    }

    /// Whether a reader would see no difference, other than in the id.
    pub fn reads_as(&self, other: &Self) -> bool {
        self.content == other.content && self.status == other.status && self.note == other.note
    }
}

impl Status {
    const ALL: [Self; 5] =
        [Self::Pending, Self::InProgress, Self::Completed, Self::Blocked, Self::Cancelled];

    /// The status whose symbol `line` begins with.
    pub fn of_line(line: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|status| line.starts_with(status.symbol()))
    }

    pub fn is_open(self) -> bool {
        !matches!(self, Self::Completed | Self::Cancelled)
    }

    /// Reads a status in any spelling that has only one meaning.
    pub fn parse(text: &str) -> Option<Self> {
        let letters: String = text.chars().filter(|c| c.is_alphanumeric()).collect();
        Some(match letters.to_lowercase().as_str() {
            "pending" | "todo" | "open" | "notstarted" => Self::Pending,
            "inprogress" | "doing" | "active" | "started" => Self::InProgress,
            "completed" | "complete" | "done" | "finished" => Self::Completed,
            "blocked" => Self::Blocked,
            "cancelled" | "canceled" => Self::Cancelled,
            _ => return None,
        })
    }

    pub fn symbol(self) -> char {
        match self {
            Self::Pending => '☐',
            Self::InProgress => '▶',
            Self::Completed => '☑',
            Self::Blocked => '⊘',
            Self::Cancelled => '☒',
        }
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { total, completed, in_progress, pending, blocked, cancelled } = *self;
        write!(f, "({completed}/{total} completed, {in_progress} in progress, {pending} pending")?;
        for (count, label) in [(blocked, "blocked"), (cancelled, "cancelled")] {
            if count > 0 {
                write!(f, ", {count} {label}")?;
            }
        }
        f.write_str(")")
    }
}
