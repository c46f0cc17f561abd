//! Cursor's plans, whose items are the `todos` in YAML front matter. Each value keeps its lines, so that one can
//! be changed alone.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::{
    entry::{FileItem, Passage},
    error::{MarkdownError, MarkdownFault},
    pairing::in_order,
    source::{LineEdits, Source},
};
use crate::plan::{Item, Plan, Status};

#[derive(Clone, Debug, Default)]
pub struct FrontMatter {
    /// Just below its closing `---`.
    pub end: usize,
    /// The plan's name and overview.
    pub brief: String,
    /// The lines of `todos`, its key included.
    list: Range<usize>,
    todos: Vec<Todo>,
}

#[derive(Clone, Debug)]
struct Todo {
    lines: Range<usize>,
    fields: Vec<Field>,
}

#[derive(Clone, Debug)]
struct Field {
    key: String,
    /// Where the key begins.
    column: usize,
    value: Passage,
}

impl FrontMatter {
    /// `None` unless the file begins with front matter that has `todos`.
    pub fn read(source: &Source) -> Result<Option<Self>, MarkdownError> {
        let is_fence = |line: &usize| source.line(*line).trim_end() == "---";
        let Some(close) = (1..source.len()).find(is_fence).filter(|_| is_fence(&0)) else {
            return Ok(None);
        };
        let top = fields(source, 1..close, 0);
        let Some(list) = top.iter().find(|field| field.key == "todos") else { return Ok(None) };
        let list = list.value.lines.clone();
        if !["", "[]"].contains(&source.line(list.start)["todos:".len()..].trim()) {
            return Err(MarkdownFault::BadTodo.at(list.start + 1));
        }
        let dash_at = |line: usize| {
            let text = source.line(line);
            text.trim_start_matches(' ').starts_with("- ").then(|| indent(text))
        };
        let margin = list.clone().find_map(dash_at);
        let starts: Vec<_> =
            list.clone().filter(|line| margin.is_some() && dash_at(*line) == margin).collect();
        let todo = |(at, start): (usize, &usize)| {
            let lines = *start..starts.get(at + 1).copied().unwrap_or(list.end);
            let first = source.line(*start);
            let column = first.len() - first.trim_start_matches([' ', '-']).len();
            Todo { fields: fields(source, lines.clone(), column), lines }
        };
        let todos = starts.iter().enumerate().map(todo).collect();
        let told = top.iter().filter(|field| ["name", "overview"].contains(&field.key.as_str()));
        let brief = told.map(|field| field.value.text.as_str()).collect::<Vec<_>>().join("\n\n");
        Ok(Some(Self { end: close + 1, brief, list, todos }))
    }

    /// They have no sections. A sub-item names its `parent`.
    pub fn tasks(&self) -> Result<Vec<FileItem>, MarkdownError> {
        let mut places = HashMap::new();
        let mut tasks = Vec::new();
        for (at, todo) in self.todos.iter().enumerate() {
            let fault = MarkdownFault::BadTodo.at(todo.lines.start + 1);
            tasks.push(FileItem {
                content: todo.text("content").ok_or(fault.clone())?.to_owned(),
                status: todo
                    .text("status")
                    .map_or(Some(Status::Pending), Status::parse)
                    .ok_or(fault)?,
                note: todo.field("note").map(|note| note.value.clone()).into_iter().collect(),
                parent: todo.text("parent").and_then(|id| places.get(id).copied()),
                id: todo
                    .text("id")
                    .filter(|id| *places.entry(*id).or_insert(at) == at)
                    .map(str::to_owned),
                label: todo.lines.clone(),
                ..FileItem::default()
            });
        }
        Ok(tasks)
    }

    /// `wanted` has each item of the plan, with its text and note in full, and `places` the todo that each is.
    pub fn update(
        &self,
        source: &Source,
        wanted: &Plan,
        places: &[Option<usize>],
        edits: &mut LineEdits,
    ) {
        edits.markdown_from = self.end;
        let stay: HashSet<_> = in_order(&places.iter().flatten().copied().collect::<Vec<_>>());
        for (_, todo) in self.todos.iter().enumerate().filter(|(at, _)| !stay.contains(at)) {
            edits.remove(todo.lines.clone());
        }
        if self.todos.is_empty() && !wanted.items.is_empty() {
            edits.replace(self.list.start, "todos:".into());
        }
        let margin =
            " ".repeat(self.todos.first().map_or(2, |todo| indent(source.line(todo.lines.start))));
        let mut below = self.list.start + 1;
        for (item, place) in wanted.items.iter().zip(places) {
            let old = place.map(|at| &self.todos[at]);
            if let Some(todo) = old.filter(|_| place.is_some_and(|at| stay.contains(&at))) {
                todo.update(source, item, edits);
                below = todo.lines.end;
                continue;
            }
            let known = values(item);
            let ours = known
                .iter()
                .filter_map(|(key, value)| Some(format!("{key}: {}", quoted(value.as_ref()?))));
            let lead = |at| if at == 0 { "- " } else { "  " };
            edits.insert(
                below,
                ours.enumerate().map(|(at, line)| format!("{margin}{}{line}", lead(at))),
            );
            for other in old.iter().flat_map(|todo| &todo.fields) {
                if known.iter().all(|(key, _)| *key != other.key) {
                    let rest = |line| source.line(line).get(other.column..).unwrap_or_default();
                    edits.insert(
                        below,
                        other.value.lines.clone().map(|line| format!("{margin}  {}", rest(line))),
                    );
                }
            }
        }
    }
}

