//! A question of our own for the client's model, in a request that has nothing of the conversation.

use serde::{Deserialize, Serialize};

use super::{Json, Object};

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

/// A higher effort is left out, since thinking would use up the answer's few tokens.
const LOW_EFFORTS: [&str; 3] = ["none", "minimal", "low"];

pub struct Question {
    pub instructions: &'static str,
    pub text: String,
    /// The JSON schema of the answer. The instructions say the same, for upstreams that take none.
    pub schema: String,
    pub max_tokens: u64,
}

/// How much a question asks of the upstream. After a refusal the next is tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phrasing {
    /// The schema, at temperature 0.
    #[default]
    Schema,
    /// No schema, at temperature 0.
    Plain,
    /// Neither, as reasoning models want it.
    Bare,
}

impl Phrasing {
    pub fn next(self) -> Option<Self> {
        match self {
            Self::Schema => Some(Self::Plain),
            Self::Plain => Some(Self::Bare),
            Self::Bare => None,
        }
    }

    /// What the request begins with, on an API whose settings are members of its own.
    pub(super) fn head(self, client_request: Json<'_>) -> Object {
        self.tempered(carried(client_request))
    }

    pub(super) fn tempered(self, settings: Object) -> Object {
        if self == Self::Bare { settings } else { settings.with("temperature", "0") }
    }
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
