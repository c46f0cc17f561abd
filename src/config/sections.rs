//! The tables of the configuration file, and their defaults.

use std::{path::PathBuf, time::Duration};

use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::IntoDeserializer};

use super::{BaseUrl, Secret};
use crate::{
    plan::Guard,
    turn::{History, Keeper, Native, When},
    wire::Api,
};

/// A table whose keys all have defaults.
macro_rules! section {
    ($name:ident { $($(#[$attribute:meta])* $key:ident: $type:ty = $default:expr,)* }) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[$attribute])* pub $key: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }
    };
}

section!(ToolSection {
    when: When = When::Auto,
    guard: Guard = Guard::Warn,
    native: Native = Native::Mirror,
    hidden_rounds: usize = 4,
    #[serde(with = "duration")]
    claim_time: Duration = Duration::from_mins(15),
    stop_guard: bool = false,
    show_plan: bool = false,
});

section!(RecitationSection {
    enabled: bool = true,
    budget: usize = 256,
    prose_budget: usize = 2048,
    context_budget: usize = 2048,
    shorten: bool = true,
    history: History = History::Keep,
    every: u32 = 1,
    own_message: bool = false,
});

section!(TrailSection {
    enabled: bool = true,
    /// In tokens.
    budget: usize = 1024,
});

section!(StalledSection {
    #[serde(with = "duration")]
    after: Duration = Duration::from_mins(30),
    after_turns: u64 = 50,
});

section!(StoreSection {
    url: Option<Secret> = None,
    on_failure: OnFailure = OnFailure::Refuse,
    #[serde(with = "duration")]
    timeout: Duration = Duration::from_secs(10),
    connections: usize = 16,
    cache: ByteSize = ByteSize::mib(256),
    expire_after: Option<Expiry> = None,
    expire_without_plan_after: Option<Expiry> = None,
});

section!(Limits {
    request_body: ByteSize = ByteSize::mib(64),
    reply_body: ByteSize = ByteSize::mib(64),
    sse_event: ByteSize = ByteSize::mib(16),
    buffered: ByteSize = ByteSize::gib(2),
    items: usize = 2000,
    item_chars: usize = 2000,
    name_chars: usize = 200,
    sessions_per_tenant: u64 = 100_000,
    connections: u32 = 20_000,
    #[serde(with = "duration")]
    header_time: Duration = Duration::from_secs(30),
    #[serde(with = "duration")]
    body_time: Duration = Duration::from_mins(2),
    #[serde(with = "duration")]
    client_idle_time: Duration = Duration::from_mins(2),
    #[serde(with = "duration")]
    connect_time: Duration = Duration::from_secs(10),
    #[serde(with = "duration")]
    idle_time: Duration = Duration::from_mins(10),
    #[serde(with = "duration")]
    drain_time: Duration = Duration::ZERO,
    #[serde(with = "duration")]
    shutdown_time: Duration = Duration::from_mins(10),
    #[serde(with = "duration")]
    keeper_time: Duration = Duration::from_secs(30),
    keeper_tokens: u64 = 1024,
    #[serde(with = "duration")]
    check_wait: Duration = Duration::from_secs(20),
});

section!(GatewaySection {
    allow: Vec<String> = vec!["GET /v1/models".into(), "GET /v1/models/*".into()],
    shared_ids: Vec<String> = Vec::new(),
});

section!(Log {
    level: String = "info".into(),
    format: LogFormat = LogFormat::Text,
    otlp_endpoint: Option<BaseUrl> = None,
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upstream {
    pub url: BaseUrl,
    #[serde(default)]
    pub apis: Vec<Api>,
    #[serde(default)]
    pub models: Vec<String>,
    pub key_env: Option<String>,
    pub key_file: Option<PathBuf>,
    pub own_message: Option<bool>,
    pub keeper: Option<Keeper>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub cert: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    Refuse,
    Bypass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Text,
    Json,
}

/// An age that the store is to remember, or the word that has it forget one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    Default,
    After(Duration),
}

impl From<Duration> for Expiry {
    fn from(age: Duration) -> Self {
        Self::After(age)
    }
}

impl Serialize for Expiry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Default => serializer.serialize_str("default"),
            Self::After(age) => duration::serialize(age, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Expiry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer) {
            Ok(text) if text == "default" => Ok(Self::Default),
            // What is not a string gets the same advice as a string that is not a time.
            text => {
                duration::deserialize(text.unwrap_or_default().into_deserializer()).map(Self::After)
            }
        }
    }
}

impl Limits {
    /// For each limit, whether it is zero.
    pub(super) fn zeroes(&self) -> [(&'static str, bool); 16] {
        [
            ("limits.request_body", self.request_body.0 == 0),
            ("limits.reply_body", self.reply_body.0 == 0),
            ("limits.sse_event", self.sse_event.0 == 0),
            ("limits.buffered", self.buffered.0 == 0),
            ("limits.items", self.items == 0),
            ("limits.item_chars", self.item_chars == 0),
            ("limits.name_chars", self.name_chars == 0),
            ("limits.sessions_per_tenant", self.sessions_per_tenant == 0),
            ("limits.connections", self.connections == 0),
            ("limits.header_time", self.header_time.is_zero()),
            ("limits.body_time", self.body_time.is_zero()),
            ("limits.client_idle_time", self.client_idle_time.is_zero()),
            ("limits.connect_time", self.connect_time.is_zero()),
            ("limits.idle_time", self.idle_time.is_zero()),
            ("limits.keeper_time", self.keeper_time.is_zero()),
            ("limits.keeper_tokens", self.keeper_tokens == 0),
        ]
    }
}

/// As people write it, and short enough that adding it to a clock cannot overflow.
mod duration {
    use std::time::Duration;

    pub use humantime_serde::serialize;
    use serde::{Deserializer, de::Error};

    const CENTURY: Duration = Duration::from_hours(24 * 36_525);

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        let duration: Duration = humantime_serde::deserialize(deserializer).map_err(|_| {
            D::Error::custom(r#"expected a time with its unit, such as "30s", "10m" or "1d""#)
        })?;
        Some(duration)
            .filter(|time| *time <= CENTURY)
            .ok_or_else(|| D::Error::custom("the longest time is 100 years"))
    }
}
