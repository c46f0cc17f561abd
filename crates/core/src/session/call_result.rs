//! What a tool's result says: whether the call failed and, for a client's todo tool, the id of a new entry.

use serde_json::{Map, Value};

use crate::{
    json_tree,
    plan::Plan,
    wire::{Block, Entry},
};

/// How the result of any tool's failed call may begin.
const OF_FAILURE: [&str; 4] = ["error", "failed", "failure", "invalid"];
/// How its first line says that the call was not carried out.
const OF_DENIAL: [&str; 18] = [
    "denied",
    "rejected",
    "declined",
    "refused",
    "not permitted",
    "not allowed",
    "not approved",
    "not found",
    "doesn't want to proceed",
    "aborted",
    "interrupted",
    "did not allow",
    "not executed",
    "not run",
    "cancelled by",
    "canceled by",
    "operation cancelled",
    "operation canceled",
];
/// The members of a record that say how its call went. Others are data, such as the title of a bug.
const OF_OUTCOME: [&str; 7] =
    ["status", "message", "detail", "result", "output", "content", "text"];
/// A result says how its call went near its start.
const READ_BYTES: usize = 4096;
/// An item's text that is shorter would be found inside other words.
const SHORTEST_ECHO: usize = 4;

/// `result` without the texts that it echoes from the call or the plan, such as "Invalidate the cache".
pub(super) fn own_words(result: &str, arguments: &Value, plan: &Plan) -> String {
    let mut echoed: Vec<_> = plan.items.iter().map(|item| item.content.as_str()).collect();
    collect_texts(arguments, &mut echoed);
    echoed.sort_by_key(|text| std::cmp::Reverse(text.len()));
    let start = &result[..result.floor_char_boundary(READ_BYTES)];
    // JSON has several spellings of one text, so a line of it is brought to ours.
    let record = json_tree::parse::<Value>(start).ok().filter(|_| !start.trim().contains('\n'));
    let start = record.map_or_else(|| start.to_owned(), |record| record.to_string());
    let without = |rest: String, text: &str| {
        let quoted = Value::from(text).to_string();
        rest.replace(&quoted[1..quoted.len() - 1], "…").replace(text, "…")
    };
    // One word may as well be the tool's own, unless it is followed by more of the list.
    let is_phrase =
        |text: &&str| text.len() >= SHORTEST_ECHO && (text.contains(' ') || !is_alarming(text));
    echoed.into_iter().filter(is_phrase).fold(start, without)
}

fn collect_texts<'v>(value: &'v Value, texts: &mut Vec<&'v str>) {
    match value {
        Value::String(text) => {
            texts.extend(text.lines().map(|line| line.rsplit("] ").next().unwrap_or(line)))
        }
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(members) => members.values().for_each(|member| collect_texts(member, texts)),
        _ => {}
    }
}

fn is_alarming(word: &str) -> bool {
    OF_FAILURE.iter().chain(&OF_DENIAL).any(|alarm| alarm.eq_ignore_ascii_case(word))
}

/// Whether the result of any tool shows that its call failed. A long one may be a file or a log that speaks of
/// errors, so only a flag or an exit status counts there. In doubt it has not, since a model repeats what has failed.
pub fn is_failure(call: &Block<'_>, result: &Entry<'_>) -> bool {
    const LONGEST_NOTICE: usize = 512;
    if result.is_error() {
        return true;
    }
    let raw = result.blocks.first().map_or("", |first| first.text.raw());
    if let Some(status) = exit_status(&raw[..raw.floor_char_boundary(LONGEST_NOTICE / 4)]) {
        return status != 0;
    }
    if raw.len() > LONGEST_NOTICE {
        return false;
    }
    let said = result.text();
    let record = said.trim_start().starts_with('{').then(|| json_tree::parse(&said));
    let Some(Ok(Value::Object(record))) = record else {
        return is_notice_of_failure(&said, call);
    };
    let outcomes = record.iter().filter(|(key, _)| OF_OUTCOME.contains(&key.as_str()));
    let mut texts = outcomes.filter_map(|(_, value)| value.as_str());
    flags_failure(&record) || texts.any(|text| is_notice_of_failure(text, call))
}

