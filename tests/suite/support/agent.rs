//! A client that holds a conversation through the proxy, in any API, streamed or not.

use serde_json::Map;

use super::{
    Answer, Api, Call, Dialect, Reply, Rig, Seen, TOOL, Value, assert_extends, elements, http,
    json, open_items, string,
};

/// Every field may be changed between turns. A clone is a fork of the conversation.
#[derive(Clone)]
pub struct Agent {
    pub rig: Rig,
    pub api: Api,
    pub streams: bool,
    pub model: String,
    /// Not sent if empty.
    pub key: String,
    /// In place of the rig's proxy, as for the agent of a `run`.
    pub base_url: Option<String>,
    /// What comes before `/v1`, such as `/s/NAME`.
    pub prefix: String,
    pub headers: Vec<(String, String)>,
    pub system: String,
    pub tools: Vec<Value>,
    /// More fields of the request, which replace the usual ones.
    pub fields: Map<String, Value>,
    /// The last change to each request before it is sent.
    pub habit: fn(&mut Value),
    pub memory: Memory,
    /// The model has a reason to write our tags.
    pub may_quote: bool,
    pub history: Vec<Value>,
    /// The calls of the last reply that have no result yet.
    pub waiting: Vec<Call>,
    /// From the last reply's header.
    pub session: String,
    /// The upstream's requests during this agent's turns. Mixed up if agents share an upstream concurrently.
    pub rounds: Vec<Seen>,
    seen_before: usize,
}

/// Where a client keeps the conversation. Chat can only replay, and only Messages has threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// `store: false`, with encrypted reasoning.
    Replay,
    /// Replays stored text and reasoning as `item_reference`.
    References,
    PreviousResponse,
    Conversation,
    Thread,
}

impl Agent {
    pub(super) fn new(rig: Rig, api: Api, streams: bool) -> Self {
        Self {
            rig,
            api,
            streams,
            model: "scripted".into(),
            key: format!("test-key-{:032x}", rand::random::<u128>()),
            base_url: None,
            prefix: String::new(),
            headers: Vec::new(),
            system: "You are a careful engineer.".into(),
            tools: vec![api.tool("shell")],
            fields: Map::new(),
            habit: |_| {},
            memory: Memory::Replay,
            may_quote: false,
            history: Vec::new(),
            waiting: Vec::new(),
            session: String::new(),
            rounds: Vec::new(),
            seen_before: 0,
        }
    }

    /// A new conversation with the same key, session name and headers.
    pub fn afresh(&self, api: Api) -> Self {
        let mut agent = Self::new(self.rig.clone(), api, self.streams);
        (agent.key, agent.prefix, agent.headers) =
            (self.key.clone(), self.prefix.clone(), self.headers.clone());
        agent
    }

    pub fn named(mut self, name: &str) -> Self {
        self.prefix = format!("/s/{name}");
        self
    }

    /// An agent that acts on the model's text. Only a name gets it our tool.
    pub fn without_tools(mut self) -> Self {
        self.tools.clear();
        self.named(&format!("job-{:x}", rand::random::<u64>()))
    }

