//! The forms in which models write a call as text.
//!
//! ```text
//! <tool_call>{"name": "todo_write", "arguments": {…}}</tool_call>
//! <tool_call><function=todo_write><parameter=todos>[…]</parameter></function></tool_call>
//! <tool_call>todo_write <arg_key>todos</arg_key><arg_value>[…]</arg_value></tool_call>
//! <function_calls><invoke name="todo_write"><parameter name="todos">[…]</parameter></invoke></function_calls>
//! ```
//!
//! `<function=…>` and `<invoke …>` also stand alone.

use std::ops::Range;

use serde_json::{Map, Value};

use crate::wire::{Kind, Setup};

type Tags = (&'static str, &'static str);

/// These hold calls, or the name and arguments of one.
const WRAPPERS: [Tags; 3] = [
    ("<tool_call>", "</tool_call>"),
    ("<minimax:tool_call>", "</minimax:tool_call>"),
    ("<function_calls>", "</function_calls>"),
];
/// These are one call, whose name ends the opening tag.
const CALLS: [Tags; 2] = [("<function=", "</function>"), ("<invoke name=", "</invoke>")];
const PARAMETERS: [Tags; 3] =
    [("<parameter=", "</parameter>"), ("<parameter name=", "</parameter>"), ("<arg_key>", "</arg_value>")];

/// Markup that has not named a tool within this many bytes is text.
const MAX_HEAD_BYTES: usize = 256;

/// What a text that begins with `<` turns out to be.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reading {
    /// It is too short to tell.
    Undecided,
    /// Nothing more can be told until this tag comes.
    Until(&'static str),
    Text,
    /// A call of ours, which may lie within a wrapper that is still open.
    OurCall {
        span: Range<usize>,
        arguments: String,
    },
    /// A wrapper, this long, with nothing in it.
    Empty(usize),
}

pub(super) struct Reader<'t> {
    pub text: &'t str,
    /// No more of it will come. Servers take a closing tag for a stop word, and leave it out.
    pub is_whole: bool,
    pub setup: &'t Setup,
}

impl Reader<'_> {
    pub fn read(&self) -> Reading {
        let reading = match WRAPPERS.iter().find(|(opening, _)| self.text.starts_with(opening)) {
            Some(tags) => self.wrapper(*tags),
            None if WRAPPERS.iter().any(|(opening, _)| opening.starts_with(self.text)) => Reading::Undecided,
            None => self.call(0),
        };
        match reading {
            Reading::Undecided if self.is_whole || self.text.len() > MAX_HEAD_BYTES => Reading::Text,
            reading => reading,
        }
    }

    fn wrapper(&self, (opening, closing): Tags) -> Reading {
        let body = self.text[opening.len()..].trim_start();
        let at = self.text.len() - body.len();
        if body.starts_with(closing) {
            return Reading::Empty(at + closing.len());
        }
        if closing.starts_with(body) {
            return if self.is_whole { Reading::Empty(self.text.len()) } else { Reading::Undecided };
        }
        if body.starts_with('<') {
            return self.call(at);
        }
        if body.starts_with('{') {
            return self.json_call(at, closing);
        }
        match body.find(|c: char| c == '<' || c == '{' || c.is_whitespace()) {
            Some(end) => self.named(&body[..end], 0, at + end, closing),
            None => Reading::Undecided,
        }
    }

    /// A `<function=…>` or an `<invoke …>` that begins at `at`.
    fn call(&self, at: usize) -> Reading {
        let text = &self.text[at..];
        for (opening, closing) in CALLS {
            if opening.starts_with(text) {
                return Reading::Undecided;
            }
            if let Some(rest) = text.strip_prefix(opening) {
                let Some((name, body)) = rest.split_once('>') else { return Reading::Undecided };
                return self.named(name, at, self.text.len() - body.len(), closing);
            }
        }
        Reading::Text
    }

    /// A call of `name` that begins at `start`, and whose arguments begin at `body`.
    fn named(&self, name: &str, start: usize, body: usize, closing: &'static str) -> Reading {
        if !self.is_ours(unquoted(name)) {
            return Reading::Text;
        }
        let Some((inside, end)) = self.until(body, closing) else { return Reading::Until(closing) };
        Reading::OurCall { span: start..end, arguments: arguments_in(inside) }
    }

    fn json_call(&self, at: usize, closing: &'static str) -> Reading {
        let first_name = self.text[at..].split(closing).next().and_then(leading_name);
        if first_name.is_some_and(|name| !self.is_ours(name)) {
            return Reading::Text;
        }
        let Some((inside, end)) = self.until(at, closing) else {
            let may_name_soon = first_name.is_none() && self.text.len() < MAX_HEAD_BYTES;
            return if may_name_soon { Reading::Undecided } else { Reading::Until(closing) };
        };
        let arguments = match serde_json::from_str::<Value>(inside) {
            Ok(call) if self.is_ours(call["name"].as_str().unwrap_or_default()) => {
                call.get("arguments").unwrap_or(&call["parameters"]).to_string()
            }
            // The model is told what is wrong with the rest.
            Err(_) if first_name.is_some() => {
                inside.split_once("\"arguments\"").unwrap_or_default().1.to_owned()
            }
            _ => return Reading::Text,
        };
        Reading::OurCall { span: 0..end, arguments }
    }

    /// The text from `at` to `closing`, and where that tag ends.
    fn until(&self, at: usize, closing: &str) -> Option<(&str, usize)> {
        match self.text[at..].split_once(closing) {
            Some((inside, after)) => Some((inside, self.text.len() - after.len())),
            None => self.is_whole.then(|| (&self.text[at..], self.text.len())),
        }
    }

    fn is_ours(&self, name: &str) -> bool {
        self.setup.kind_of_call(name) == Kind::OurCall
    }
}

/// The value of `name`, if that is the first member of this unfinished object.
fn leading_name(object: &str) -> Option<&str> {
    let rest = object.strip_prefix('{')?.trim_start().strip_prefix("\"name\"")?;
    let rest = rest.trim_start().strip_prefix(':')?.trim_start().strip_prefix('"')?;
    Some(rest.split_once('"')?.0)
}

/// The parameters in `body` as a JSON object of strings. A body that has none is the arguments itself.
fn arguments_in(body: &str) -> String {
    let mut arguments = Map::new();
    for (opening, closing) in PARAMETERS {
        for parameter in body.split(opening).skip(1) {
            let inside = parameter.split_once(closing).map_or(parameter, |(inside, _)| inside);
            let pair = inside.split_once("</arg_key>").or_else(|| inside.split_once('>'));
            if let Some((key, value)) = pair {
                let value = value.trim_start().trim_start_matches("<arg_value>").trim();
                arguments.insert(unquoted(key).to_owned(), value.into());
            }
        }
    }
    if arguments.is_empty() { body.trim().to_owned() } else { Value::Object(arguments).to_string() }
}

/// The value of a tag's first attribute, without its quotes or any later attribute.
fn unquoted(value: &str) -> &str {
    value.trim().trim_start_matches(['"', '\'']).split(['"', '\'']).next().unwrap_or_default()
}
