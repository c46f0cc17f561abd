//! A question of our own for the client's model, in a request that has nothing of the conversation.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{Api, Document, Ending, Json, Object, Reply, Setup};

/// Every member of the client's request holds for ours too, unless it is about the conversation. So one that we have
/// never seen, which may say how the user's words are to be kept or billed, goes along with them.
///
/// These hold the conversation, lead to it, or bring more into it.
const OF_THE_CONVERSATION: [&str; 23] = [
    "messages",
    "input",
    "contents",
    "system",
    "systeminstruction",
    "instructions",
    "prompt",
    "documents",
    "previousresponseid",
    "conversation",
    "thread",
    "container",
    "cachedcontent",
    "contextmanagement",
    "compaction",
    "truncation",
    "diagnostics",
    "continuefinalmessage",
    "addgenerationprompt",
    "mcpservers",
    "datasources",
    "websearchoptions",
    "searchparameters",
];

/// These shape the reply to it. Ours has a shape of its own.
const OF_THE_REPLY: [&str; 39] = [
    "stream",
    "streamoptions",
    "background",
    "include",
    "n",
    "candidatecount",
    "bestof",
    "echo",
    "stop",
    "stopsequences",
    "logitbias",
    "logprobs",
    "toplogprobs",
    "responselogprobs",
    "temperature",
    "topp",
    "topk",
    "maxtokens",
    "maxcompletiontokens",
    "maxoutputtokens",
    "mintokens",
    "text",
    "format",
    "responseformat",
    "outputformat",
    "responsemimetype",
    "structuredoutputs",
    "prediction",
    "audio",
    "modalities",
    "responsemodalities",
    "speechconfig",
    "imageconfig",
    "thinkingconfig",
    "taskbudget",
    "plugins",
    "generationconfig",
    "outputconfig",
    "options",
];

/// A member whose name has one of these is about the model's tools, or constrains its reply.
const TELLING_WORDS: [&str; 5] = ["tool", "function", "schema", "grammar", "guided"];

/// Far more than any API has. Each is compared with those before it.
const MAX_CARRIED: usize = 256;

/// Where vLLM and llama.cpp take a chat template's switches.
const TEMPLATE_SETTINGS: &str = "chat_template_kwargs";

/// A higher effort is left out, since thinking would use up the answer's few tokens.
const LOW_EFFORTS: [&str; 3] = ["none", "minimal", "low"];

pub struct Question {
    pub instructions: &'static str,
    pub text: String,
    /// The JSON schema of the answer. The instructions say the same, for upstreams that take none.
    pub schema: String,
    pub max_tokens: u64,
}

/// Something that a question asks of the upstream, and that the client's own request may not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Demand {
    Schema,
    /// A temperature of 0.
    Temperature,
    /// Its limit on tokens, under the usual name.
    Limit,
    NoThinking,
    /// A reply that is not streamed.
    WholeReply,
}

impl Demand {
    /// Words by which an error names it.
    fn words(self) -> &'static [&'static str] {
        match self {
            Self::Schema => &["schema", "format", "mime"],
            Self::Temperature => &["temperature"],
            Self::Limit => &["max_tokens", "max_output_tokens"],
            Self::NoThinking => &["think"],
            Self::WholeReply => &["stream"],
        }
    }
}

/// The demands that questions do without, because the upstream has refused them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Phrasing(Vec<Demand>);

