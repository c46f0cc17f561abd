//! The routes that need no script: models, token counts, compaction and the Responses store.

use serde_json::{Value, json};

use super::ids::random_id;
use super::render::{self, CREATED_AT, MODEL};
use super::store::Store;
use super::{Reply, Seen, elements};

pub(super) fn built_in(seen: &Seen, store: &mut Store) -> Option<Reply> {
    let body = match (seen.method.as_str(), seen.route().as_slice()) {
        ("GET", ["models"]) => Some(list(vec![model()])),
        ("POST", ["messages", "count_tokens"]) => {
            Some(json!({"input_tokens": seen.estimated_tokens()}))
        }
        ("POST", _) if seen.verb() == Some("countTokens") => {
            Some(json!({"totalTokens": seen.estimated_tokens()}))
        }
        ("POST", ["responses", "input_tokens"]) => Some(
            json!({"object": "response.input_tokens", "input_tokens": seen.estimated_tokens()}),
        ),
        ("POST", ["responses", "compact"]) => Some(compaction(seen)),
        ("POST", ["conversations"]) => {
            let id = store.start_conversation(elements(&seen.request["items"]));
            Some(
                json!({"id": id, "object": "conversation", "created_at": CREATED_AT, "metadata": {}}),
            )
        }
        ("GET", ["conversations", id, "items"]) => store
            .conversation(id)
            .map(|items| list(items.iter().rev().map(|item| Value::clone(item)).collect())),
        ("GET", ["responses", id]) => store.response(id).map(|stored| stored.response.clone()),
        ("GET", ["responses", id, "input_items"]) => store.response(id).map(|stored| {
            let mut items: Vec<_> = stored.input.iter().map(|item| Value::clone(item)).collect();
            if !seen.path.contains("order=asc") {
                items.reverse();
            }
            list(items)
        }),
        _ => return None,
    };
    Some(body.map_or_else(
        || render::error(seen, 404, "no such response"),
        |body| Reply::status(200, body),
    ))
}

/// Has the fields of both vendors' listings.
fn model() -> Value {
    json!({
        "id": MODEL, "object": "model", "created": CREATED_AT, "owned_by": "nobody",
        "type": "model", "display_name": "Scripted model", "created_at": "2026-01-01T00:00:00Z",
    })
}

fn list(data: Vec<Value>) -> Value {
    let (first_id, last_id) =
        (data.first().map(|item| &item["id"]), data.last().map(|item| &item["id"]));
    json!({"object": "list", "data": data, "first_id": first_id, "last_id": last_id, "has_more": false})
}

/// The user's messages survive, and one opaque item stands for the rest.
fn compaction(seen: &Seen) -> Value {
    let summary =
        json!({"id": random_id("cmp_"), "type": "compaction", "encrypted_content": random_id("")});
    let kept =
        seen.input.items.iter().map(AsRef::as_ref).filter(|item: &&Value| item["role"] == "user");
    json!({
        "id": random_id("resp_"), "object": "response.compaction", "created_at": CREATED_AT,
        "output": kept.chain([&summary]).collect::<Vec<_>>(),
        "usage": render::responses::usage(seen.estimated_tokens(), 1),
    })
}