impl Todo {
    fn field(&self, key: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.key == key)
    }

    fn text(&self, key: &str) -> Option<&str> {
        Some(self.field(key)?.value.text.trim()).filter(|text| !text.is_empty())
    }

    fn update(&self, source: &Source, item: &Item, edits: &mut LineEdits) {
        let status = self.text("status").and_then(Status::parse).unwrap_or_default();
        for (key, value) in values(item) {
            let is_same = match key {
                "status" => status == item.status,
                "id" if self.field(key).is_none() => true,
                _ => self.text(key) == value.as_deref(),
            };
            if is_same {
                continue;
            }
            let line = value.map(|value| format!("{key}: {}", quoted(&value)));
            let Some(field) = self.field(key) else {
                let margin = " ".repeat(self.fields.first().map_or(0, |first| first.column));
                edits.insert(self.lines.end, line.map(|line| margin + &line));
                continue;
            };
            let lines = field.value.lines.clone();
            edits.remove(lines.clone());
            if line.is_some() || lines.start == self.lines.start {
                let lead = &source.line(lines.start)[..field.column];
                edits.replace(lines.start, format!("{lead}{}", line.unwrap_or(format!("{key}:"))));
            }
        }
    }
}

fn values(item: &Item) -> [(&'static str, Option<String>); 5] {
    let status = serde_json::json!(item.status).as_str().map(str::to_owned);
    [
        ("id", Some(item.id.clone())),
        ("content", Some(item.content.clone())),
        ("status", status),
        ("note", item.note.clone()),
        ("parent", item.parent.clone()),
    ]
}

/// The keys that begin at `column`, each with the lines down to the next.
fn fields(source: &Source, lines: Range<usize>, column: usize) -> Vec<Field> {
    let key_at = |index: usize| {
        let line = source.line(index);
        let (key, rest) = line.get(column..)?.split_once(':')?;
        let is_key = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_');
        (is_key && (index == lines.start || indent(line) == column)).then_some((index, key, rest))
    };
    let keys: Vec<_> = lines.clone().filter_map(key_at).collect();
    let field = |(at, (start, key, rest)): (usize, &(usize, &str, &str))| {
        let lines = *start..source.end_of_text(keys.get(at + 1).map_or(lines.end, |next| next.0));
        let more = lines.clone().skip(1).map(|line| source.line(line).trim());
        Field {
            key: (*key).to_owned(),
            column,
            value: Passage { text: scalar(rest.trim(), more), lines },
        }
    };
    keys.iter().enumerate().map(field).collect()
}

fn scalar<'s>(first: &'s str, more: impl Iterator<Item = &'s str>) -> String {
    if first.starts_with(['|', '>']) {
        return more.collect::<Vec<_>>().join(if first.starts_with('|') { "\n" } else { " " });
    }
    let folded = [first].into_iter().chain(more).collect::<Vec<_>>().join(" ");
    let folded = folded.trim();
    if let Some((inside, _)) = folded.strip_prefix('\'').and_then(|rest| rest.rsplit_once('\'')) {
        return inside.replace("''", "'");
    }
    if let Some((inside, _)) = folded.strip_prefix('"').and_then(|rest| rest.rsplit_once('"')) {
        return serde_json::from_str(&format!("\"{inside}\""))
            .unwrap_or_else(|_| inside.to_owned());
    }
    folded.split(" #").next().unwrap_or_default().trim_end().to_owned()
}

/// A JSON string is a YAML one.
fn quoted(text: &str) -> String {
    let is_words = text.chars().all(|c| c.is_alphanumeric() || " _-.,/()".contains(c));
    let is_keyword =
        ["true", "false", "null", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    let is_plain = is_words && !is_keyword && text.starts_with(char::is_alphabetic);
    if is_plain { text.to_owned() } else { serde_json::json!(text).to_string() }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
