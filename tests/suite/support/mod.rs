//! What the tests share: the binary under test, a scripted upstream, and an agent that talks through both.
//!
//! ```ignore
//! for mut agent in Rig::start().await.agents() {
//!     let answer = agent.say("Build it", [plan(&["Parse", "Test"]), work()]).await;
//!     assert_eq!(answer.call_names(), ["shell"]);
//!     agent.go_on([Reply::text("Done")]).await;
//!     agent.assert_ends_with(&["Parse", "Test"]);
//!     agent.assert_append_only();
//! }
//! ```

// A toolbox: which parts are in use depends on the platform and on the tests of the day.
#![allow(dead_code, unused_imports)]

mod agent;
mod answer;
mod context;
mod dialect;
pub mod http;
pub mod items;
mod proxy;
mod script;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use plantail_mock::{Api, Call, Gate, Message, Reply, Role, Seen, Upstream};
pub use serde_json::{Value, json};

pub use self::{
    agent::{Agent, Memory},
    answer::{Answer, Event, Finish, events},
    context::{assert_extends, open_items, our_results, recitations},
    dialect::Dialect,
    proxy::{Launch, Proxy},
    script::{
        AndPlan, TOOL, event, event_on, failure, plan, set, stream, stream_as, stream_on,
        stream_type, todos, work, work_on, write,
    },
};

pub const APIS: [Api; 5] = [Api::Chat, Api::Responses, Api::Messages, Api::Gemini, Api::Ollama];
/// Those on which a result names its call by an id, and a turn's route is under `/v1`.
pub const APIS_WITH_IDS: [Api; 3] = [Api::Chat, Api::Responses, Api::Messages];

/// The limit of every wait. Only a failing test reaches it.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A proxy in front of a scripted upstream.
#[derive(Clone)]
pub struct Rig {
    pub proxy: Proxy,
    pub upstream: Arc<Upstream>,
}

impl Rig {
    pub async fn start() -> Self {
        Self::with(|launch| launch).await
    }

    pub async fn configured(toml: &str) -> Self {
        Self::with(|launch| launch.config(toml)).await
    }

    /// The upstream is strict, and gives only the replies that are queued for it.
    pub async fn with(adjust: impl FnOnce(Launch) -> Launch) -> Self {
        Self::before(Upstream::replying(Vec::new()).await.unwrap(), adjust).await
    }

    /// The upstream is strict, and asks `script` whenever no reply is queued.
    pub async fn scripted(script: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        Self::before(Upstream::start(script).await.unwrap(), |launch| launch).await
    }

    async fn before(upstream: Upstream, adjust: impl FnOnce(Launch) -> Launch) -> Self {
        upstream.set_strict(true);
        let proxy = adjust(Launch::new(&upstream.url())).start().await;
        Self { proxy, upstream: Arc::new(upstream) }
    }

    /// Like [`Self::agents`], but each has an upstream to itself, so that they can all wait at once.
    pub async fn concurrent_agents() -> Vec<Agent> {
        let (mut upstreams, mut config) = (Vec::new(), String::new());
        for model in 0..2 * APIS.len() {
            let upstream = Upstream::replying(Vec::new()).await.unwrap();
            upstream.set_strict(true);
            config +=
                &format!("[[upstreams]]\nurl = \"{}\"\nmodels = [\"{model}\"]\n", upstream.url());
            upstreams.push(Arc::new(upstream));
        }
        let proxy = Launch::new(&upstreams[0].url()).config(&config).start().await;
        let agent = |(model, upstream): (usize, _)| {
            let mut agent =
                Self { proxy: proxy.clone(), upstream }.agent(APIS[model / 2], model % 2 == 0);
            agent.model = model.to_string();
            agent
        };
        upstreams.into_iter().enumerate().map(agent).collect()
    }

    /// An agent with a key, and so a tenant, of its own.
    pub fn agent(&self, api: Api, streams: bool) -> Agent {
        Agent::new(self.clone(), api, streams)
    }

    /// One agent for each API, streamed and not.
    pub fn agents(&self) -> impl Iterator<Item = Agent> + use<> {
        let rig = self.clone();
        APIS.into_iter().flat_map(move |api| rig.agents_on(api))
    }

    pub fn agents_on(&self, api: Api) -> impl Iterator<Item = Agent> + use<> {
        let rig = self.clone();
        [true, false].into_iter().map(move |streams| rig.agent(api, streams))
    }

    /// [`Self::agents`], and then those that leave their history with a Responses upstream.
    pub fn agents_of_every_memory(&self) -> impl Iterator<Item = Agent> + use<> {
        let rig = self.clone();
        let linked =
            [Memory::References, Memory::PreviousResponse, Memory::Conversation].into_iter();
        self.agents().chain(linked.flat_map(move |memory| {
            rig.agents_on(Api::Responses).map(move |agent| agent.remembering(memory))
        }))
    }

    pub fn agents_with_ids(&self) -> impl Iterator<Item = Agent> + use<> {
        self.agents().filter(|agent| APIS_WITH_IDS.contains(&agent.api))
    }

    pub fn streaming_agents(&self) -> impl Iterator<Item = Agent> + use<> {
        self.agents().filter(|agent| agent.streams)
    }
}

/// How long a test goes on, which CI sets higher.
pub fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

/// Polls until `check` gives something.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// The elements of a JSON array; none for any other value.
pub fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a JSON string; empty for any other value.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
