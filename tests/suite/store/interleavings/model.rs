//! A scripted model that knows only what is in its context, and makes a random change to that.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IteratorRandom};

use super::reference::{Items, differing};
use crate::support::*;

/// Nobody touches this item, so that the plan is never finished.
pub const ANCHOR: &str = "Anchor";
pub const STATUSES: [(&str, &str); 3] =
    [("pending", "☐ "), ("completed", "☑ "), ("cancelled", "☒ ")];

/// What the model made of one request.
pub struct Move {
    pub shown: Items,
    pub wanted: Items,
    /// The open items that ended the request.
    pub recited: Vec<String>,
}

pub fn play(seen: &Seen, seed: u64) -> (Move, Reply) {
    let mut dice = StdRng::seed_from_u64(seed);
    let shown = read_context(seen);
    let mut wanted = shown.clone();
    for _ in 0..dice.random_range(0..3) {
        change(&mut wanted, &mut dice);
    }
    let changed = differing(&shown, &wanted);
    let merges = changed.iter().all(|text| wanted.contains_key(text)) && dice.random();
    let sent = wanted.iter().filter(|(text, _)| !merges || changed.contains(*text));
    let reply = match write(json!({"merge": merges, "todos": todos_of(sent)})) {
        _ if changed.is_empty() => work(),
        in_hidden_round if dice.random() => in_hidden_round,
        beside_work => beside_work.and_work(),
    };
    (Move { shown, wanted, recited: open_items(seen) }, reply)
}

/// Adds an item, removes one, or sets the status of one.
pub fn change(items: &mut Items, dice: &mut StdRng) {
    let chosen = items.keys().filter(|text| *text != ANCHOR).choose(dice).cloned();
    match (dice.random_range(0..items.len() + 6), chosen) {
        (3..8, Some(text)) => items.insert(text, STATUSES[dice.random_range(0..STATUSES.len())].0),
        (8.., Some(text)) => items.remove(&text),
        _ => items.insert(format!("Item{}", dice.random::<u32>()), "pending"),
    };
}

pub fn todos_of<'i>(items: impl Iterator<Item = (&'i String, &'i &'static str)>) -> Vec<Value> {
    items.map(|(text, status)| json!({"content": text, "status": status})).collect()
}

/// A result lists the whole plan, and a recitation only some of it.
fn read_context(seen: &Seen) -> Items {
    let mut items = Items::new();
    for message in seen
        .context()
        .iter()
        .filter(|message| message.call_id.is_some() || message.role == Role::User)
    {
        let (result, recitation) =
            message.text.split_once("<plan-status>").unwrap_or((&message.text, ""));
        if result.contains(" completed, ") {
            items.clear();
        }
        for line in result.lines().chain(recitation.lines()) {
            let line = line.split_once(" [id: ").map_or(line, |(line, _)| line);
            let listed = STATUSES
                .iter()
                .find_map(|(status, symbol)| Some((line.strip_prefix(symbol)?.into(), *status)));
            items.extend(listed);
            items.remove(line.strip_prefix("Removed: ").unwrap_or_default());
        }
    }
    items
}
