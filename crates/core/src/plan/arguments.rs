//! Reads the arguments of a `todo_write` call, repairing what has only one meaning.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Item, ItemFault, Plan, ProseDraft, Status, WriteError};
use crate::json_tree;

/// Where other todo tools keep an item's text, likeliest first.
const CONTENT_KEYS: [&str; 7] = ["text", "title", "task", "step", "subject", "name", "description"];

/// Other names for the whole list. Any other key, such as `remove` or `done`, may mean something else by its items.
const LIST_KEYS: [&str; 10] = [
    "items",
    "tasks",
    "steps",
    "plan",
    "todo",
    "todolist",
    "todoitems",
    "tasklist",
    "checklist",
    "list",
];

/// A request to change the plan.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Write {
    pub drafts: Vec<Draft>,
    pub merge: bool,
    /// A model's, to add.
    pub findings: Vec<String>,
    /// What a model asks to be shown.
    pub list: Option<String>,
    /// A person's.
    pub prose: ProseDraft,
}

/// An item as it was written, before defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Draft {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("type" = ["string", "number", "null"]))]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(required, length(min = 1), extend("type" = ["string", "number"]))]
    pub content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// An empty note removes the item's note.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("type" = ["string", "number", "null"]))]
    pub note: Option<String>,
    /// The title of its section, or an empty text for none. Without this, an item stays in the one that it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("type" = ["string", "number", "null"]))]
    pub section: Option<String>,
    /// The id of the item that it is a step of, or an empty text for none. Without this, an item stays where it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("type" = ["string", "number", "null"]))]
    pub parent: Option<String>,
    /// Names the parent by its place among the drafts, for a file, which has no ids.
    #[serde(skip)]
    pub under: Option<usize>,
}

impl Write {
    pub fn list(drafts: Vec<Draft>) -> Self {
        Self { drafts, ..Self::default() }
    }

    pub fn merging(drafts: Vec<Draft>) -> Self {
        Self { merge: true, ..Self::list(drafts) }
    }

    /// The write with which a person brings `plan` back.
    pub fn of(plan: &Plan) -> Self {
        let placed = |item: &Item| Draft {
            section: Some(item.section.clone().unwrap_or_default()),
            parent: Some(item.parent.clone().unwrap_or_default()),
            ..Draft::of(item)
        };
        Self {
            prose: plan.prose.clone().into(),
            ..Self::list(plan.items.iter().map(placed).collect())
        }
    }

    pub fn parse(arguments: &str) -> Result<Self, WriteError> {
        let arguments = with_todos(find_arguments(arguments)?);
        let (findings, list) = (findings_of(&arguments["findings"])?, list_of(&arguments["list"]));
        // A call that is about something else does not clear the plan.
        let has_no_todos = arguments["todos"].is_null() || arguments["todos"] == json!([]);
        let is_about_other = has_no_todos && (!findings.is_empty() || list.is_some());
        let write =
            if is_about_other { Self::merging(Vec::new()) } else { Self::of_todos(&arguments)? };
        Ok(Self { findings, list, ..write })
    }

    /// A person's JSON, whose `brief`, `sections` and `findings` replace the plan's.
    pub fn parse_edit(json: &str) -> Result<Self, WriteError> {
        let edit = find_arguments(json)?;
        if !edit.is_object() {
            return Self::of_todos(&edit);
        }
        let prose = ProseDraft::deserialize(&edit).map_err(|_| WriteError::BadProse)?;
        let is_only_prose = edit.get("todos").is_none() && prose != ProseDraft::default();
        let write = if is_only_prose { Self::merging(Vec::new()) } else { Self::of_todos(&edit)? };
        Ok(Self { prose, ..write })
    }

