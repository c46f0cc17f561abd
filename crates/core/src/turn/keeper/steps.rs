//! The question of which steps the user has asked for, and which they have called off.

use serde::Deserialize;
use serde_json::json;

use super::{deeds::clipped, ticks};
use crate::{
    plan::{Draft, Item, Plan, Rules, Status, Write},
    text::cut,
    wire::{Object, Question},
};

const INSTRUCTIONS: &str = include_str!("steps.txt").trim_ascii();
/// For a message that comes while steps are open.
const INSTRUCTIONS_FOR_CHANGES: &str = include_str!("changes.txt").trim_ascii();

const MESSAGE_BYTES: usize = 8000;
/// Less is not worth a plan.
const MIN_STEPS: usize = 3;
/// The open steps that a question lists.
pub(super) const MAX_OPEN: usize = 40;
const CALLED_OFF: &str = "The user called this off.";

#[derive(Deserialize)]
pub(super) struct Steps {
    kind: Option<String>,
    #[serde(default)]
    cancel: Vec<String>,
    steps: Vec<String>,
}

/// `open` are the steps that the message may call off.
pub(super) fn question(message: &str, open: &[&Item], max_tokens: u64) -> Question {
    let mut text = format!("Message: {}", clipped(message, MESSAGE_BYTES));
    let mut instructions = INSTRUCTIONS;
    // The kind comes first, or a small model lists the steps of its own answer to a question. `say` is never
    // read: it keeps "say when you are done" out of the steps, where no result would ever tick it.
    let mut properties =
        Object::default().with("kind", r#"{"type":"string","enum":["question","order","other"]}"#);
    if !open.is_empty() {
        (instructions, text) = (INSTRUCTIONS_FOR_CHANGES, ticks::list(open) + &text);
        let step = json!({"type": "string", "enum": ticks::choices(open)});
        properties = properties.with("cancel", json!({"type": "array", "items": step}).to_string());
    }
    let properties = properties
        .with("steps", r#"{"type":"array","items":{"type":"string"}}"#)
        .with("say", r#"{"type":"string"}"#);
    Question { instructions, text, schema: ticks::schema(&properties), max_tokens }
}

/// Whether a question shows all of it. If not, the plan may lack some of its steps.
pub(super) fn is_shown_whole(message: &str) -> bool {
    message.trim().len() <= MESSAGE_BYTES
}

impl Steps {
    /// Only a step that is named word for word, by a text that no other has.
    pub fn cancelled<'p>(&self, open: &[&'p Item]) -> Vec<&'p Item> {
        if self.kind.as_ref().is_some_and(|kind| kind.eq_ignore_ascii_case("question")) {
            return Vec::new();
        }
        let meant = |name: &String| <[_; 1]>::try_from(ticks::named(open, name)).ok();
        self.cancel.iter().take(MAX_OPEN).filter_map(meant).flatten().collect()
    }

    /// The steps join a plan that is under way, and replace one that is finished.
    pub fn write(
        &self,
        plan: &Plan,
        is_under_way: bool,
        cancelled: &[&Item],
        rules: &Rules,
    ) -> Option<Write> {
        let is_order = self.kind.as_ref().is_none_or(|kind| kind.eq_ignore_ascii_case("order"));
        let standing = || plan.items.iter().filter(|item| item.status != Status::Cancelled);
        let is_planned =
            |step: &str| is_under_way && standing().any(|item| is_same(&item.content, step));
        let texts =
            self.steps.iter().filter(|_| is_order).map(|step| cut(step, rules.max_item_chars));
        // The status and the note are given, so that a step which was once cancelled is opened afresh.
        let draft = |step| Draft {
            content: Some(step),
            status: Some(Status::Pending),
            note: Some(String::new()),
            ..Draft::default()
        };
        let mut drafts: Vec<_> =
            texts.filter(|step| !step.is_empty() && !is_planned(step)).map(draft).collect();
        if is_under_way {
            drafts.extend(
                plan.items.iter().filter(|item| cancelled.contains(item)).map(cancellation),
            );
            return Some(Write::merging(drafts));
        }
        if drafts.len() < MIN_STEPS {
            return None;
        }
        drafts[0].status = Some(Status::InProgress);
        Some(Write::list(drafts))
    }

    /// Whether every step fits in an item.
    pub fn fit(&self, rules: &Rules) -> bool {
        self.steps.iter().all(|step| step.trim().chars().nth(rules.max_item_chars).is_none())
    }
}

fn cancellation(item: &Item) -> Draft {
    let note = item.note.is_none().then(|| CALLED_OFF.to_owned());
    Draft { id: Some(item.id.clone()), status: Some(Status::Cancelled), note, ..Draft::default() }
}

fn is_same(one: &str, other: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    letters(one) == letters(other)
}
