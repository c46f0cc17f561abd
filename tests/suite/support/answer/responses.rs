use super::{Answer, Event, Finish, call, text_of};
use crate::support::{Value, elements, string};

#[derive(Default)]
struct Item {
    id: Value,
    /// What the text and argument deltas add up to.
    streamed: String,
    done: Value,
}

pub(super) fn assemble(events: &[Event], answer: &mut Answer) -> Value {
    let (mut id, mut terminal, mut items) = (None, Value::Null, Vec::new());
    for (number, Event { name, data }) in events.iter().enumerate() {
        answer.require(data["type"] == **name, "an event's name is not its type");
        answer.require(data["sequence_number"] == number, "sequence numbers are not 0, 1, 2...");
        answer.require(terminal.is_null(), "an event after the end");
        let response = &data["response"];
        match name.as_str() {
            "error" => answer.error = Some(data.get("error").unwrap_or(data).clone()),
            "response.created" => {
                answer.require(id.replace(&response["id"]).is_none(), "a second response.created")
            }
            _ if id.is_none() => answer.require(false, "an event before response.created"),
            "response.completed" | "response.incomplete" | "response.failed" => {
                terminal = response.clone()
            }
            _ if data["output_index"].is_u64() => item_event(name, data, &mut items, answer),
            _ => {}
        }
        answer.require(response.is_null() || id == Some(&response["id"]), "the id changed");
    }
    let done: Vec<_> = items.iter().map(|item| item.done.clone()).collect();
    if terminal["status"] != "failed" && answer.error.is_none() {
        answer.require(done.iter().all(Value::is_object), "an item was left open");
        // Encrypted content is sealed anew for each event that carries it.
        let gist = |items: &[Value]| -> Vec<_> {
            items
                .iter()
                .map(|item| {
                    ["type", "id", "call_id", "arguments", "content"].map(|key| item[key].clone())
                })
                .collect()
        };
        answer.require(
            gist(&done) == gist(elements(&terminal["output"])),
            "`output` is not the streamed items",
        );
    }
    if elements(&terminal["output"]).is_empty() {
        terminal["output"] = done.into_iter().filter(Value::is_object).collect();
    }
    terminal
}

fn item_event(name: &str, data: &Value, items: &mut Vec<Item>, answer: &mut Answer) {
    let index = data["output_index"].as_u64().unwrap() as usize;
    if name == "response.output_item.added" {
        answer.require(index == items.len(), "output indices are not 0, 1, 2...");
        return items.push(Item { id: data["item"]["id"].clone(), ..Item::default() });
    }
    let Some(item) = items.get_mut(index).filter(|item| item.done.is_null()) else {
        return answer.require(false, "an event for an item that is not open");
    };
    answer.require(
        item.id == *data.get("item_id").unwrap_or(&data["item"]["id"]),
        "an item's id changed",
    );
    let whole = match name {
        "response.output_text.delta" | "response.function_call_arguments.delta" => {
            return item.streamed += string(&data["delta"]);
        }
        "response.output_text.done" => string(&data["text"]).to_owned(),
        "response.content_part.done" => string(&data["part"]["text"]).to_owned(),
        "response.output_item.done" => {
            item.done = data["item"].clone();
            text_of(item.done.get("arguments").unwrap_or(&item.done["content"]))
        }
        _ => return,
    };
    answer.require(
        item.streamed.is_empty() || item.streamed == whole,
        "the deltas do not add up to the item",
    );
}

pub(super) fn read(reply: &Value, answer: &mut Answer) {
    for item in elements(&reply["output"]) {
        match string(&item["type"]) {
            "message" => answer.text += &text_of(&item["content"]),
            "reasoning" => {
                answer.reasoning += &(text_of(&item["summary"]) + &text_of(&item["content"]))
            }
            "function_call" => {
                answer.calls.push(call(&item["call_id"], &item["name"], &item["arguments"]))
            }
            _ => {}
        }
    }
    answer.read_usage(&reply["usage"], "input_tokens", "output_tokens");
    match string(&reply["status"]) {
        "completed" if answer.calls.is_empty() => answer.finish = Finish::Stop,
        "completed" => answer.finish = Finish::Calls,
        "incomplete" => answer.finish = Finish::OutOfTokens,
        "failed" => _ = answer.error.get_or_insert(reply["error"].clone()),
        _ => {}
    }
}
