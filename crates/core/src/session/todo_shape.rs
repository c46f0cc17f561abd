//! Knows a client's own todo tool without a profile: by words that say whose list it is, and by the list's shape.
//!
//! A tool for somebody else's list must not be taken for one, so any sign of that outweighs the rest.

use std::collections::BTreeMap;

use super::NativeTool;
use crate::wire::{Json, Tool};

/// An item's members, likeliest first.
const TEXT_KEYS: [&str; 11] = [
    "content",
    "title",
    "step",
    "task",
    "todo",
    "text",
    "subject",
    "name",
    "item",
    "label",
    "description",
];
const STATUS_KEYS: [&str; 4] = ["status", "state", "completed", "done"];
pub(super) const ID_KEYS: [&str; 5] = ["id", "taskId", "task_id", "todoId", "todo_id"];
const NOTE_KEYS: [&str; 2] = ["note", "notes"];

/// A name that has one of these, and nothing else but `FILLERS`, names no other owner than the agent.
const LISTS: [&str; 12] = [
    "todo",
    "todos",
    "task",
    "tasks",
    "plan",
    "planner",
    "checklist",
    "steps",
    "todolist",
    "tasklist",
    "todowrite",
    "subtasks",
];
const FILLERS: [&str; 18] = [
    "write", "update", "set", "save", "manage", "manager", "track", "tracker", "list", "progress",
    "tool", "my", "own", "agent", "session", "work", "replace", "sync",
];

/// How a description says that the list is the model's. One of `LISTS`, or "list", has to be there too.
const OWN: [&str; 9] = [
    "your own",
    "your todo",
    "your to-do",
    "your task",
    "your plan",
    "your checklist",
    "your progress",
    "your current",
    "agent's",
];
/// How its first sentence says that the list is not.
const OTHERS: [&str; 19] = [
    "user's",
    "users'",
    "customer",
    "client's",
    "team",
    "their",
    "someone",
    "shared",
    "shopping",
    "jira",
    "todoist",
    "asana",
    "trello",
    "linear",
    "notion",
    "github",
    "clickup",
    "calendar",
    "reminders",
];
/// The starts of parameters that a list needs only if people work from it, or if there are many lists.
const OF_OTHERS_LISTS: [&str; 9] =
    ["assign", "due", "deadline", "project", "user", "customer", "account", "board", "listid"];

/// Values of a parameter such as `command`: those that store the list, and those that only show it.
const WRITES: [&str; 6] = ["plan", "write", "set", "replace", "create", "update"];
const READS: [&str; 5] = ["view", "read", "get", "list", "show"];

/// References may go round in a circle.
const MAX_INDIRECTIONS: usize = 4;

/// The words in the name of a tool that adds one entry.
const ADDS: [&str; 3] = ["create", "add", "new"];

