//! Reads the arguments of a `todo_write` call, repairing what has only one meaning.

use serde::Serialize;
use serde_json::{Value, json};

use super::{ItemFault, Status, WriteError};

/// Where other todo tools keep an item's text, likeliest first, its status, and whether it is done.
const CONTENT_KEYS: [&str; 7] = ["text", "title", "task", "step", "subject", "name", "description"];
const STATUS_KEYS: [&str; 1] = ["state"];
const DONE_KEYS: [&str; 6] = ["completed", "done", "checked", "finished", "is_completed", "is_done"];
const OTHER_KEYS: [&[&str]; 3] = [&CONTENT_KEYS, &STATUS_KEYS, &DONE_KEYS];

/// A request to change the plan.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Write {
    pub drafts: Vec<Draft>,
    pub merge: bool,
}

/// An item as it was written, before defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Draft {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// An empty note removes the item's note.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Write {
    pub fn parse(arguments: &str) -> Result<Self, WriteError> {
        let mut arguments = find_arguments(arguments)?;
        let drafts = match arguments.get_mut("todos").map(Value::take) {
            Some(Value::Array(todos)) => drafts_of(&todos)?,
            Some(Value::String(text)) => drafts_in_text(&text)?,
            None | Some(Value::Null) => return Err(WriteError::TodosMissing),
            Some(_) => return Err(WriteError::TodosNotArray),
        };
        let merge = match &arguments["merge"] {
            Value::Null => false,
            Value::Bool(merge) => *merge,
            other => scalar(other)
                .and_then(|text| text.to_lowercase().parse().ok())
                .ok_or(WriteError::MergeNotBoolean)?,
        };
        Ok(Self { drafts, merge })
    }

    /// The arguments as they should have been written, if they can be read but are not in the tool's own form.
    pub fn repaired(arguments: &str) -> Option<String> {
        let is_plain_item =
            |todo: &Value| OTHER_KEYS.iter().flat_map(|keys| *keys).all(|key| todo.get(key).is_none());
        let plain: Value = serde_json::from_str(arguments).unwrap_or_default();
        if plain["todos"].as_array().is_some_and(|todos| todos.iter().all(is_plain_item)) {
            return None;
        }
        let write = Self::parse(arguments).ok()?;
        let mut repaired = json!({"todos": write.drafts});
        if write.merge {
            repaired["merge"] = true.into();
        }
        Some(repaired.to_string())
    }
}

impl Draft {
    fn parse(todo: &Value) -> Result<Self, ItemFault> {
        if !todo.is_object() {
            return Err(ItemFault::NotObject);
        }
        let content = match filled(todo, "content")? {
            Some(content) => Some(content),
            None => CONTENT_KEYS.iter().find_map(|key| filled(todo, key).ok()?),
        };
        Ok(Self { id: filled(todo, "id")?, content, status: status_of(todo)?, note: field(todo, "note")? })
    }
}

/// The one object of arguments in `text`. A bare list is its `todos`, and junk around it is ignored.
fn find_arguments(text: &str) -> Result<Value, WriteError> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    let whole = match serde_json::from_str(text) {
        Ok(Value::String(inner)) => only_value_in(&inner).unwrap_or(Value::Null),
        Ok(whole) => whole,
        Err(error) => only_value_in(text).ok_or_else(|| {
            if error.is_eof() {
                WriteError::CutOff(error.to_string())
            } else {
                WriteError::NotJson(error.to_string())
            }
        })?,
    };
    // An empty list would clear the plan, which is too much to guess.
    Ok(if whole.as_array().is_some_and(|list| !list.is_empty()) { json!({"todos": whole}) } else { whole })
}

/// The object or list in `text`, if there is just one that is not empty, and nothing that could be part of it is left over.
fn only_value_in(text: &str) -> Option<Value> {
    let (before, rest) = text.split_at(text.find(['{', '['])?);
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
    let mut found = None;
    let mut end = 0;
    while let Some(Ok(value @ (Value::Object(_) | Value::Array(_)))) = values.next() {
        end = values.byte_offset();
        if value == json!({}) {
            continue;
        }
        if found.get_or_insert_with(|| value.clone()) != &value {
            return None;
        }
    }
    let is_junk = |junk: &str| !junk.contains(['{', '[']) && !junk.contains("merge");
    found.filter(|_| is_junk(before) && is_junk(&rest[end..]))
}

fn drafts_of(todos: &[Value]) -> Result<Vec<Draft>, WriteError> {
    let draft = |(index, todo)| Draft::parse(todo).map_err(|fault: ItemFault| fault.at(index));
    todos.iter().enumerate().map(draft).collect()
}

/// `todos` as a string: the list encoded twice, or a Markdown checklist.
fn drafts_in_text(text: &str) -> Result<Vec<Draft>, WriteError> {
    let list =
        serde_json::from_str(text).ok().or_else(|| only_value_in(text).filter(|list| list[0].is_object()));
    if let Some(Value::Array(todos)) = list {
        return drafts_of(&todos);
    }
    let checklist = Write::from_markdown(text.as_bytes()).ok().filter(|write| !write.drafts.is_empty());
    checklist.map(|write| write.drafts).ok_or(WriteError::TodosNotArray)
}

/// A status that is there but cannot be read is an error, since taking it for `pending` would undo a tick.
fn status_of(todo: &Value) -> Result<Option<Status>, ItemFault> {
    for key in ["status"].into_iter().chain(STATUS_KEYS) {
        if let Some(text) = filled(todo, key)? {
            return Status::parse(&text).map(Some).ok_or(ItemFault::UnknownStatus(text));
        }
    }
    if let Some(flag) = DONE_KEYS.iter().map(|key| &todo[key]).find(|flag| !flag.is_null()) {
        return match flag.to_string().trim_matches('"').to_lowercase().as_str() {
            "true" => Ok(Some(Status::Completed)),
            "false" => Ok(Some(Status::Pending)),
            other => Err(ItemFault::UnknownStatus(other.to_owned())),
        };
    }
    // Under any other key, a status may be meant and may not.
    let is_suspect = |(key, value): &(&String, &Value)| {
        let is_ours = ["id", "content", "note", "status"].iter().chain(&CONTENT_KEYS).any(|ours| ours == key);
        let is_flag = *value == &Value::Bool(true) && Status::parse(key.trim_start_matches("is")).is_some();
        let names_status = key.to_lowercase().contains("status") && !value.is_null();
        !is_ours && (is_flag || names_status || value.as_str().and_then(Status::parse).is_some())
    };
    match todo.as_object().into_iter().flatten().find(is_suspect) {
        Some((key, _)) => Err(ItemFault::StatusElsewhere(key.clone())),
        None => Ok(None),
    }
}

fn field(todo: &Value, name: &'static str) -> Result<Option<String>, ItemFault> {
    match &todo[name] {
        Value::Null => Ok(None),
        value => scalar(value).map(Some).ok_or(ItemFault::NotString { field: name }),
    }
}

fn filled(todo: &Value, name: &'static str) -> Result<Option<String>, ItemFault> {
    Ok(field(todo, name)?.filter(|text| !text.is_empty()))
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(number) => {
            let text = number.to_string();
            Some(text.strip_suffix(".0").unwrap_or(&text).to_owned())
        }
        _ => None,
    }
}