    fn of_todos(arguments: &Value) -> Result<Self, WriteError> {
        let merge = match &arguments["merge"] {
            Value::Null => false,
            Value::Bool(merge) => *merge,
            other => scalar(other)
                .and_then(|text| text.to_lowercase().parse().ok())
                .ok_or(WriteError::MergeNotBoolean)?,
        };
        let drafts = match &arguments["todos"] {
            Value::Array(todos) => drafts_of(todos, merge)?,
            Value::String(text) => drafts_in_text(text, merge)?,
            Value::Null => return Err(WriteError::TodosMissing),
            _ => return Err(WriteError::TodosNotArray),
        };
        Ok(Self { merge, ..Self::list(drafts) })
    }

    /// The arguments as they should have been written, if they can be read but are not in the tool's own form.
    pub fn repaired(arguments: &str) -> Option<String> {
        let is_repair =
            |key: &String| CONTENT_KEYS.contains(&&**key) || key == "state" || is_done_key(key);
        let is_plain_item =
            |todo: &Value| !todo.as_object().is_some_and(|todo| todo.keys().any(is_repair));
        let plain: Value = json_tree::parse(arguments).unwrap_or_default();
        if plain["todos"].as_array().is_some_and(|todos| todos.iter().all(is_plain_item)) {
            return None;
        }
        let write = Self::parse(arguments).ok()?;
        let mut repaired = json!({"todos": write.drafts});
        if write.merge {
            repaired["merge"] = true.into();
        }
        if !write.findings.is_empty() {
            repaired["findings"] = write.findings.into();
        }
        if let Some(list) = write.list {
            repaired["list"] = list.into();
        }
        Some(repaired.to_string())
    }
}

impl Draft {
    pub fn of(item: &Item) -> Self {
        let Item { id, content, status, note, .. } = item.clone();
        Self { id: Some(id), content: Some(content), status: Some(status), note, ..Self::default() }
    }

    fn parse(todo: &Value, merge: bool) -> Result<Self, ItemFault> {
        if !todo.is_object() {
            return Err(ItemFault::NotObject);
        }
        let id = filled(todo, "id")?;
        let mut content = filled(todo, "content")?;
        // An update by id needs no text, so there a `description` may be a remark, and must not rename the item.
        if content.is_none() && !(merge && id.is_some()) {
            let mut texts = CONTENT_KEYS.iter().filter_map(|key| todo[key].as_str()).map(str::trim);
            content = texts.find(|text| text.contains(char::is_alphabetic)).map(str::to_owned);
        }
        let (section, parent) = (field(todo, "section")?, field(todo, "parent")?);
        Ok(Self {
            id,
            content,
            status: status_of(todo)?,
            note: field(todo, "note")?,
            section,
            parent,
            under: None,
        })
    }
}

/// The one object of arguments in `text`. A bare list is its `todos`, and junk around it is ignored.
fn find_arguments(text: &str) -> Result<Value, WriteError> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    json_tree::check_size(text)?;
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
    // The whole call, where only its arguments were wanted.
    let call =
        if whole.as_array().is_some_and(|list| list.len() == 1) { &whole[0] } else { &whole };
    if call["todos"].is_null() && call["arguments"].is_object() {
        return Ok(call["arguments"].clone());
    }
    if whole.as_array().into_iter().flatten().any(|item| !item["arguments"].is_null()) {
        return Err(WriteError::TodosMissing);
    }
    // An empty list would clear the plan, which is too much to guess.
    Ok(if whole.as_array().is_some_and(|list| !list.is_empty()) {
        json!({"todos": whole})
    } else {
        whole
    })
}

/// Arguments that lack `todos`, and have just one list of items under another name, get that as their `todos`.
fn with_todos(mut arguments: Value) -> Value {
    let has_items = |value: &Value| match value {
        Value::String(text) => only_value_in(text).is_some_and(|list| list[0].is_object()),
        list => list[0].is_object(),
    };
    let is_list = |(key, value): &(&String, &Value)| {
        LIST_KEYS.contains(&&*key.to_lowercase().replace('_', "")) && has_items(value)
    };
    let members = arguments.as_object().into_iter().flatten();
    let lists: Vec<_> = members.filter(is_list).map(|(key, _)| key.clone()).collect();
    if let ([key], Value::Null) = (&lists[..], &arguments["todos"]) {
        arguments["todos"] = arguments[key].take();
    }
    arguments
}

