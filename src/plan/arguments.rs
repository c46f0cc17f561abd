//! Reads the arguments of a `todo_write` call, repairing what has only one meaning.

use serde_json::Value;

use super::{Status, checklist::excerpt};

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
    /// The error is worded for the model to correct.
    pub fn parse(arguments: &str) -> Result<Self, String> {
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        let mut arguments = serde_json::from_str(arguments).map(unquote).map_err(|error| {
            let fault = if error.is_eof() { "were cut off" } else { "are not valid JSON" };
            format!("the arguments {fault} ({error})")
        })?;
        let drafts = match arguments.get_mut("todos").map(Value::take).map(unquote) {
            Some(Value::Array(todos)) => todos
                .iter()
                .enumerate()
                .map(|(index, todo)| Draft::parse(todo).map_err(|fault| at_index(index, &fault)))
                .collect::<Result<_, _>>()?,
            None | Some(Value::Null) => return Err("`todos` is missing; send an array of items".into()),
            Some(_) => return Err("`todos` must be an array of items".into()),
        };
        let merge = match &arguments["merge"] {
            Value::Null => false,
            Value::Bool(merge) => *merge,
            other => scalar(other)
                .and_then(|text| text.to_lowercase().parse().ok())
                .ok_or("`merge` must be true or false")?,
        };
        Ok(Self { drafts, merge })
    }
}

impl Draft {
    fn parse(todo: &Value) -> Result<Self, String> {
        if !todo.is_object() {
            return Err("must be an object with `content`".into());
        }
        let field = |name: &str| match &todo[name] {
            Value::Null => Ok(None),
            value => scalar(value).map(Some).ok_or_else(|| format!("`{name}` must be a string")),
        };
        let filled = |name: &str| field(name).map(|text| text.filter(|text| !text.is_empty()));
        let status = filled("status")?.map(|text| {
            Status::parse(&text).ok_or_else(|| {
                let known = "pending, in_progress, completed, blocked or cancelled";
                format!("unknown status \"{}\"; use {known}", excerpt(&text))
            })
        });
        Ok(Self {
            id: filled("id")?,
            content: filled("content")?,
            status: status.transpose()?,
            note: field("note")?,
        })
    }
}

pub(super) fn at_index(index: usize, fault: &str) -> String {
    format!("todos[{index}]: {fault}")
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
