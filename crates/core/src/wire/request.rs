//! A request, read the same way whatever its API. It points into the client's bytes and copies nothing.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use super::{Api, Block, Document, Edits, Entry, Json, Kind, Object, Role, our_name};

/// OpenAI refuses a 129th tool.
const MAX_TOOLS: usize = 128;

/// What is wrong with the shape of a request.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadRequest(pub(super) &'static str);

pub struct Request<'d> {
    pub api: Api,
    pub root: Json<'d>,
    /// The conversation: `messages`, `input` or `contents`.
    pub history: Json<'d>,
    pub entries: Vec<Entry<'d>>,
    pub tools: Vec<Tool<'d>>,
    /// The array that our tool joins, if the request has one.
    pub tool_list: Json<'d>,
    /// Those that take its place from some point of the history on. Our tool joins these too.
    pub later_tool_lists: Vec<Json<'d>>,
    /// A setting with which upstreams refuse tools, or with which a hidden round makes no sense.
    pub excludes_tools: bool,
    pub choices: usize,
    pub streams: bool,
    /// The most tokens that the reply may have.
    pub reply_limit: Option<u64>,
    /// The tokens that the model is to think with. No round's limit may be less.
    pub thinking_budget: u64,
    /// The size of the model's context, if the request sets it.
    pub window: Option<u64>,
    /// The upstream may drop the oldest messages of a context that is too long, and say nothing.
    pub may_be_cut_silently: bool,
    /// The model is trained to distrust orders inside a tool's result, so a recitation goes after the results.
    pub distrusts_results: bool,
    /// Set where the path names the model.
    pub model_in_path: Option<String>,
    /// It asks for a stream that ends in its usage.
    pub wants_usage: bool,
    /// The upstream keeps the reply, so that a later request can name it.
    pub is_stored: bool,
    /// It may declare no tools, and has those of the request that its link leads back to.
    pub inherits_tools: bool,
    pub link: Option<Link<'d>>,
    /// It asks for the rest of a reply, and so has to go upstream with the very context that the reply began in.
    pub resume_token: Option<Json<'d>>,
}

/// History that the upstream holds, so that the request has only what is new.
#[derive(Clone, Copy)]
pub enum Link<'d> {
    PreviousResponse(Json<'d>),
    Conversation(Json<'d>),
}

pub struct Tool<'d> {
    pub name: Json<'d>,
    pub description: Json<'d>,
    pub schema: Json<'d>,
}

impl<'d> Request<'d> {
    pub fn read(api: Api, document: &'d Document) -> Result<Self, BadRequest> {
        match document.root() {
            root if root.is_object() => api.dialect().read_request(root),
            _ => Err(BadRequest("the request body must be a JSON object")),
        }
    }

    /// A request with nothing read yet but where its history is.
    pub(super) fn new(api: Api, root: Json<'d>, history: Json<'d>) -> Self {
        Self {
            api,
            root,
            history,
            // With room for a system prompt that is not in the history.
            entries: Vec::with_capacity(history.items().count() + 1),
            tools: Vec::new(),
            tool_list: root.get("tools"),
            later_tool_lists: Vec::new(),
            excludes_tools: false,
            choices: 1,
            streams: false,
            reply_limit: None,
            thinking_budget: 0,
            window: None,
            may_be_cut_silently: false,
            distrusts_results: false,
            model_in_path: None,
            wants_usage: false,
            is_stored: false,
            inherits_tools: false,
            link: None,
            resume_token: None,
        }
    }

    /// The same, for an API whose history is `messages`.
    pub(super) fn of_messages(api: Api, root: Json<'d>) -> Result<Self, BadRequest> {
        let messages = root.get("messages");
        if !messages.is_array() || !messages.items().all(Json::is_object) {
            return Err(BadRequest("`messages` must be an array of message objects"));
        }
        Ok(Self::new(api, root, messages))
    }

    /// Whether the context ends in the start of a reply, for the model to go on with.
    pub fn is_prefill(&self) -> bool {
        self.tail().is_some_and(|at| self.entries[at].role == Role::Assistant)
    }

