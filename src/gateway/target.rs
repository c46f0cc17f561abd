//! What a request's path asks for: which API, at what kind of host, and whether it holds a conversation.

use std::borrow::Cow;

use http::{Method, request::Parts};
use percent_encoding::percent_decode_str;

use super::ids;
use crate::{
    config::Host,
    wire::{Api, Framing, Purpose},
};

/// What the vendors serve under a version. A client whose base URL lacks the version asks for these at the root.
const RESOURCES: [&str; 18] = [
    "chat",
    "responses",
    "conversations",
    "messages",
    "models",
    "completions",
    "embeddings",
    "moderations",
    "audio",
    "images",
    "videos",
    "files",
    "uploads",
    "batches",
    "vector_stores",
    "containers",
    "realtime",
    "projects",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub api: Api,
    pub host: Host,
    pub endpoint: Endpoint,
    /// As the client wrote it, but with a version in front if it left that out.
    pub path: String,
    /// Which of the addresses that `run` found in an agent's files it is for. The path then follows that as it is.
    pub found_address: Option<usize>,
    /// The model or the deployment, where the path names one.
    pub model: Option<String>,
    /// The stored thing that the path names, and whether the path ends there.
    pub object: Option<(String, bool)>,
    /// A vendor documents all of the path, and not only its end.
    pub is_documented: bool,
    /// Set where the path asks for a stream.
    pub stream: Option<Framing>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Endpoint {
    /// Takes a conversation.
    Model(Purpose),
    StoredResponse {
        id: String,
    },
    /// Makes something that a later request can name: a conversation, or Gemini's cached content.
    NewObject,
    Object {
        id: String,
    },
    Other,
}

impl Target {
    /// `None` for a path that is of no API. A turn is known by the end of its path, whatever comes before.
    pub fn of(request: &Parts, path: &str) -> Option<Self> {
        let (found_address, path) =
            split_found_address(path).map_or((None, path), |(at, rest)| (Some(at), rest));
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        let segments: Vec<_> =
            decoded.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
        let (host, deployment, route) = split_base(&segments);
        let is_post = request.method == Method::POST;
        let known = (0..route.len()).find_map(|skipped| {
            let (api, endpoint) = known_route(&route[skipped..], is_post)?;
            let begins_route = skipped == 0 || is_version(route[skipped - 1]);
            // Other resources have `messages` of their own.
            let stands_anywhere = matches!(endpoint, Endpoint::Model(_)) && api != Api::Messages;
            (begins_route || stands_anywhere).then_some((api, endpoint, skipped == 0))
        });
        let (api, endpoint, is_documented) = match known {
            Some(known) => known,
            None => {
                let api = api_of_other(request, &segments, host, route)
                    .or(found_address.map(|_| Api::Chat))?;
                (api, Endpoint::Other, false)
            }
        };
        let action = segments.last().and_then(|last| last.rsplit_once(':'));
        let action = action.filter(|_| matches!(endpoint, Endpoint::Model(_)));
        let version = match segments.first() {
            _ if found_address.is_some() => "",
            Some(first) if !RESOURCES.contains(first) => "",
            _ if api == Api::Gemini && host == Host::Vendor => "/v1beta",
            _ if api == Api::Ollama => "",
            _ => "/v1",
        };
        let object = match &endpoint {
            Endpoint::Model(_) => None,
            Endpoint::StoredResponse { id } => Some(id.clone()),
            Endpoint::Object { id } if api == Api::Gemini => Some(format!("cachedContents/{id}")),
            Endpoint::Object { id } => Some(id.clone()),
            Endpoint::NewObject | Endpoint::Other => ids::in_route(api, route),
        };
        let ends_in =
            |id: &String| segments.iter().position(|it| it == id) == Some(segments.len() - 1);
        Some(Self {
            object: object.map(|id| (id.clone(), ends_in(&id))),
            api,
            host,
            endpoint,
            path: [version, path].concat(),
            found_address,
            model: action.map(|(model, _)| model).or(deployment).map(str::to_owned),
            is_documented,
            stream: action.and_then(|(_, verb)| stream_of(verb, request)),
        })
    }

    /// What to say of a request that calls a model by an API in which we keep no plan.
    pub fn unspoken_api(request: &Parts) -> Option<&'static str> {
        let path = Some(request.uri.path()).filter(|_| request.method == Method::POST)?;
        let mut backwards = path.trim_end_matches('/').rsplit('/');
        match (backwards.next()?, backwards.next()?) {
            ("interactions", before) if is_version(before) || path.contains("/locations/") => {
                Some("plantail does not speak Gemini's Interactions API; use generateContent")
            }
            ("converse" | "converse-stream" | "invoke" | "invoke-with-response-stream", _)
                if path.contains("/model/") =>
            {
                Some(
                    "plantail does not speak Bedrock's own API; use its Chat Completions, Responses or Messages",
                )
            }
            ("v1internal:generateContent" | "v1internal:streamGenerateContent", _) => {
                Some("plantail does not speak the API of Gemini CLI's Google login; use an API key")
            }
            _ => None,
        }
    }

    /// An upstream would resolve such a segment, to a route that we never checked.
    pub fn climbs(&self) -> bool {
        let decoded = percent_decode_str(&self.path).decode_utf8_lossy();
        decoded.split(['/', '\\', ';']).any(|segment| segment == "..")
    }

    pub fn runs_model(&self) -> bool {
        matches!(self.endpoint, Endpoint::Model(Purpose::Turn | Purpose::Compact))
    }

    /// How a streamed reply to it is framed.
    pub fn framing(&self) -> Framing {
        self.stream.unwrap_or(self.api.facts().framing)
    }

    /// The path at which the same model answers in one piece.
    pub fn unstreamed_path(&self) -> Cow<'_, str> {
        match self.stream {
            Some(_) => self
                .path
                .replace("streamGenerateContent", "generateContent")
                .replace("streamRawPredict", "rawPredict")
                .into(),
            None => Cow::from(&self.path),
        }
    }

    /// Makes the path of a stored response that of another.
    pub fn redirect_to_response(&mut self, id: &str) {
        let is =
            |segment: &str, text: &str| percent_decode_str(segment).decode_utf8_lossy() == text;
        let Endpoint::StoredResponse { id: old } = &self.endpoint else { return };
        let segments =
            self.path.split('/').map(|segment| if is(segment, old) { id } else { segment });
        self.path = segments.collect::<Vec<_>>().join("/");
    }
}

