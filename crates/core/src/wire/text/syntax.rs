//! The forms in which models write a call as text.
//!
//! ```text
//! <tool_call>{"name": "todo_write", "arguments": {…}}</tool_call>
//! <tool_call><function=todo_write><parameter=todos>[…]</parameter></function></tool_call>
//! <tool_call>todo_write <arg_key>todos</arg_key><arg_value>[…]</arg_value></tool_call>
//! <function_calls><invoke name="todo_write"><parameter name="todos">[…]</parameter></invoke></function_calls>
//! <|tool_call>call:todo_write{todos:[…]}<tool_call|>
//! ```
//!
//! `<function=…>` and `<invoke …>` also stand alone, and `call:` does at the start of a line. So does the JSON of the
//! first, or a list of such, at the start of a text, where it may be in a fence.

use std::ops::Range;

use serde_json::{Map, Value};

use super::braces::{self, Fault};
use crate::wire::{Kind, Setup};

type Tags = (&'static str, &'static str);

/// Where an opening has to be. The less it stands out from ordinary text, the fewer places it has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Anywhere,
    LineStart,
    TextStart,
}

/// What follows an opening.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Body {
    /// Calls in other forms, or the name and the arguments of one.
    Calls,
    /// A name that ends the opening tag, and its arguments.
    Element,
    /// A name, and its arguments in braces.
    Braces,
    /// The JSON of a call, or a list of them.
    Json,
}

const BRACE_CALL: &str = "call:";

/// Of two whose openings begin alike, the longer comes first.
const FORMS: [(Tags, Body, Place); 13] = [
    (("<tool_call>", "</tool_call>"), Body::Calls, Place::Anywhere),
    (("<minimax:tool_call>", "</minimax:tool_call>"), Body::Calls, Place::Anywhere),
    (("<function_calls>", "</function_calls>"), Body::Calls, Place::Anywhere),
    (("<|tool_call>", "<tool_call|>"), Body::Calls, Place::Anywhere),
    (("<start_function_call>", "<end_function_call>"), Body::Calls, Place::Anywhere),
    (("<function=", "</function>"), Body::Element, Place::Anywhere),
    (("<invoke name=", "</invoke>"), Body::Element, Place::Anywhere),
    ((BRACE_CALL, ""), Body::Braces, Place::LineStart),
    (("[TOOL_CALLS]", ""), Body::Json, Place::TextStart),
    (("```json", "```"), Body::Json, Place::TextStart),
    (("```tool_call", "```"), Body::Json, Place::TextStart),
    (("```", "```"), Body::Json, Place::TextStart),
    (("", ""), Body::Json, Place::TextStart),
];
const PARAMETERS: [Tags; 3] = [
    ("<parameter=", "</parameter>"),
    ("<parameter name=", "</parameter>"),
    ("<arg_key>", "</arg_value>"),
];

/// A tool's name is within this many bytes of where it could first be.
const MAX_HEAD_BYTES: usize = 256;

/// What a text that may begin with something of ours turns out to be.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reading {
    /// More has to come before it can be told.
    Undecided,
    Text,
    /// Calls of ours, by their arguments. They may lie within a wrapper, which is then read again without them.
    Ours {
        span: Range<usize>,
        calls: Vec<String>,
    },
    /// A wrapper, this long, that holds no call.
    Empty(usize),
    /// A copy of a recitation, this long.
    Echo(usize),
}

/// A call ends where its JSON or its last parameter does, so that a missing end tag takes no text with it.
pub(super) struct CallReader<'t> {
    pub text: &'t str,
    pub place: Place,
    /// No more of it will come.
    pub is_whole: bool,
    pub setup: &'t Setup,
}

/// Whether an element of this name may hold a call of ours after one of the client's.
pub(super) fn holds_several_calls(name: &str) -> bool {
    matches!(name, "function_calls" | "minimax:tool_call")
}

/// Whether a call may begin with this byte, in this place.
pub(super) fn may_open(byte: u8, place: Place) -> bool {
    let begins = |opening: &str| opening.as_bytes().first().is_none_or(|first| *first == byte);
    let mut forms = FORMS.iter().filter(|form| form.2 <= place);
    !byte.is_ascii_whitespace() && forms.any(|((opening, _), ..)| begins(opening))
}