/// The tools that keep the agent's list: one that takes all of it, or one that adds an entry and one that changes it.
/// Where several look alike, we could not tell which is the plan.
pub(super) fn recognise(tools: &[Tool<'_>]) -> Vec<NativeTool> {
    let shaped: Vec<_> = tools.iter().filter_map(shape_of).collect();
    let (lists, singles): (Vec<_>, Vec<_>) =
        shaped.into_iter().partition(|tool| tool.list.is_some());
    match (&lists[..], &singles[..]) {
        ([_], _) => lists,
        ([], [one, other]) if one.needs_ids() != other.needs_ids() => singles,
        _ => Vec::new(),
    }
}

fn shape_of(tool: &Tool<'_>) -> Option<NativeTool> {
    let parameters = tool.schema.get("properties");
    let list = parameters.members().find_map(|(key, schema)| {
        let items = Some(resolved(schema, tool.schema).get("items")).filter(|it| it.exists())?;
        let fields = resolved(items, tool.schema).get("properties");
        (first_of(fields, &STATUS_KEYS).is_some() && first_of(fields, &TEXT_KEYS).is_some())
            .then_some((key, fields))
    });
    let name = words_of_name(&tool.name.text());
    let is_plain = is_plain_name(&name);
    if list.is_none() && !is_plain {
        return None;
    }
    let fields = list.map_or(parameters, |(_, fields)| fields);
    let description = tool.description.text().to_lowercase().replace('’', "'");
    let is_addressed = parameters
        .members()
        .chain(fields.members())
        .any(|(key, _)| is_of_others_lists(&key.text()));
    if is_addressed || names_another_owner(&description) || !(is_plain || says_own(&description)) {
        return None;
    }
    let adds = words(&name).any(|word| ADDS.contains(&word));
    let shape = NativeTool {
        name: tool.name.text().into_owned(),
        when: writing_commands(tool)?,
        list: list
            .map(|(key, _)| key.text().into_owned())
            .or_else(|| checklist_parameter(tool, &description)),
        content: TEXT_KEYS
            .iter()
            .filter(|key| fields.get(key).exists())
            .map(ToString::to_string)
            .collect(),
        status: first_of(fields, &STATUS_KEYS),
        id: first_of(fields, &ID_KEYS).filter(|_| !adds),
        note: first_of(fields, &NOTE_KEYS),
        ..NativeTool::default()
    };
    match shape.list {
        // A tool that adds a list does not replace one.
        Some(_) => (!adds).then_some(shape),
        None if adds => (!shape.content.is_empty()).then_some(shape),
        // In an update, a description is beside the entry's text.
        None => (shape.id.is_some() && shape.status.is_some()).then(|| NativeTool {
            content: shape.content.iter().take(1).cloned().collect(),
            ..shape.clone()
        }),
    }
}

/// The one parameter of a tool that takes its list as Markdown.
fn checklist_parameter(tool: &Tool<'_>, description: &str) -> Option<String> {
    let mut parameters = tool.schema.get("properties").members();
    let (key, schema) = parameters.next().filter(|_| parameters.next().is_none())?;
    let said =
        format!("{description} {} {}", key.text(), schema.get("description").text()).to_lowercase();
    let has_boxes = ["checklist", "checkbox", "[ ]", "[x]"].iter().any(|sign| said.contains(sign));
    (resolved(schema, tool.schema).get("type").is("string") && has_boxes)
        .then(|| key.text().into_owned())
}

fn first_of(fields: Json<'_>, keys: &[&str]) -> Option<String> {
    keys.iter().find(|key| fields.get(key).exists()).map(ToString::to_string)
}

/// What a schema stands for, if it is a reference or may be null.
fn resolved<'d>(mut schema: Json<'d>, root: Json<'d>) -> Json<'d> {
    for _ in 0..MAX_INDIRECTIONS {
        let [reference, choices] = schema.pick(["$ref", "anyOf"]);
        schema = match reference.text().strip_prefix("#/") {
            Some(path) => path.split('/').fold(root, |object, key| object.get(key)),
            None => match choices.items().find(|choice| !choice.get("type").is("null")) {
                Some(choice) => choice,
                None => break,
            },
        };
    }
    schema
}

/// `None` for a tool with several commands, of which none is known to store the list.
fn writing_commands(tool: &Tool<'_>) -> Option<BTreeMap<String, Vec<String>>> {
    let mut commands = BTreeMap::new();
    for (key, schema) in tool.schema.get("properties").members() {
        let values: Vec<_> = resolved(schema, tool.schema)
            .get("enum")
            .items()
            .map(|value| value.text().into_owned())
            .collect();
        if values
            .iter()
            .any(|value| READS.contains(&value.as_str()) || WRITES.contains(&value.as_str()))
        {
            let writes: Vec<_> =
                values.into_iter().filter(|value| WRITES.contains(&value.as_str())).collect();
            commands
                .insert(key.text().into_owned(), Some(writes).filter(|writes| !writes.is_empty())?);
        }
    }
    Some(commands)
}

/// In lower case, with a space where a capital began a word.
fn words_of_name(name: &str) -> String {
    let mut spaced = String::with_capacity(2 * name.len());
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    spaced.to_lowercase()
}

fn is_plain_name(name: &str) -> bool {
    let is_plain = |word| LISTS.contains(&word) || FILLERS.contains(&word) || ADDS.contains(&word);
    words(name).any(|word| LISTS.contains(&word)) && words(name).all(is_plain)
}

fn says_own(description: &str) -> bool {
    OWN.iter().any(|phrase| description.contains(phrase))
        && words(description).any(|word| word == "list" || LISTS.contains(&word))
}

/// "The user's request" is what the list is about, and not whose it is.
fn names_another_owner(description: &str) -> bool {
    let opening = description.trim().split(['.', '\n']).next().unwrap_or_default();
    let opening = ["request", "goal"]
        .iter()
        .fold(opening.to_owned(), |text, it| text.replace(&format!("user's {it}"), ""));
    words(&opening).any(|word| {
        OTHERS.contains(&word) || word.strip_suffix("'s").is_some_and(|word| OTHERS.contains(&word))
    })
}

fn is_of_others_lists(parameter: &str) -> bool {
    let letters = parameter.replace('_', "").to_lowercase();
    OF_OTHERS_LISTS.iter().any(|start| letters.starts_with(start))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '\'').filter(|word| !word.is_empty())
}