/// Whether `text` reads as a failure without its names of files, its counts of none, and the words that `call` has
/// asked for. So "error.rs" and "0 rejected" do not, and nor does "Rejected" from `reject_order`.
fn is_notice_of_failure(text: &str, call: &Block<'_>) -> bool {
    let line = text.trim_start().lines().next().unwrap_or_default().to_lowercase();
    let words: Vec<_> = line.split_whitespace().collect();
    let is_zero = |at: usize| words.get(at).is_some_and(|word| word.trim_end_matches(',') == "0");
    let is_data = |at: usize| {
        let is_count = (at > 0 && is_zero(at - 1)) || (words[at].ends_with(':') && is_zero(at + 1));
        is_count || is_file_name(words[at])
    };
    let own = (0..words.len()).map(|at| if is_data(at) { "…" } else { words[at] });
    let own = Vec::from_iter(own).join(" ");
    if !reads_as_failure(&own) {
        return false;
    }
    let arguments = call.arguments();
    let asked =
        (call.name.text() + &arguments[..arguments.floor_char_boundary(READ_BYTES)]).to_lowercase();
    let echoed = OF_DENIAL.iter().filter(|phrase| asked.contains(phrase.trim_end_matches("ed")));
    reads_as_failure(&echoed.fold(own, |own, phrase| own.replace(phrase, "…")))
}

fn is_file_name(word: &str) -> bool {
    let rest = word.trim_start_matches(|c: char| c.is_alphanumeric() || "_-".contains(c));
    let extension = rest.strip_prefix('.');
    rest.starts_with('/') || extension.is_some_and(|it| it.starts_with(char::is_alphanumeric))
}

/// As in "Exit code 1", "Process exited with code 2" and `"exit_code": 127`.
fn exit_status(start: &str) -> Option<u8> {
    let start = Some(start.to_ascii_lowercase()).filter(|start| start.contains("exit"))?;
    let words: Vec<_> =
        start.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let status = (0..words.len()).find_map(|at| match words[at..] {
        [exit, "code" | "status", status, ..] if exit.ends_with("exit") => Some(status),
        ["exited", "with", "code" | "status", status, ..] => Some(status),
        _ => None,
    });
    status?.parse().ok()
}

/// `success` and `failure` are the phrases of the tool's profile.
pub(super) fn shows_failure(said: &str, success: &[String], failure: &[String]) -> bool {
    let says = |phrases: &[String]| phrases.iter().any(|phrase| said.contains(phrase.as_str()));
    if says(success) || says(failure) {
        return !says(success);
    }
    if let Ok(Value::Object(record)) = json_tree::parse(said) {
        let mut texts = record.values().filter_map(Value::as_str);
        return flags_failure(&record) || texts.any(reads_as_failure);
    }
    reads_as_failure(said)
}

fn flags_failure(record: &Map<String, Value>) -> bool {
    let unset =
        [Value::Null, false.into(), "".into(), 0.into(), Value::Array(vec![]), Map::new().into()];
    let is_false = |key| record.get(key).is_some_and(|value| *value == false);
    record.get("error").is_some_and(|error| !unset.contains(error))
        || is_false("success")
        || is_false("ok")
}

fn reads_as_failure(text: &str) -> bool {
    let line =
        text.trim_start().lines().next().unwrap_or_default().to_lowercase().replace('’', "'");
    let opening = line.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '…');
    let first_word =
        opening.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    // The name of an error counts too, as in "ValidationError" or "<tool_use_error>".
    let is_alarm = |word| OF_FAILURE.contains(&word);
    first_word.split('_').next().is_some_and(is_alarm)
        || first_word.ends_with("error")
        || OF_DENIAL.iter().any(|phrase| line.contains(phrase))
}

/// The id that `said` gives a new entry: after the `prefix` of a profile, in a JSON record, or as in "Created task 0a1b2c".
pub(super) fn new_id(said: &str, prefix: Option<&str>) -> Option<String> {
    let is_of_id = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let word_at = |text: &str| {
        text.split(|c| !is_of_id(c)).next().filter(|id| !id.is_empty()).map(str::to_owned)
    };
    if let Some((_, after)) = prefix.and_then(|prefix| said.split_once(prefix)) {
        return word_at(after);
    }
    if let Ok(record @ Value::Object(_)) = json_tree::parse(said) {
        let nested = record.as_object().into_iter().flat_map(|members| members.values());
        return [&record].into_iter().chain(nested).find_map(id_in_record);
    }
    let words: Vec<_> =
        said.lines().next()?.split(|c| !is_of_id(c)).filter(|word| !word.is_empty()).collect();
    let names_one = |word: &str| {
        ["task", "todo", "item", "id"].iter().any(|noun| word.eq_ignore_ascii_case(noun))
    };
    let is_id = |word: &str| {
        word.contains(|c: char| c.is_ascii_digit())
            || (word.len() >= 6 && word.chars().all(|c| c.is_ascii_hexdigit()))
    };
    let named = words.windows(2).find(|pair| names_one(pair[0]) && is_id(pair[1]));
    named.map(|pair| pair[1].to_owned()).or_else(|| word_at(said.split_once('#')?.1))
}

fn id_in_record(record: &Value) -> Option<String> {
    let id = super::todo_shape::ID_KEYS
        .iter()
        .map(|key| &record[key])
        .find(|id| id.is_string() || id.is_number())?;
    Some(id.as_str().map_or_else(|| id.to_string(), str::to_owned))
}