impl CallReader<'_> {
    pub fn read(&self) -> Reading {
        for (tags @ (opening, _), body, _) in FORMS.into_iter().filter(|form| form.2 <= self.place)
        {
            if self.may_become(0, opening) {
                return Reading::Undecided;
            }
            if self.text.starts_with(opening) {
                return match body {
                    Body::Calls => self.wrapper(tags),
                    Body::Element => self.element(0).unwrap_or(Reading::Text),
                    Body::Braces => self.bare_name(0).unwrap_or(Reading::Text),
                    Body::Json => self.bare_json(tags),
                };
            }
        }
        Reading::Text
    }

    fn wrapper(&self, (opening, closing): Tags) -> Reading {
        let at = self.after_space(opening.len());
        let body = &self.text[at..];
        if body.starts_with(closing) {
            return Reading::Empty(at + closing.len());
        }
        if self.may_become(at, closing) {
            return Reading::Undecided;
        }
        let reading = match body.bytes().next() {
            None => Some(Reading::Empty(at)),
            Some(b'<') => self.element(at),
            Some(b'{' | b'[') => Some(self.json_calls(at)),
            Some(_) => self.bare_name(at),
        };
        match reading {
            Some(Reading::Ours { span, calls }) => {
                Reading::Ours { span: opening.len()..span.end, calls }
            }
            Some(reading) => reading,
            None => Reading::Empty(opening.len()),
        }
    }

    /// With no tag to say that it is a call, it has to begin with our name, and have arguments and nothing else.
    fn bare_json(&self, (opening, closing): Tags) -> Reading {
        const START: &str = r#"{"name":""#;
        let at = self.after_space(opening.len());
        let squashed: String = self.head(at).split_whitespace().collect();
        let head = squashed.strip_prefix('[').unwrap_or(&squashed);
        if !head.starts_with(START) && !START.starts_with(head) {
            return Reading::Text;
        }
        match head.get(1..).and_then(leading_name) {
            None if self.is_head_open(at) => return Reading::Undecided,
            Some(name) if self.is_ours(name) => {}
            _ => return Reading::Text,
        }
        let Some(end) = self.json_end(at) else { return Reading::Undecided };
        if !are_bare_calls(&self.text[at..end]) {
            return Reading::Text;
        }
        let Reading::Ours { calls, .. } = self.json_calls(at) else { return Reading::Text };
        let after = if closing.is_empty() { end } else { self.after_space(end) };
        match &self.text[after..] {
            rest if rest.starts_with(closing) => {
                Reading::Ours { span: 0..after + closing.len(), calls }
            }
            _ if self.may_become(after, closing) => Reading::Undecided,
            "" => Reading::Ours { span: 0..after, calls },
            _ => Reading::Text,
        }
    }

    /// A `<function=…>` or an `<invoke …>`, if one may begin at `at`.
    fn element(&self, at: usize) -> Option<Reading> {
        for ((opening, closing), ..) in FORMS.into_iter().filter(|form| form.1 == Body::Element) {
            if self.may_become(at, opening) {
                return Some(Reading::Undecided);
            }
            if self.text[at..].starts_with(opening) {
                let name_at = at + opening.len();
                return Some(match self.head(name_at).split_once('>') {
                    Some((name, _)) if self.is_ours(unquoted(name)) => {
                        self.arguments(at, name_at + name.len() + 1, Some(closing))
                    }
                    None if self.is_head_open(name_at) => Reading::Undecided,
                    _ => Reading::Text,
                });
            }
        }
        None
    }

    /// A name and then its arguments, if they may begin at `at`.
    fn bare_name(&self, at: usize) -> Option<Reading> {
        let head = self.head(at);
        let Some(end) = head.find(|c: char| c == '<' || c == '{' || c.is_whitespace()) else {
            return self.is_head_open(at).then_some(Reading::Undecided);
        };
        if !self.is_ours(&head[..end]) {
            return None;
        }
        Some(self.arguments(at, at + end, None))
    }

    /// The rest of a call of ours that begins at `start`: parameters or one JSON value from `body` on, then `closing`.
    fn arguments(&self, start: usize, body: usize, closing: Option<&str>) -> Reading {
        let mut parameters = Map::new();
        let mut json = None;
        let mut end = body;
        loop {
            let at = self.after_space(end);
            let rest = &self.text[at..];
            let mut tags = PARAMETERS.iter().map(|(opening, _)| *opening).chain(closing);
            if let Some(closing) = closing.filter(|closing| rest.starts_with(closing)) {
                end = at + closing.len();
                break;
            } else if let Some((opening, closing)) =
                PARAMETERS.iter().find(|(opening, _)| rest.starts_with(opening))
            {
                let Some((inside, after)) = self.until(at + opening.len(), closing) else {
                    return Reading::Undecided;
                };
                parameters.extend(parameter(inside));
                end = after;
            } else if end == body && rest.starts_with(['{', '[']) {
                let Some((value, after)) = self.value(start, at) else { return Reading::Undecided };
                json = Some(value);
                end = after;
            } else if tags.any(|tag| self.may_become(at, tag)) {
                return Reading::Undecided;
            } else if end == body {
                // Prose that names the tag.
                return Reading::Text;
            } else {
                break;
            }
        }
        Reading::Ours {
            span: start..end,
            calls: vec![json.unwrap_or_else(|| Value::Object(parameters).to_string())],
        }
    }

    /// The arguments at `at` of the call that begins at `start`, as JSON if they can be read, and where they end.
    fn value(&self, start: usize, at: usize) -> Option<(String, usize)> {
        if self.text[start..].starts_with(BRACE_CALL) {
            match braces::read(&self.text[at..]) {
                Ok((value, length)) => return Some((value.to_string(), at + length)),
                Err(Fault::Unfinished) if !self.is_whole => return None,
                Err(Fault::Unfinished) => {
                    return Some((self.text[at..].to_owned(), self.text.len()));
                }
                Err(Fault::Invalid) => {}
            }
        }
        let end = self.json_end(at)?;
        Some((self.text[at..end].to_owned(), end))
    }

    /// One `{"name": …, "arguments": …}`, or a list of them.
    fn json_calls(&self, at: usize) -> Reading {
        let members =
            self.head(at).trim_start_matches(|c: char| c == '[' || c == '{' || c.is_whitespace());
        let first_name = leading_name(members);
        let is_json = members.is_empty() || members.starts_with(QUOTES);
        if !is_json || first_name.is_some_and(|name| !self.is_ours(name)) {
            return Reading::Text;
        }
        let Some(end) = self.json_end(at) else { return Reading::Undecided };
        let json = &self.text[at..end];
        let calls = match crate::json_tree::parse(json) {
            Ok(Value::Array(calls)) => calls,
            Ok(call) => vec![call],
            // The model is told what is wrong with the rest.
            Err(_) if first_name.is_some() => {
                let rest = json.split_once("arguments").unwrap_or_default().1;
                return Reading::Ours { span: at..end, calls: vec![rest.to_owned()] };
            }
            Err(_) => return Reading::Text,
        };
        let is_ours = |call: &Value| call["name"].as_str().is_some_and(|name| self.is_ours(name));
        if calls.is_empty() || !calls.iter().all(is_ours) {
            return Reading::Text;
        }
        let arguments =
            |call: &Value| call.get("arguments").unwrap_or(&call["parameters"]).to_string();
        Reading::Ours { span: at..end, calls: calls.iter().map(arguments).collect() }
    }

    /// Where the brackets that open at `at` close. A tag outside a string ends them too.
    fn json_end(&self, at: usize) -> Option<usize> {
        let mut depth = 0usize;
        let mut quote = None;
        let mut bytes = (at..).zip(self.text[at..].bytes());
        while let Some((at, byte)) = bytes.next() {
            match (quote, byte) {
                (Some(_), b'\\') => _ = bytes.next(),
                (Some(open), _) if byte == open => quote = None,
                (Some(_), _) => {}
                (None, b'"' | b'\'') => quote = Some(byte),
                (None, b'<') => return Some(at),
                (None, b'{' | b'[') => depth += 1,
                (None, b'}' | b']') if depth == 1 => return Some(at + 1),
                (None, b'}' | b']') => depth -= 1,
                (None, _) => {}
            }
        }
        self.is_whole.then_some(self.text.len())
    }

    /// The text from `at` to `closing`, and where that tag ends.
    fn until(&self, at: usize, closing: &str) -> Option<(&str, usize)> {
        match self.text[at..].split_once(closing) {
            Some((inside, after)) => Some((inside, self.text.len() - after.len())),
            None => self.is_whole.then(|| (&self.text[at..], self.text.len())),
        }
    }

    /// Whether the text from `at` on is the start of `tag`, and more may come.
    fn may_become(&self, at: usize, tag: &str) -> bool {
        !self.is_whole && tag.starts_with(&self.text[at..])
    }

    fn head(&self, at: usize) -> &str {
        &self.text[at..self.text.floor_char_boundary(at + MAX_HEAD_BYTES)]
    }

    fn is_head_open(&self, at: usize) -> bool {
        !self.is_whole && self.text.len() < at + MAX_HEAD_BYTES
    }

    fn after_space(&self, at: usize) -> usize {
        self.text.len() - self.text[at..].trim_start().len()
    }

    fn is_ours(&self, name: &str) -> bool {
        self.setup.kind_of_call(name) == Kind::OurCall
    }
}

