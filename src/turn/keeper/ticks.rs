//! The question of which step a result has finished.

use serde::Deserialize;
use serde_json::json;

use super::deeds::{Deed, clipped};
use crate::{
    plan::{Item, Plan, Status},
    wire::{Aside, Object},
};

const INSTRUCTIONS: &str = include_str!("ticks.txt").trim_ascii();
const FINISHED: &str = "finished";
const OUTCOMES: [&str; 3] = [FINISHED, "failed", "unfinished"];
const NO_STEP: &str = "none";

const MAX_OPEN: usize = 12;
const MAX_COMPLETED: usize = 6;
const LABEL_BYTES: usize = 160;

#[derive(Deserialize)]
pub(super) struct Verdict {
    step: String,
    outcome: String,
}

/// The steps that a question lists, in the plan's order. It has the latest completed ones too, so that doing one of
/// those again is not taken for doing the next.
pub(super) fn candidates<'p>(plan: &'p Plan, free: impl Iterator<Item = &'p Item>) -> Vec<&'p Item> {
    let completed = plan.items.iter().rev().filter(|item| item.status == Status::Completed);
    let chosen: Vec<_> = free.take(MAX_OPEN).chain(completed.take(MAX_COMPLETED)).collect();
    plan.items.iter().filter(|item| chosen.iter().any(|one| one.id == item.id)).collect()
}

pub(super) fn question(candidates: &[&Item], deed: &Deed, max_tokens: u64) -> Aside {
    let mut labels: Vec<_> = candidates.iter().map(|item| label(item)).collect();
    let steps: String = labels.iter().map(|label| format!("- {label}\n")).collect();
    let text = format!("Steps:\n{steps}\nAction: {}\nResult: {}", deed.action, deed.result);

    labels.push(NO_STEP.to_owned());
    labels.sort();
    labels.dedup();
    // In this order, since a model decides as it writes.
    let properties = Object::default()
        .with("step", json!({"type": "string", "enum": labels}).to_string())
        .with("outcome", json!({"type": "string", "enum": OUTCOMES}).to_string());
    let schema = Object::default()
        .with_text("type", "object")
        .with("properties", properties.json())
        .with("required", r#"["step","outcome"]"#)
        .with("additionalProperties", "false");
    Aside { instructions: INSTRUCTIONS, text, schema: schema.json(), max_tokens }
}

/// Anything but a listed step, word for word, and a plain "finished" is a doubt. So is a text that several steps have,
/// unless one of them is in progress.
pub(super) fn finished<'p>(candidates: &[&'p Item], verdict: Verdict) -> Option<&'p Item> {
    let is_named = |item: &&Item| label(item).eq_ignore_ascii_case(verdict.step.trim());
    let named: Vec<_> = candidates.iter().copied().filter(is_named).collect();
    let meant = match named[..] {
        [only] => Some(only),
        _ => named.into_iter().find(|item| item.status == Status::InProgress),
    };
    meant.filter(|item| item.status.is_open() && verdict.outcome.eq_ignore_ascii_case(FINISHED))
}

/// OpenAI refuses a line break or a double quote among a schema's choices.
fn label(item: &Item) -> String {
    let words: Vec<_> = item.content.split_whitespace().collect();
    clipped(&words.join(" ").replace('"', "'"), LABEL_BYTES)
}