    /// What the client has added since the model's last reply, newest first.
    pub fn since_last_reply(&self) -> impl Iterator<Item = &Entry<'d>> {
        self.entries.iter().rev().take_while(|entry| entry.role != Role::Assistant)
    }

    pub fn has_users_message_since_reply(&self) -> bool {
        self.since_last_reply().any(|entry| entry.role == Role::User)
    }

    /// The results since the last reply, oldest first, each with its call if the request has that.
    ///
    /// A result whose id is no call's answers the call in its position.
    pub fn last_results(&self) -> Vec<(Option<&Block<'d>>, &Entry<'d>)> {
        self.results_after(self.replies().next_back().map(|(at, _)| at))
    }

    /// The same for the reply at `reply`, or for what comes before the first.
    pub fn results_after(&self, reply: Option<usize>) -> Vec<(Option<&Block<'d>>, &Entry<'d>)> {
        let calls: Vec<_> = reply.iter().flat_map(|at| self.entries[*at].calls()).collect();
        let with_ids = calls.iter().filter(|call| !call.call_id.is_blank());
        let by_id: HashMap<_, _> = with_ids.map(|call| (call.call_id.text(), *call)).collect();
        let results = self.entries[reply.map_or(0, |at| at + 1)..]
            .iter()
            .take_while(|entry| entry.role != Role::Assistant)
            .filter(|entry| entry.role == Role::Result);
        let call_of =
            |at, result: &Entry<'d>| by_id.get(&result.call_id.text()).or(calls.get(at)).copied();
        results.enumerate().map(|(at, result)| (call_of(at, result), result)).collect()
    }

    /// Takes parts or items of replies out of the history. `starts` says where they begin in the document.
    pub(super) fn remove(&self, starts: &HashSet<usize>, edits: &mut Edits) {
        let facts = self.api.facts();
        let is_kept = |node: Json<'_>| !starts.contains(&node.span().start);
        let is_emptied_piece = |message: Json<'_>| {
            let parts = message.get(facts.parts_key);
            facts.replies_come_back_in_pieces
                && parts.first().exists()
                && !parts.items().any(is_kept)
        };
        edits.retain(self.history, |element| is_kept(element) && !is_emptied_piece(element));
        for element in self.history.items() {
            edits.retain(element.get(facts.parts_key), is_kept);
        }
    }

    /// The id of the stored reply that it continues; empty if it names none.
    pub fn previous_id(&self) -> Cow<'d, str> {
        match self.link {
            Some(Link::PreviousResponse(id)) => id.text(),
            _ => Cow::Borrowed(""),
        }
    }

    /// The limits that a reply repeats.
    pub fn echoed_limits(&self) -> Object {
        let limits = ["max_output_tokens", "max_tool_calls"]
            .into_iter()
            .map(|key| (key, self.root.get(key)));
        limits
            .filter(|(_, limit)| limit.is_set())
            .fold(Object::default(), |all, (key, limit)| all.with(key, limit.raw()))
    }

    pub fn has_no_tools(&self) -> bool {
        self.tools.is_empty() && !self.inherits_tools
    }

    /// Whether it is an agent's, and not a program's way of getting one answer in a set form.
    pub fn works_with_tools(&self) -> bool {
        let choice = self.root.get("tool_choice");
        let is_forced = choice.get("name").or(choice.get("function")).is_set();
        !self.tools.is_empty() && (!is_forced || self.replies().next().is_some())
    }

    pub fn declares(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name.is(name))
    }

    pub fn has_room_for_tool(&self) -> bool {
        let well_formed = self.tool_list.is_array() || !self.tool_list.is_set();
        well_formed && !self.excludes_tools && self.tool_list.items().count() != MAX_TOOLS
    }

    /// The position of the entry that ends the context. Trailing system messages are skipped.
    pub fn tail(&self) -> Option<usize> {
        self.entries.iter().rposition(|entry| entry.role != Role::System)
    }

    /// The model's replies with their positions, oldest first.
    pub fn replies(&self) -> impl DoubleEndedIterator<Item = (usize, &Entry<'d>)> {
        self.entries.iter().enumerate().filter(|(_, entry)| entry.role == Role::Assistant)
    }

    pub fn has_reasoning(&self) -> bool {
        self.replies().flat_map(|(_, reply)| &reply.blocks).any(Block::is_reasoning)
    }

    /// The contents of `compaction` items: summaries that only the upstream can read.
    pub fn compactions(&self) -> impl Iterator<Item = Json<'d>> {
        let others = self.entries.iter().filter(|entry| entry.role == Role::Other);
        others
            .flat_map(|entry| entry.of_kind(Kind::Opaque))
            .map(|block| block.text)
            .filter(|text| !text.is_blank())
    }

    /// The positions of the tool results that follow the reply at `reply`.
    pub fn results_of(&self, reply: usize) -> impl Iterator<Item = usize> {
        (reply + 1..self.entries.len())
            .take_while(|at| self.entries[*at].role != Role::Assistant)
            .filter(|at| self.entries[*at].role == Role::Result)
    }

    /// The names of its tools that could be taken for ours, or for its start.
    pub fn lookalikes(&self) -> impl Iterator<Item = Cow<'d, str>> {
        self.tools.iter().map(|tool| tool.name.text()).filter(|name| our_name::may_come_of(name))
    }
}

impl<'d> Tool<'d> {
    pub(super) fn new(definition: Json<'d>, schema: Json<'d>) -> Self {
        let [name, description] = definition.pick(["name", "description"]);
        Self { name, description, schema }
    }
}

impl<'d> Link<'d> {
    pub fn id(self) -> Cow<'d, str> {
        let (Self::PreviousResponse(id) | Self::Conversation(id)) = self;
        id.text()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_removed_only_if_it_has_lost_its_parts() {
        let thought = r#"{"role":"model","parts":[{"text":"Hm","thought":true}]},"#;
        for parts in [r#""text""#, "7", "true", "null", "[]", r#"[{"text":"Hi"}]"#] {
            let body = |first: &str| {
                format!(r#"{{"contents":[{first}{{"role":"user","parts":{parts}}}]}}"#)
            };
            let document = Document::parse(body(thought)).unwrap();
            let request = Request::read(Api::Gemini, &document).unwrap();
            let start = request.entries[0].blocks[0].node.span().start;

            let mut edits = Edits::default();
            request.remove(&HashSet::from([start]), &mut edits);

            assert_eq!(edits.apply(document.bytes()), body(""));
        }
    }
}
