//! The question of which step a result has finished.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use super::deeds::{Deed, clipped};
use crate::{
    plan::{Item, Plan, Status},
    wire::{Object, Question},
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
pub(super) fn candidates<'p>(
    plan: &'p Plan,
    free: impl Iterator<Item = &'p Item>,
) -> Vec<&'p Item> {
    let completed = plan.items.iter().rev().filter(|item| item.status == Status::Completed);
    let chosen: Vec<_> = free.take(MAX_OPEN).chain(completed.take(MAX_COMPLETED)).collect();
    plan.items.iter().filter(|item| chosen.iter().any(|one| one.id == item.id)).collect()
}

pub(super) fn question(candidates: &[&Item], deed: &Deed, max_tokens: u64) -> Question {
    let text = format!("{}\nAction: {}\nResult: {}", list(candidates), deed.action, deed.result);
    let mut labels = choices(candidates);
    labels.insert(NO_STEP.to_owned());
    // In this order, since a model decides as it writes.
    let properties = Object::default()
        .with("step", json!({"type": "string", "enum": labels}).to_string())
        .with("outcome", json!({"type": "string", "enum": OUTCOMES}).to_string());
    Question { instructions: INSTRUCTIONS, text, schema: schema(&properties), max_tokens }
}

/// An answer names a step by its label, which is short. What the label leaves out of an open step is shown too.
pub(super) fn list(steps: &[&Item]) -> String {
    let lines = |item: &&Item| match on_one_line(item) {
        whole if whole.len() > LABEL_BYTES && item.status.is_open() => {
            format!("- {}\n  In full: {whole}\n", label(item))
        }
        _ => format!("- {}\n", label(item)),
    };
    format!("Steps:\n{}", steps.iter().map(lines).collect::<String>())
}

pub(super) fn choices(steps: &[&Item]) -> BTreeSet<String> {
    steps.iter().map(|item| label(item)).collect()
}

pub(super) fn named<'p>(steps: &[&'p Item], name: &str) -> Vec<&'p Item> {
    steps.iter().copied().filter(|item| label(item).eq_ignore_ascii_case(name.trim())).collect()
}

/// Of an object that has all of `properties`, and no others.
pub(super) fn schema(properties: &Object) -> String {
    let names: Vec<_> = properties.members().map(|(name, _)| name).collect();
    Object::default()
        .with_text("type", "object")
        .with("properties", properties.json())
        .with("required", json!(names).to_string())
        .with("additionalProperties", "false")
        .json()
}

/// Anything but a listed step, word for word, and a plain "finished" is a doubt. So is a text that several steps have,
/// unless one of them is in progress.
pub(super) fn finished<'p>(candidates: &[&'p Item], verdict: Verdict) -> Option<&'p Item> {
    let named = named(candidates, &verdict.step);
    let meant = match named[..] {
        [only] => Some(only),
        _ => named.into_iter().find(|item| item.status == Status::InProgress),
    };
    meant.filter(|item| item.status.is_open() && verdict.outcome.eq_ignore_ascii_case(FINISHED))
}

fn label(item: &Item) -> String {
    clipped(&on_one_line(item), LABEL_BYTES)
}

/// OpenAI refuses a line break or a double quote among a schema's choices.
fn on_one_line(item: &Item) -> String {
    let words: Vec<_> = item.content.split_whitespace().collect();
    words.join(" ").replace('"', "'")
}
