//! The question of which steps the user has asked for.

use serde::Deserialize;

use super::deeds::clipped;
use crate::{
    plan::{Draft, Plan, Rules, Status, Write},
    wire::Aside,
};

const INSTRUCTIONS: &str = include_str!("steps.txt").trim_ascii();
/// The kind comes first, or a small model lists the steps of its own answer to a question. `say` is never
/// read: it keeps "say when you are done" out of the steps, where no result would ever tick it.
const SCHEMA: &str = concat!(
    r#"{"type":"object","properties":{"kind":{"type":"string","enum":["question","order","other"]},"#,
    r#""steps":{"type":"array","items":{"type":"string"}},"say":{"type":"string"}},"#,
    r#""required":["kind","steps","say"],"additionalProperties":false}"#,
);

const MESSAGE_BYTES: usize = 8000;
/// Less is not worth a plan.
const MIN_STEPS: usize = 3;
const MAX_STEP_CHARS: usize = 200;

#[derive(Deserialize)]
pub(super) struct Steps {
    kind: Option<String>,
    steps: Vec<String>,
}

pub(super) fn question(message: &str, max_tokens: u64) -> Aside {
    let text = format!("Message: {}", clipped(message, MESSAGE_BYTES));
    Aside { instructions: INSTRUCTIONS, text, schema: SCHEMA.into(), max_tokens }
}

/// The steps join a plan that is under way, and replace one that is finished.
pub(super) fn write(plan: &Plan, is_under_way: bool, answer: Steps, rules: &Rules) -> Option<Write> {
    if answer.kind.is_some_and(|kind| !kind.eq_ignore_ascii_case("order")) {
        return None;
    }
    let most_chars = MAX_STEP_CHARS.min(rules.max_item_chars);
    let is_planned = |step: &str| is_under_way && plan.items.iter().any(|item| is_same(&item.content, step));
    let texts = answer.steps.iter().map(|step| step.trim().chars().take(most_chars).collect::<String>());
    let new = texts.filter(|step| !step.is_empty() && !is_planned(step));
    let mut drafts: Vec<_> = new.map(|step| Draft { content: Some(step), ..Draft::default() }).collect();
    if is_under_way {
        return Some(Write { drafts, merge: true });
    }
    if drafts.len() < MIN_STEPS {
        return None;
    }
    drafts[0].status = Some(Status::InProgress);
    Some(Write { drafts, merge: false })
}

fn is_same(one: &str, other: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    letters(one) == letters(other)
}
