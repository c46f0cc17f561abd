//! Reads the arguments of a `todo_write` call, repairing what has only one meaning.

use serde_json::Value;

use super::{ItemFault, Status, WriteError};

/// A request to change the plan.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Write {
    pub drafts: Vec<Draft>,
    pub merge: bool,
}

/// An item as it was written, before defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Draft {
    pub id: Option<String>,
    pub content: Option<String>,
    pub status: Option<Status>,
    /// An empty note removes the item's note.
    pub note: Option<String>,
}

impl Write {
    pub fn parse(arguments: &str) -> Result<Self, WriteError> {
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        let mut arguments = serde_json::from_str(arguments).map(unquote).map_err(|error| {
            if error.is_eof() {
                WriteError::CutOff(error.to_string())
            } else {
                WriteError::NotJson(error.to_string())
            }
        })?;
        let drafts = match arguments.get_mut("todos").map(Value::take).map(unquote) {
            Some(Value::Array(todos)) => todos
                .iter()
                .enumerate()
                .map(|(index, todo)| Draft::parse(todo).map_err(|fault| fault.at(index)))
                .collect::<Result<_, _>>()?,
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
}

impl Draft {
    fn parse(todo: &Value) -> Result<Self, ItemFault> {
        if !todo.is_object() {
            return Err(ItemFault::NotObject);
        }
        let field = |name: &'static str| match &todo[name] {
            Value::Null => Ok(None),
            value => scalar(value).map(Some).ok_or(ItemFault::NotString { field: name }),
        };
        let filled = |name: &'static str| field(name).map(|text| text.filter(|text| !text.is_empty()));
        let status = filled("status")?.map(|text| Status::parse(&text).ok_or(ItemFault::UnknownStatus(text)));
        Ok(Self {
            id: filled("id")?,
            content: filled("content")?,
            status: status.transpose()?,
            note: field("note")?,
        })
    }
}

/// Models often encode a value twice.
fn unquote(value: Value) -> Value {
    value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value)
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