/// The object or list in `text`, if there is just one that is not empty, and nothing that could be part of it is left over.
fn only_value_in(text: &str) -> Option<Value> {
    let (before, rest) = text.split_at(text.find(['{', '['])?);
    json_tree::check_size(rest).ok()?;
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
    let is_junk = |junk: &str| !junk.contains(['{', '[']) && !junk.to_lowercase().contains("merge");
    found.filter(|_| is_junk(before) && is_junk(&rest[end..]))
}

/// One string is one finding, unless it is the list encoded twice.
fn findings_of(value: &Value) -> Result<Vec<String>, WriteError> {
    let findings = match value {
        Value::Null => Some(Vec::new()),
        Value::Array(findings) => findings.iter().map(scalar).collect(),
        Value::String(text) => {
            Some(serde_json::from_str(text).unwrap_or_else(|_| vec![text.clone()]))
        }
        _ => None,
    };
    let mut findings: Vec<String> = findings.ok_or(WriteError::FindingsNotStrings)?;
    findings.retain(|finding| !finding.trim().is_empty());
    Ok(findings)
}

fn list_of(value: &Value) -> Option<String> {
    if *value == true { Some("*".into()) } else { scalar(value).filter(|query| !query.is_empty()) }
}

fn drafts_of(todos: &[Value], merge: bool) -> Result<Vec<Draft>, WriteError> {
    let draft =
        |(index, todo)| Draft::parse(todo, merge).map_err(|fault: ItemFault| fault.at(index));
    todos.iter().enumerate().map(draft).collect()
}

/// `todos` as a string: the list encoded twice, or a Markdown checklist.
fn drafts_in_text(text: &str, merge: bool) -> Result<Vec<Draft>, WriteError> {
    let list = json_tree::parse(text)
        .ok()
        .or_else(|| only_value_in(text).filter(|list| list[0].is_object()));
    if let Some(Value::Array(todos)) = list {
        return drafts_of(&todos, merge);
    }
    let checklist =
        Write::from_markdown(text.as_bytes()).ok().filter(|write| !write.drafts.is_empty());
    checklist.map(|write| write.drafts).ok_or(WriteError::TodosNotArray)
}

/// A status that is there but cannot be read is an error, since taking it for `pending` would undo a tick.
fn status_of(todo: &Value) -> Result<Option<Status>, ItemFault> {
    for key in ["status", "state"] {
        if let Some(text) = filled(todo, key)? {
            return Status::parse(&text).map(Some).ok_or(ItemFault::UnknownStatus(text));
        }
    }
    let mut status = None;
    for (key, value) in todo.as_object().into_iter().flatten().filter(|(key, _)| !is_text_key(key))
    {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned).to_lowercase();
        let is_set = !matches!(&*text, "" | "null" | "false" | "0" | "no");
        if is_done_key(key) && text == "true" {
            status = Some(Status::Completed);
        } else if is_set
            && (may_name_status(key)
                || Status::parse(&text).is_some_and(|it| it != Status::Pending))
        {
            return Err(ItemFault::StatusElsewhere(key.clone()));
        }
    }
    Ok(status)
}

fn is_text_key(key: &str) -> bool {
    ["id", "content", "note", "section", "parent"].contains(&key) || CONTENT_KEYS.contains(&key)
}

/// Such as `done`, `completed` or `isDone`.
fn is_done_key(key: &str) -> bool {
    let key = key.trim_start_matches("is");
    key == "checked" || Status::parse(key) == Some(Status::Completed)
}

fn may_name_status(key: &str) -> bool {
    let lowercase = key.to_lowercase();
    is_done_key(key)
        || Status::parse(key.trim_start_matches("is"))
            .is_some_and(|status| status != Status::Pending)
        || ["status", "state", "progress"].iter().any(|word| lowercase.ends_with(word))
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
