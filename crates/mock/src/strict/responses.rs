//! The rules of OpenAI's Responses API.

use std::collections::HashSet;

use serde_json::Value;

use super::{Verdict, first_repeat};
use crate::context::text_of;
use crate::store::{Store, reasoning_id};
use crate::{Seen, elements, string};

pub(super) fn check(seen: &Seen, store: &Store) -> Verdict {
    if let Some(id) = first_repeat(seen.input.items.iter().filter_map(|item| item["id"].as_str())) {
        return Err(format!("repeated item '{id}'"));
    }
    for (index, item) in elements(&seen.request["input"]).iter().enumerate() {
        let is_unsealed =
            item["type"] == "reasoning" && string(&item["encrypted_content"]).is_empty();
        if is_unsealed && seen.request["store"] == false {
            return Err(format!(
                "input.{index}: with `store: false`, reasoning needs its encrypted_content"
            ));
        }
        let refuses = elements(&item["content"]).iter().any(|part| part["type"] == "refusal");
        if item["role"] == "assistant" && text_of(&item["content"]).is_empty() && !refuses {
            return Err(format!("input.{index}: empty assistant message"));
        }
    }
    reasoning_is_paired(seen, store)
}

fn reasoning_is_paired(seen: &Seen, store: &Store) -> Verdict {
    let items = &seen.input.items;
    let mut replayed = HashSet::new();
    for (index, item) in items.iter().enumerate() {
        if item["type"] == "reasoning" {
            let id = reasoning_id(item);
            replayed.insert(id);
            if let Some(follower) = store.follower_of(id)
                && !items.get(index + 1).is_some_and(|next| is_replay_of(follower, next))
            {
                return Err(format!(
                    "reasoning item '{id}' is parted from the item that followed it"
                ));
            }
        } else if let Some(reason) = store.reason_for(string(&item["id"]))
            && !replayed.contains(reason)
        {
            return Err(format!(
                "item '{}' came without its reasoning item '{reason}'",
                string(&item["id"])
            ));
        }
    }
    Ok(())
}

/// Stateless clients strip item ids, so without one an item is known by what it says.
fn is_replay_of(original: &Value, item: &Value) -> bool {
    match string(&original["type"]) {
        _ if item["id"].is_string() => item["id"] == original["id"],
        "reasoning" => reasoning_id(item) == original["id"],
        "function_call" => {
            item["type"] == "function_call" && item["call_id"] == original["call_id"]
        }
        _ => {
            item["role"] == "assistant"
                && text_of(&item["content"]) == text_of(&original["content"])
        }
    }
}