/// The number in `/u/NUMBER/...`, and what follows it.
fn split_found_address(path: &str) -> Option<(usize, &str)> {
    let rest = path.strip_prefix("/u/")?;
    let (number, rest) = rest.split_at(rest.find('/')?);
    // pi has one address for all of OpenRouter, and Anthropic's SDK adds a version to it.
    let undoubled = rest.strip_prefix("/v1").filter(|rest| rest.starts_with("/v1/"));
    Some((number.parse().ok()?, undoubled.unwrap_or(rest)))
}

/// Takes off what the vendors document before an API's own routes. Also gives the name of an Azure deployment.
fn split_base<'s, 'p>(segments: &'s [&'p str]) -> (Host, Option<&'p str>, &'s [&'p str]) {
    let unversioned = match segments {
        [version, rest @ ..] if is_version(version) => rest,
        all => all,
    };
    match (segments, unversioned) {
        (["openai", "deployments", name, route @ ..], _) => (Host::Azure, Some(name), route),
        (["openai", "v1", route @ ..] | ["openai", route @ ..], _) => (Host::Azure, None, route),
        (
            _,
            ["projects", _, "locations", _, route @ ..] | route @ ["publishers" | "projects", ..],
        ) => (Host::Vertex, None, route),
        (_, route) => (Host::Vendor, None, route),
    }
}

/// The routes that are more to us than something to relay.
fn known_route(route: &[&str], is_post: bool) -> Option<(Api, Endpoint)> {
    let model = |api, purpose| Some((api, Endpoint::Model(purpose)));
    let verb = route.last()?.rsplit_once(':').map(|(_, verb)| verb);
    match (is_post, route) {
        (true, ["chat", "completions"]) => model(Api::Chat, Purpose::Turn),
        (true, ["responses"]) => model(Api::Responses, Purpose::Turn),
        (true, ["responses", "input_tokens"]) => model(Api::Responses, Purpose::Count),
        (true, ["responses", "compact"]) => model(Api::Responses, Purpose::Compact),
        (true, ["messages"]) => model(Api::Messages, Purpose::Turn),
        (true, ["messages", "count_tokens"]) => model(Api::Messages, Purpose::Count),
        (true, ["api", "chat"]) => model(Api::Ollama, Purpose::Turn),
        (true, ["publishers", "anthropic", "models", "count-tokens:rawPredict"]) => {
            model(Api::Messages, Purpose::Count)
        }
        (true, ["publishers", "anthropic", "models", _])
            if matches!(verb?, "rawPredict" | "streamRawPredict") =>
        {
            model(Api::Messages, Purpose::Turn)
        }
        (
            true,
            ["publishers", _, "models", _]
            | ["models" | "tunedModels" | "endpoints", _]
            | ["models", _, _],
        ) => match verb? {
            "generateContent" | "streamGenerateContent" => model(Api::Gemini, Purpose::Turn),
            "countTokens" => model(Api::Gemini, Purpose::Count),
            _ => None,
        },
        (_, ["responses", id, ..]) => {
            Some((Api::Responses, Endpoint::StoredResponse { id: (*id).into() }))
        }
        (true, ["conversations"]) => Some((Api::Responses, Endpoint::NewObject)),
        (_, ["conversations", id, ..]) => {
            Some((Api::Responses, Endpoint::Object { id: (*id).into() }))
        }
        (true, ["cachedContents"]) => Some((Api::Gemini, Endpoint::NewObject)),
        (_, ["cachedContents", id, ..]) => {
            Some((Api::Gemini, Endpoint::Object { id: (*id).into() }))
        }
        _ => None,
    }
}

/// For a route that several vendors have, such as `/v1/models`, the headers tell.
fn api_of_other(request: &Parts, segments: &[&str], host: Host, route: &[&str]) -> Option<Api> {
    let has = |header| request.headers.contains_key(header);
    Some(match (segments, route) {
        // Ollama's command line asks for the root, to see that the server is up.
        ([] | ["api", ..], _) => Api::Ollama,
        (["backend-api", "codex", _, ..], _) => Api::Responses,
        (["upload" | "download", version, ..], _) if is_version(version) => Api::Gemini,
        ([first, ..], _)
            if host == Host::Vendor && !is_version(first) && !RESOURCES.contains(first) =>
        {
            return None;
        }
        ([_], []) => return None,
        (_, ["chat", ..]) => Api::Chat,
        (_, ["responses" | "conversations", ..]) => Api::Responses,
        (_, ["messages", ..]) => Api::Messages,
        _ if host == Host::Azure => Api::Chat,
        ([first, ..], _) if host == Host::Vertex || (is_version(first) && *first != "v1") => {
            Api::Gemini
        }
        _ if has("anthropic-version") || has("x-api-key") => Api::Messages,
        _ if has("x-goog-api-key") => Api::Gemini,
        _ => Api::Chat,
    })
}

fn stream_of(verb: &str, request: &Parts) -> Option<Framing> {
    let mut query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    let wants_events =
        query.any(|(name, value)| name.trim_start_matches('$') == "alt" && value == "sse");
    match verb {
        "streamGenerateContent" if !wants_events => Some(Framing::Array),
        "streamGenerateContent" | "streamRawPredict" => Some(Framing::Sse),
        _ => None,
    }
}

/// Such as `v1`, `v1beta` or `v1beta1`.
fn is_version(segment: &str) -> bool {
    let stage =
        segment.strip_prefix("v1").map(|rest| rest.trim_end_matches(|c: char| c.is_ascii_digit()));
    segment == "v1" || matches!(stage, Some("alpha" | "beta"))
}
