//! Finds the ids by which a request names things that an upstream stores, and those that a reply gives.
//!
//! Providers add kinds of things every month, so no list of fields would do. A string is an id if its field is named as
//! ids are (`id`, `…_id`, `…_ids`), or if the whole of it has the form of one. Two things are never looked into:
//! prose, and JSON whose shape is the client's or the model's, such as a schema or a call's arguments.
//!
//! ```text
//! {"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}],      vs_1 is a reference
//!  "input": [{"type": "item_reference", "id": "msg_2"},                   msg_2 is a reference
//!            {"id": "msg_3", "role": "assistant", "content": "vs_4"}]}    msg_3 is a label, and vs_4 is prose
//! ```
//!
//! Requests and replies are read by the same rules. So a tenant cannot gain an id by having it echoed: where it would
//! count in the reply, it has been checked in the request.

use std::borrow::Cow;

use crate::wire::{Api, Json};

/// They hold an id without saying so.
const LINKS: [&str; 4] = ["conversation", "container", "thread", "cached_content"];
/// They pair a result with its call, within the request.
const CALL_IDS: [&str; 4] = ["call_id", "tool_call_id", "tool_use_id", "tool_id"];
const CALLS: [&str; 3] = ["tool_calls", "function_call", "function_response"];
/// Clients make these up, to tag their requests.
const TAGS: [&str; 9] = [
    "user_id",
    "session_id",
    "request_id",
    "trace_id",
    "chat_id",
    "custom_id",
    "upload_id",
    "litellm_session_id",
    "litellm_trace_id",
];
/// Clients make these up too, but some upstreams give them. A cursor names a place in a list, and fetches nothing.
const TAGS_OR_GIVEN: [&str; 5] =
    ["conversation_id", "message_id", "project_id", "after_id", "before_id"];
/// Whatever these hold is fetched from the account, even a name that an operator chose.
const FETCHED: [&str; 6] =
    ["path", "previous_response_id", "file_id", "file_ids", "vector_store_id", "vector_store_ids"];
const HISTORIES: [&str; 4] = ["messages", "input", "contents", "items"];

/// The last words of fields whose JSON has a shape of the client's or the model's choosing.
const FREE_FORM: [&str; 16] = [
    "schema",
    "parameters",
    "arguments",
    "args",
    "kwargs",
    "examples",
    "format",
    "labels",
    "trace",
    "filters",
    "attributes",
    "headers",
    "env",
    "stop",
    "sequences",
    "bias",
];
/// The same, within a conversation.
const FREE_FORM_IN_HISTORY: [&str; 8] =
    ["input", "response", "action", "actions", "operation", "error", "structured_content", "_meta"];