impl Phrasing {
    pub fn is_first(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn asks(&self, demand: Demand) -> bool {
        !self.0.contains(&demand)
    }

    /// What to try after this `error`, best first: without one demand that it names, without the schema, and
    /// without any. Each gives up more than this one does, or the same.
    pub fn after(&self, error: &[u8]) -> impl Iterator<Item = Self> + use<> {
        let error = String::from_utf8_lossy(error).to_lowercase();
        let is_named = |demand: &&Demand| demand.words().iter().any(|word| error.contains(word));
        let singly = Demand::VARIANTS.iter().filter(is_named).chain(&[Demand::Schema]);
        let mut next: Vec<_> = singly
            .filter(|demand| self.asks(**demand))
            .map(|demand| Self([&self.0[..], &[*demand]].concat()))
            .collect();
        next.push(Self(Demand::VARIANTS.to_vec()));
        next.into_iter()
    }

    /// What the request begins with, on an API whose settings are members of its own.
    pub(super) fn head(&self, client_request: Json<'_>) -> Object {
        let mut head = self.tempered(carried(client_request));
        if self.asks(Demand::NoThinking) {
            head = head.with_all(&switched_off(client_request));
            let template = client_request.get(TEMPLATE_SETTINGS);
            if template.is_object() {
                let settings = Object::of(template).with_all(&switched_off(template));
                head = head.with(TEMPLATE_SETTINGS, settings.json());
            }
        }
        if !self.asks(Demand::WholeReply) && client_request.get("stream").is_true() {
            let streaming = Object::of(client_request).keeping(|key, _| key.starts_with("stream"));
            head = head.with_all(&streaming);
        }
        head
    }

    pub(super) fn tempered(&self, settings: Object) -> Object {
        if self.asks(Demand::Temperature) { settings.with("temperature", "0") } else { settings }
    }
}

/// The switches for thinking among `settings`, turned off. Each server has its own, so only the client's are known to work.
fn switched_off(settings: Json<'_>) -> Object {
    let switches = settings.members().filter(|(key, _)| key.text().contains("think"));
    switches.take(MAX_CARRIED).fold(Object::default(), |off, (key, value)| {
        if value.is_true() {
            off.with(&key.text(), "false")
        } else if value.get("type").is_string() {
            off.with(&key.text(), r#"{"type":"disabled"}"#)
        } else {
            off
        }
    })
}

/// The members of a client's request, or of a group of settings in it, that hold for ours.
pub(super) fn carried(settings: Json<'_>) -> Object {
    let kept = settings.members().filter(|(key, value)| is_carried(&key.text(), *value));
    kept.take(MAX_CARRIED)
        .fold(Object::default(), |head, (key, value)| head.with(&key.text(), value.raw()))
}

fn is_carried(key: &str, value: Json<'_>) -> bool {
    // Gemini takes `system_instruction` and `systemInstruction` alike.
    let name = key.to_ascii_lowercase().replace('_', "");
    match &*name {
        "effort" | "reasoningeffort" => is_low(value),
        "thinking" | "reasoning" => is_switched_off(value),
        // Ollama would unload the model, and have to load it again for the turn.
        "keepalive" => value.raw().contains(|c| matches!(c, '1'..='9')),
        name => {
            let holds_messages = value.items().any(|item| item.get("role").is_string());
            !OF_THE_CONVERSATION.contains(&name)
                && !OF_THE_REPLY.contains(&name)
                && !TELLING_WORDS.iter().any(|word| name.contains(word))
                && !holds_messages
        }
    }
}

fn is_switched_off(thinking: Json<'_>) -> bool {
    thinking.is_false()
        || thinking.get("type").is("disabled")
        || thinking.get("enabled").is_false()
        || is_low(thinking.get("effort"))
}

impl Question {
    /// Reads the body of a reply, streamed or not. `None` unless it is complete.
    pub fn reply_in(api: Api, body: Bytes) -> Option<Reply> {
        if let Ok(reply) = Document::parse(body.clone()) {
            return Some(api.dialect().read_reply(reply.root(), &Setup::default()));
        }
        let mut decoder = api.facts().framing.decoder(usize::MAX);
        let mut splicer = api.dialect().splicer(Setup::default());
        decoder.push(&body);
        while let Some(event) = decoder.next_event().ok()?.or_else(|| decoder.last_event()) {
            splicer.event(event, &mut Vec::new()).ok()?;
        }
        let (reply, ending) = splicer.end_round(true, &mut Vec::new());
        (ending == Ending::Complete).then_some(reply)
    }

    /// The schema as OpenAI's APIs take it.
    pub(super) fn named_schema(&self) -> Object {
        Object::default()
            .with_text("name", "answer")
            .with("strict", "true")
            .with("schema", &self.schema)
    }
}

fn is_low(effort: Json<'_>) -> bool {
    LOW_EFFORTS.iter().any(|low| effort.is(low))
}