fn are_bare_calls(json: &str) -> bool {
    let is_call = |call: &Value| {
        call.as_object().is_some_and(|call| {
            let has_arguments = call.contains_key("arguments") || call.contains_key("parameters");
            has_arguments && call.len() == 2 + usize::from(call.contains_key("id"))
        })
    };
    match crate::json_tree::parse(json).unwrap_or_default() {
        Value::Array(calls) => calls.iter().all(is_call),
        call => is_call(&call),
    }
}

/// Some models write a Python dictionary.
const QUOTES: [char; 2] = ['"', '\''];

/// The value of `name`, if that is the first of these members.
fn leading_name(members: &str) -> Option<&str> {
    let rest = members.strip_prefix(QUOTES)?.strip_prefix("name")?.strip_prefix(QUOTES)?;
    let rest = rest.trim_start().strip_prefix(':')?.trim_start().strip_prefix(QUOTES)?;
    Some(rest.split_once(QUOTES)?.0)
}

/// The name and the text of a parameter, from what lies between its tags.
fn parameter(inside: &str) -> Option<(String, Value)> {
    let (key, value) = inside.split_once("</arg_key>").or_else(|| inside.split_once('>'))?;
    let value = value.trim_start().trim_start_matches("<arg_value>").trim();
    Some((unquoted(key).to_owned(), value.into()))
}

/// The value of a tag's first attribute, without its quotes or any later attribute.
fn unquoted(value: &str) -> &str {
    value.trim().trim_start_matches(QUOTES).split(QUOTES).next().unwrap_or_default()
}