/// The last words of fields whose strings are prose, names or secrets, whatever they look like.
const PROSE: [&str; 29] = [
    "text",
    "content",
    "contents",
    "input",
    "output",
    "prompt",
    "instructions",
    "system",
    "description",
    "thinking",
    "title",
    "query",
    "documents",
    "data",
    "type",
    "model",
    "models",
    "user",
    "identifier",
    "key",
    "token",
    "authorization",
    "secret",
    "value",
    "salt",
    "tags",
    "label",
    "filename",
    "tools",
];
/// A bare reference may have these beside its id.
const NOT_CONTENT: [&str; 5] = ["id", "type", "status", "role", "phase"];
/// A part of a user's message that has one of these brings its own content.
const INLINE: [&str; 6] = ["text", "image_url", "source", "file", "file_data", "input_audio"];
/// After these, even a word is taken for an id.
const KNOWN_PREFIXES: [&str; 6] = ["file-", "vs_", "cntr_", "pmpt_", "resp_", "conv_"];
const KNOWN_COLLECTIONS: [&str; 5] = ["files", "vector_stores", "containers", "batches", "uploads"];
const GOOGLES_HOST: &str = "generativelanguage.googleapis.com";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FoundId {
    /// As it was written.
    pub text: String,
    pub field: String,
    pub usage: IdUse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdUse {
    /// It stands for something that the upstream would fetch.
    Reference,
    /// It comes with the thing that it names, or is a tag. Clients make these up, and replay other providers'.
    Label,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Surroundings {
    Settings,
    /// An element of the conversation.
    Item,
    InUsersItem,
    InOtherItem,
}

struct IdSearch {
    api: Api,
    found: Vec<FoundId>,
}

pub fn in_request(api: Api, request: Json<'_>) -> Vec<FoundId> {
    let mut search = IdSearch { api, found: Vec::new() };
    search.value("", request, Surroundings::Settings);
    search.found
}

/// `reply` is a whole one, or an event. A model can write any string, so only a field's name makes an id here.
pub fn in_reply(api: Api, reply: Json<'_>) -> Vec<FoundId> {
    let wrapped =
        reply.pick(["response", "message", "file"]).into_iter().find(|inner| inner.is_object());
    let reply = wrapped.unwrap_or(reply);
    let mut search = IdSearch { api, found: Vec::new() };
    search.value("", reply, Surroundings::InOtherItem);
    search.found.retain(|id| holds_ids(&id.field) && !TAGS.contains(&&*id.field));
    let name = reply.get("name").text();
    if api == Api::Gemini && is_resource_name(&name) {
        search.add("name", &name, IdUse::Reference);
    }
    search.found
}

/// The first id in the path of a route such as `files/ID/content`. What follows it is within that thing.
pub(super) fn in_route(api: Api, route: &[&str]) -> Option<String> {
    route.windows(2).enumerate().find_map(|(at, pair)| {
        let (collection, segment) = (pair[0], pair[1].split(':').next()?);
        let is_word = segment.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        let is_version =
            segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
        if is_version || matches!(collection, "models" | "publishers" | "deployments") {
            None
        } else if api == Api::Gemini {
            Some(format!("{collection}/{segment}")).filter(|name| is_resource_name(name))
        } else {
            // A model's name may have slashes.
            let is_name = is_word || route[..at].contains(&"models");
            let is_id =
                !is_name || has_form_of_id(segment) || KNOWN_COLLECTIONS.contains(&collection);
            is_id.then(|| segment.to_owned())
        }
    })
}

pub fn in_query(query: &str) -> Vec<FoundId> {
    let found = |(name, value): (Cow<'_, str>, Cow<'_, str>)| {
        let field = snake_case(name.trim_end_matches("[]")).into_owned();
        let is_id = holds_ids(&field) && !TAGS.contains(&&*field) && !value.is_empty();
        is_id.then(|| FoundId { usage: usage_in(&field, &value), text: value.into_owned(), field })
    };
    form_urlencoded::parse(query.as_bytes()).filter_map(found).collect()
}

impl FoundId {
    pub fn in_path(id: &str) -> Self {
        Self { text: id.to_owned(), field: "path".into(), usage: IdUse::Reference }
    }

    /// Whether it is too short or plain for a provider to have generated, as `web`, `c-1` and `connector_gmail` are.
    /// Such a word is nobody's secret, unless some tenant was given it.
    pub fn is_mere_word(&self) -> bool {
        let is_word = |piece: &str| {
            piece.len() < 8
                || (piece.len() <= 16 && piece.bytes().all(|byte| byte.is_ascii_lowercase()))
        };
        is_plain(&self.text)
            && self.text.split(['_', '-']).all(is_word)
            && !has_form_of_id(&self.text)
            && !FETCHED.iter().chain(&LINKS).any(|field| *field == self.field)
    }

    /// The same for every way to write it: Google names one thing by a path, by a longer path and by a URL.
    pub fn canonical(&self) -> &str {
        let url = self.text.strip_prefix("https://").and_then(|url| url.split_once("/v1beta/"));
        let name = url.map_or(&*self.text, |(_, name)| name);
        if !is_resource_name(name) {
            return &self.text;
        }
        let start = name.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
        name[start..].trim_start_matches("cachedContents/")
    }
}

impl IdSearch {
    /// The document's depth limit bounds this.
    fn value(&mut self, field: &str, value: Json<'_>, place: Surroundings) {
        if value.is_string() {
            self.string(field, value, place);
        } else if value.is_object() {
            self.object(field, value, place);
        } else {
            let is_history = place == Surroundings::Settings && HISTORIES.contains(&field);
            let place = if is_history { Surroundings::Item } else { place };
            value.items().for_each(|item| self.value(field, item, place));
        }
    }

    /// Upstreams differ on which of two repeated keys counts, so every one is read.
    fn object(&mut self, field: &str, object: Json<'_>, place: Surroundings) {
        let within = match place {
            Surroundings::Item if object.get("role").is("user") => Surroundings::InUsersItem,
            Surroundings::Item => Surroundings::InOtherItem,
            _ => place,
        };
        for (key, value) in object.members() {
            let key = key.text();
            let key = snake_case(&key);
            if field == "variables" {
                // They fill in a stored prompt, under names of the client's choosing.
                self.value("content", value, within);
            } else if key == "id" && value.is_string() {
                if let Some(usage) = usage_of_own_id(field, object, place) {
                    self.add("id", &value.text(), usage);
                }
            } else if !is_free_form(&key, value, within) {
                self.value(&key, value, within);
            }
        }
    }

    fn string(&mut self, field: &str, value: Json<'_>, place: Surroundings) {
        if TAGS.contains(&field) {
            self.add(field, &value.text(), IdUse::Label);
        } else if holds_ids(field) {
            let text = value.text();
            self.add(field, &text, usage_in(field, &text));
        } else if !PROSE.contains(&last_word(field)) {
            let text = value.text();
            if is_stored_file(field, &text) {
                self.add(field, &text, IdUse::Reference);
            } else if self.looks_like_id(field, &text) {
                // What a model or a tool wrote may only mention it, and so does the source of a quoted text.
                let is_mention = place == Surroundings::InOtherItem
                    || (place == Surroundings::InUsersItem && field == "source");
                let usage = if is_mention { IdUse::Label } else { IdUse::Reference };
                self.add(field, &text, usage);
            }
        }
    }

    fn looks_like_id(&self, field: &str, text: &str) -> bool {
        (self.api == Api::Gemini && field != "display_name" && is_resource_name(text))
            || (last_word(field) != "name" && has_form_of_id(text))
    }

    fn add(&mut self, field: &str, text: &str, usage: IdUse) {
        if !text.is_empty() {
            self.found.push(FoundId { text: text.to_owned(), field: field.to_owned(), usage });
        }
    }
}

/// What `text` is, in a field that is named as ids are.
fn usage_in(field: &str, text: &str) -> IdUse {
    if TAGS_OR_GIVEN.contains(&field) && !has_form_of_id(text) {
        IdUse::Label
    } else {
        IdUse::Reference
    }
}

/// What the `id` of `object` is. `None` for a call's.
fn usage_of_own_id(field: &str, object: Json<'_>, place: Surroundings) -> Option<IdUse> {
    let types = || object.members().filter(|(key, _)| key.is("type")).map(|(_, kind)| kind.text());
    let is_tool_use = types().next().is_some() && types().all(|kind| kind.ends_with("tool_use"));
    let is_content = |(key, value): (Json<'_>, Json<'_>)| {
        let is_empty_message = key.is("content") && object.get("role").is_string();
        is_empty_message || (!value.is_blank() && !NOT_CONTENT.iter().any(|it| key.is(it)))
    };
    let has_content = match place {
        Surroundings::Settings => false,
        _ if place != Surroundings::Item && (is_tool_use || CALLS.contains(&field)) => return None,
        Surroundings::InUsersItem => object.pick(INLINE).iter().any(|content| !content.is_blank()),
        _ => object.members().any(is_content) && !types().any(|kind| kind.contains("reference")),
    };
    Some(if has_content { IdUse::Label } else { IdUse::Reference })
}

fn is_free_form(field: &str, value: Json<'_>, place: Surroundings) -> bool {
    CALL_IDS.contains(&field)
        || FREE_FORM.contains(&last_word(field))
        || field.contains("metadata")
        // Claude Code describes its own conversation here, with ids that it makes up.
        || field == "classifier_context"
        || (place != Surroundings::Settings && FREE_FORM_IN_HISTORY.contains(&field))
        // A list of these cites files. One alone is what an MCP server says of its tool.
        || (field == "annotations" && value.is_object())
}

fn holds_ids(field: &str) -> bool {
    matches!(last_word(field), "id" | "ids") || LINKS.contains(&field)
}

/// A word for its kind and then something random, as `cntr_682e30f1c6f88191`.
fn has_form_of_id(text: &str) -> bool {
    let is_random = |tail: &str| {
        (16..=64).contains(&tail.len())
            && tail.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && tail.bytes().any(|byte| byte.is_ascii_digit())
    };
    let is_kind =
        |kind: &str| is_plain(kind) && kind.starts_with(char::is_lowercase) && kind.len() <= 24;
    (KNOWN_PREFIXES.iter().any(|prefix| text.starts_with(prefix)) && is_plain(text))
        || text.rsplit_once(['_', '-']).is_some_and(|(kind, tail)| is_kind(kind) && is_random(tail))
}

/// Google's: a collection and an id, once or more, as `files/f1` or `projects/p/locations/l/ragCorpora/7`.
fn is_resource_name(text: &str) -> bool {
    let collection = text.split('/').next().unwrap_or_default();
    let is_plural = collection.ends_with('s') || collection == "corpora";
    is_plural && collection != "models" && text.contains('/') && text.split('/').all(is_plain)
}

/// A URL that the upstream would read with the account's rights, and not as anyone could.
fn is_stored_file(field: &str, text: &str) -> bool {
    let begins =
        |scheme: &str| text.get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme));
    if !matches!(last_word(field), "uri" | "uris" | "url") || begins("data:") {
        return false;
    }
    if begins("http://") || begins("https://") {
        let url =
            percent_encoding::percent_decode_str(text).decode_utf8_lossy().to_ascii_lowercase();
        return url.contains("/v1beta/files/")
            || (url.contains(GOOGLES_HOST) && url.contains("/files/"));
    }
    begins("gs://") || begins("s3://") || field == "file_uri"
}

fn is_plain(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

fn last_word(field: &str) -> &str {
    field.rsplit('_').next().unwrap_or_default()
}

/// Gemini takes `fileUri` and `file_uri` alike, and servers written in Go ignore case.
fn snake_case(key: &str) -> Cow<'_, str> {
    if !key.bytes().any(|byte| byte.is_ascii_uppercase()) {
        return key.into();
    }
    let mut snake = String::new();
    let mut follows_lowercase = false;
    for letter in key.chars() {
        if follows_lowercase && letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
        follows_lowercase = letter.is_ascii_lowercase();
    }
    snake.into()
}