    pub fn remembering(mut self, memory: Memory) -> Self {
        self.memory = memory;
        self
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn set(&mut self, field: &str, value: impl Into<Value>) {
        self.fields.insert(field.to_owned(), value.into());
    }

    /// The user speaks, and the model gives `rounds`.
    pub async fn say(&mut self, text: &str, rounds: impl IntoIterator<Item = Reply>) -> Answer {
        self.push_user(text);
        self.turn(rounds).await
    }

    /// The agent sends its tools' results, and the model gives `rounds`.
    pub async fn go_on(&mut self, rounds: impl IntoIterator<Item = Reply>) -> Answer {
        assert!(!self.waiting.is_empty(), "there is no call to answer");
        self.push_results("ok");
        self.turn(rounds).await
    }

    /// Adds a user message, after results for any calls that wait.
    pub fn push_user(&mut self, text: &str) {
        self.push_results("ok");
        self.history.push(self.api.user(text));
    }

    pub fn push_results(&mut self, text: &str) {
        let waiting = std::mem::take(&mut self.waiting);
        let results: Vec<_> = waiting.iter().map(|call| (call.id.as_str(), text)).collect();
        self.history.extend(self.api.results(&results));
    }

    /// Sends the history as it stands. The turn must succeed.
    pub async fn turn(&mut self, rounds: impl IntoIterator<Item = Reply>) -> Answer {
        let answer = self.attempt(rounds).await;
        assert_eq!(answer.error, None, "the turn failed with status {}", answer.http.status);
        answer
    }

    /// Like [`Self::turn`], but the turn may end in an error.
    pub async fn attempt(&mut self, rounds: impl IntoIterator<Item = Reply>) -> Answer {
        let live = self.begin(rounds).await.open().await;
        self.finish(live).await
    }

    /// Queues the model's replies, and gives the request for the test to send.
    pub async fn begin(&mut self, rounds: impl IntoIterator<Item = Reply>) -> http::Request {
        if self.memory == Memory::Conversation && !self.fields.contains_key("conversation") {
            let created = self.http("POST", "/v1/conversations").json("{}").send().await.ok();
            self.set("conversation", created["id"].clone());
        }
        rounds.into_iter().for_each(|reply| self.rig.upstream.push(reply));
        self.seen_before = self.rig.upstream.seen_count();
        self.http("POST", &self.path()).json(self.request())
    }

    /// Reads the rest of a reply and keeps it. It must be well formed, leak nothing and use up the script.
    pub async fn finish(&mut self, live: http::Live) -> Answer {
        let answer = Answer::read(self.api, live.finish().await);
        self.note_rounds();
        let (unused, text) = (self.rig.upstream.discard_queued(), answer.http.text());
        assert!(answer.flaws.is_empty(), "{:?} in\n{text}", answer.flaws);
        assert_eq!(unused, 0, "scripted replies were left over after\n{text}");
        if answer.error.is_none() {
            assert_eq!(answer.events.is_empty(), !self.streams, "the wrong kind of reply:\n{text}");
            let is_own =
                self.tools.iter().any(|tool| tool.get("function").unwrap_or(tool)["name"] == TOOL);
            assert!(is_own || !text.contains(TOOL), "our tool leaked:\n{text}");
            assert!(
                self.may_quote || !text.contains("plan-status"),
                "a recitation leaked:\n{text}"
            );
            self.keep(&answer);
        }
        answer
    }

    /// Adds to `rounds` what the upstream has got since [`Self::begin`].
    pub fn note_rounds(&mut self) {
        let seen = self.rig.upstream.seen_since(self.seen_before);
        self.seen_before += seen.len();
        self.rounds.extend(seen.into_iter().filter(Seen::is_model_request));
    }

    /// Adds a reply to the history, unless it is empty.
    pub fn keep(&mut self, answer: &Answer) {
        answer.http.header("x-plantail-session").unwrap_or_default().clone_into(&mut self.session);
        self.waiting.clone_from(&answer.calls);
        let reference = |item: Value| match item["type"] == "function_call" {
            true => item,
            false => json!({"type": "item_reference", "id": item["id"]}),
        };
        let replay = self.api.replay(&answer.reply);
        match self.memory {
            Memory::PreviousResponse => {
                self.set("previous_response_id", answer.reply["id"].clone());
                self.history.clear();
            }
            Memory::Thread => {
                self.set(
                    "thread",
                    json!({"type": "continue", "previous_message_id": answer.reply["id"]}),
                );
                self.history.clear();
            }
            Memory::Conversation => self.history.clear(),
            _ if answer.text.is_empty() && answer.calls.is_empty() => {}
            Memory::References => self.history.extend(replay.into_iter().map(reference)),
            Memory::Replay => self.history.extend(replay),
        }
    }

    pub fn path(&self) -> String {
        self.api.path_for(&self.model, self.streams)
    }

    /// The body of the next turn.
    pub fn request(&self) -> Value {
        let mut request = self.api.request(&self.system, &self.history);
        match self.api {
            _ if self.tools.is_empty() => {}
            Api::Gemini => request["tools"] = json!([{"functionDeclarations": self.tools}]),
            _ => request["tools"] = self.tools.clone().into(),
        }
        if self.api != Api::Gemini {
            (request["model"], request["stream"]) =
                (self.model.as_str().into(), self.streams.into());
        }
        if self.api == Api::Chat && self.streams {
            request["stream_options"] = json!({"include_usage": true});
        }
        if self.api == Api::Responses && self.memory == Memory::Replay {
            request["store"] = false.into();
            request["include"] = json!(["reasoning.encrypted_content"]);
        }
        if self.memory == Memory::Thread {
            request["thread"] = json!({"type": "create"});
        }
        request.as_object_mut().unwrap().extend(self.fields.clone());
        if request["thread"]["type"] == "continue" {
            request.as_object_mut().unwrap().retain(|key, _| key != "system" && key != "tools");
        }
        (self.habit)(&mut request);
        request
    }

    /// `reply` as the upstream would send it to this agent, with `edit` made to each event or to the body.
    pub fn edited(&self, reply: Reply, mut edit: impl FnMut(&mut Value)) -> Reply {
        let rendered =
            String::from_utf8(super::AndPlan::rendered_for(reply, self).concat()).unwrap();
        if !self.streams {
            let mut body = serde_json::from_str(&rendered).unwrap();
            edit(&mut body);
            return Reply::status(200, body);
        }
        let mut events = super::events(&rendered);
        events.iter_mut().for_each(|event| edit(&mut event.data));
        super::stream_on(self.api, events.iter().map(|event| &event.data))
    }

    /// A request under this agent's prefix, with its key and headers.
    pub fn http(&self, method: &str, path: &str) -> http::Request {
        let base = self.base_url.clone().unwrap_or_else(|| self.rig.proxy.url(""));
        let request = http::request(method, &format!("{base}{}{path}", self.prefix));
        let request = match self.api {
            _ if self.key.is_empty() => request,
            Api::Messages => {
                request.header("x-api-key", &self.key).header("anthropic-version", "2023-06-01")
            }
            Api::Gemini => request.header("x-goog-api-key", &self.key),
            _ => request.bearer(&self.key),
        };
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    /// The session as the plan API gives it.
    pub async fn stored(&self) -> Value {
        self.rig.proxy.admin("GET", &format!("/sessions/{}", self.session)).send().await.ok()
    }

    /// The stored plan, in the notation of [`super::todos`]; other statuses are spelled out.
    pub async fn stored_plan(&self) -> Vec<String> {
        let line = |item: &Value| match (string(&item["status"]), string(&item["content"])) {
            ("pending", content) => content.to_owned(),
            ("in_progress", content) => format!("▶ {content}"),
            ("completed", content) => format!("☑ {content}"),
            (status, content) => format!("{status} {content}"),
        };
        elements(&self.stored().await["todos"]).iter().map(line).collect()
    }

    /// A person replaces the plan with this todo.md.
    pub async fn edit_plan(&self, markdown: &str) {
        let put = self.rig.proxy.admin("PUT", &format!("/sessions/{}/todo.md", self.session));
        assert_eq!(put.body(markdown.to_owned()).send().await.status, 200);
    }

    /// Keeps the first message and the last call, and answers that.
    pub fn cut_history(&mut self) {
        let id = &self.waiting[0].id;
        let call = self.history.iter().rposition(|entry| entry.to_string().contains(id)).unwrap();
        self.history.drain(1..call);
        self.push_results("ok");
    }

    /// The last recitation, and the last result of our tool, in the upstream's last context.
    pub fn last_recitation(&self) -> String {
        super::recitations(self.last_round()).pop().unwrap_or_default()
    }

    pub fn last_result(&self) -> String {
        super::our_results(self.last_round()).pop().unwrap_or_default()
    }

    /// Begins a streamed turn, whose first round the upstream holds until the gate is released.
    pub async fn stall(&mut self, first: Reply) -> (http::Live, super::Gate) {
        self.push_results("ok");
        let gate = super::Gate::default();
        (self.begin([first.held_after(1, &gate)]).await.open().await, gate)
    }

    pub fn last_round(&self) -> &Seen {
        self.rounds.last().expect("nothing has reached the upstream")
    }

    /// The upstream's last context ends with exactly these open items; with none, it ends with no listing.
    #[track_caller]
    pub fn assert_ends_with(&self, items: &[&str]) {
        assert_eq!(
            open_items(self.last_round()),
            items,
            "the open items at the end of the context"
        );
    }

    #[track_caller]
    pub fn assert_append_only(&self) {
        assert!(self.rounds.len() > 1, "there is nothing to compare");
        for pair in self.rounds.windows(2) {
            assert_extends(&pair[0], &pair[1]);
        }
    }
}

impl Drop for Agent {
    /// A test is written once for many agents, so a failure has to say whose it is.
    fn drop(&mut self) {
        if std::thread::panicking() {
            let last = self
                .rounds
                .last()
                .map(|seen| String::from_utf8_lossy(&seen.body))
                .unwrap_or_default();
            eprintln!(
                "--- agent on {:?}, streams: {}, memory: {:?}",
                self.api, self.streams, self.memory
            );
            eprintln!("upstream request {}: {last:.6000}", self.rounds.len());
        }
    }
}
