//! What is known about particular clients. The facts are data, in `config/clients.toml`.

use std::sync::Arc;

use http::HeaderMap;
use serde::{Deserialize, Serialize};

use super::{NativeTool, lines::from_both_ends, phrase::Phrase, todo_shape};
use crate::wire::{Document, Entry, Request, Role};

/// A prompt's instructions are taken to be within so many lines of its ends, and so many bytes of a line's start.
const INSTRUCTION_LINES: usize = 6;
const INSTRUCTION_BYTES: usize = 512;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profiles {
    /// False leaves out what is built in about particular clients.
    #[serde(skip_serializing_if = "Option::is_none")]
    built_in: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    session: Vec<SessionHeaders>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    side: Vec<SideRule>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    purpose: Vec<PurposeRule>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool: Vec<Arc<NativeTool>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SessionHeaders {
    header: String,
    agent_header: Option<String>,
    parent_header: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SideRule {
    markers: Vec<Phrase>,
    last_item: Option<String>,
    header: Option<String>,
    field: Option<String>,
    except: Vec<String>,
    summary: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PurposeRule {
    words: Vec<String>,
    summary: bool,
}

/// A client's housekeeping call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Side {
    /// Its reply may come back in place of the history.
    pub summarises: bool,
}

/// The session that a request asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Naming {
    pub name: String,
    /// A sub-agent within that session.
    pub agent: Option<String>,
    /// The name of the session that `name` is a sub-agent of.
    pub parent: Option<String>,
    /// It is a name of ours and picks no sub-agent, so the conversations under it work one plan.
    pub is_shared: bool,
}

impl Profiles {
    /// These profiles, and after them the built-in ones. The words for purposes are no client's, and always count.
    pub fn before(mut self, built_in: Self) -> Self {
        self.purpose.extend(built_in.purpose);
        if self.built_in != Some(false) {
            self.session.extend(built_in.session);
            self.side.extend(built_in.side);
            self.tool.extend(built_in.tool);
        }
        self
    }

    /// Our name comes first, else the client's header. The client's agent and parent headers pick a child.
    pub fn naming(&self, ours: Option<String>, headers: &HeaderMap) -> Option<Naming> {
        let value = |name: Option<&String>| {
            Some(crate::text::spelt_out(headers.get(name?.as_str())?.as_bytes()).trim().to_owned())
                .filter(|text| !text.is_empty())
        };
        let theirs = self.session.iter().find_map(|rule| {
            let name = value(Some(&rule.header))?;
            let parent = value(rule.parent_header.as_ref()).filter(|parent| *parent != name);
            Some(Naming {
                name,
                agent: value(rule.agent_header.as_ref()),
                parent,
                is_shared: false,
            })
        });
        let Some(name) = ours else { return theirs };
        let agent = theirs.and_then(|theirs| theirs.agent.or(theirs.parent.map(|_| theirs.name)));
        Some(Naming { name, is_shared: agent.is_none(), agent, parent: None })
    }

    /// Markers count in the system prompt and in a closing user message, never in a tool result.
    pub fn side(&self, request: &Request<'_>, headers: &HeaderMap) -> Option<Side> {
        let tail = request.tail().map(|at| &request.entries[at]);
        let system = request.entries.iter().filter(|entry| entry.role == Role::System);
        let texts: Vec<_> = system
            .chain(tail.filter(|entry| entry.role == Role::User))
            .map(|entry| entry.text())
            .collect();
        let is_present = |marker: &Phrase| texts.iter().any(|text| marker.is_in(text));
        let rule = self.side.iter().find(|rule| {
            rule.markers.iter().any(is_present)
                || rule
                    .last_item
                    .as_ref()
                    .is_some_and(|kind| tail.is_some_and(|entry| entry.node.get("type").is(kind)))
                || rule
                    .header_value(headers)
                    .is_some_and(|value| !value.is_empty() && !rule.except.contains(&value))
        })?;
        Some(Side { summarises: rule.summary })
    }

    /// Whether a request without tools asks for a summary. The first instruction that names any purpose decides.
    pub fn asks_for_summary(&self, request: &Request<'_>) -> bool {
        if !request.has_no_tools() {
            return false;
        }
        let system = request.entries.iter().find(|entry| entry.role == Role::System);
        let tail =
            request.tail().map(|at| &request.entries[at]).filter(|entry| entry.role == Role::User);
        // A request that replays the conversation may still have the agent's own system prompt.
        let prompts =
            if request.replies().next().is_some() { [tail, system] } else { [system, tail] };
        let purpose = prompts.into_iter().flatten().find_map(|entry| self.purpose_of(entry));
        purpose.is_some_and(|rule| rule.summary)
    }

    /// A system prompt is one instruction. A user's message may hold a transcript, so each line is one of its own.
    fn purpose_of(&self, prompt: &Entry<'_>) -> Option<&PurposeRule> {
        let text = prompt.text();
        let lines = from_both_ends(text.lines().filter(|line| !line.trim().is_empty()));
        let start_of =
            |line: &str| line[..line.floor_char_boundary(INSTRUCTION_BYTES)].to_lowercase();
        let mut instructions: Vec<_> = lines.take(INSTRUCTION_LINES).map(start_of).collect();
        if prompt.role == Role::System {
            instructions = vec![instructions.join("\n")];
        }
        instructions.iter().find_map(|instruction| {
            self.purpose
                .iter()
                .find(|rule| rule.words.iter().any(|word| instruction.contains(word.as_str())))
        })
    }

    /// The client's own todo tools, among those that `request` declares and those that it has `inherited`.
    pub fn native_tools(
        &self,
        request: &Request<'_>,
        inherited: &[String],
    ) -> Vec<Arc<NativeTool>> {
        let is_present = |native: &&Arc<NativeTool>| {
            request.tools.iter().any(|tool| native.describes(tool))
                || inherited.iter().any(|name| name == native.name())
        };
        let profiled: Vec<_> = self.tool.iter().filter(is_present).cloned().collect();
        if !profiled.is_empty() {
            return profiled;
        }
        todo_shape::recognise(&request.tools).into_iter().map(Arc::new).collect()
    }
}

impl SideRule {
    fn header_value(&self, headers: &HeaderMap) -> Option<String> {
        let value = headers.get(self.header.as_ref()?.as_str())?.as_bytes();
        Some(match &self.field {
            Some(field) => {
                Document::parse(value.to_vec()).ok()?.root().get(field).text().into_owned()
            }
            None => String::from_utf8_lossy(value).into_owned(),
        })
    }
}
