//! Flags and `PLANTAIL_*` variables, laid over the configuration file.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Result, anyhow};
use clap::Args;
use serde::de::{DeserializeOwned, IntoDeserializer};

pub(super) use crate::config::socket_address;
use crate::{config::Config, plan::Guard, store::Store, telemetry, turn::Keeper};

/// Where the configuration and the store are. Every command takes these.
#[derive(Args)]
#[command(next_help_heading = "Configuration and store")]
pub(super) struct Location {
    /// A TOML file; config/plantail.toml lists every setting
    #[arg(long, global = true, env = unless_empty("PLANTAIL_CONFIG"), value_name = "FILE")]
    config: Option<PathBuf>,
    /// Holds the SQLite store and the admin token [default: the user's data directory]
    #[arg(long, global = true, env = unless_empty("PLANTAIL_DATA_DIR"), value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A postgres:// URL, in place of SQLite
    #[arg(long, global = true, env = unless_empty("PLANTAIL_STORE"), value_name = "URL", hide_env_values = true)]
    store: Option<String>,
}

#[derive(Args, Default)]
pub(super) struct Overrides {
    /// The address to listen on [default: 127.0.0.1:8787; for `run`, a free port]
    #[arg(long, env = unless_empty("PLANTAIL_LISTEN"), value_name = "ADDRESS", value_parser = socket_address)]
    pub listen: Option<SocketAddr>,
    /// Your provider's base URL, for every API [default: each API's own vendor]
    #[arg(long, env = unless_empty("PLANTAIL_UPSTREAM"), value_name = "URL", hide_env_values = true)]
    upstream: Option<String>,
    /// The most tokens that a recitation may take [default: 256]
    #[arg(long, env = unless_empty("PLANTAIL_BUDGET"), value_name = "TOKENS")]
    budget: Option<usize>,
    /// What to do about a write that loses track of work [default: warn]
    #[arg(long, env = unless_empty("PLANTAIL_GUARD"), value_name = "off|warn|strict", value_parser = by_name::<Guard>)]
    guard: Option<Guard>,
    /// Who keeps the plan: the model with a tool, or plantail by asking it aside [default: model]
    #[arg(long, env = unless_empty("PLANTAIL_KEEPER"), value_name = "model|proxy", value_parser = by_name::<Keeper>)]
    keeper: Option<Keeper>,
    /// Keep DIR/ID/todo.md current for every session
    #[arg(long, env = unless_empty("PLANTAIL_PLAN_DIR"), value_name = "DIR")]
    plan_dir: Option<PathBuf>,
}

impl Location {
    pub fn config(&self, overrides: &Overrides) -> Result<Config> {
        let config = self.unchecked_config(overrides)?;
        config.validate()?;
        Ok(config)
    }

    pub fn unchecked_config(&self, overrides: &Overrides) -> Result<Config> {
        let mut config = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        let filled = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        // Parsed here, because clap would repeat a password that the URL must not have.
        let upstream = filled(&overrides.upstream)
            .map(|url| url.parse())
            .transpose()
            .map_err(|fault| anyhow!("--upstream: {fault}"))?;
        config.upstream = upstream.or(config.upstream);
        config.data_dir = self.data_dir.clone().or(config.data_dir);
        config.store.url = filled(&self.store).map(Into::into).or(config.store.url);
        config.listen = overrides.listen.unwrap_or(config.listen);
        config.recitation.budget = overrides.budget.unwrap_or(config.recitation.budget);
        config.tool.guard = overrides.guard.unwrap_or(config.tool.guard);
        config.keeper = overrides.keeper.unwrap_or(config.keeper);
        config.plan_dir = overrides.plan_dir.clone().or(config.plan_dir);
        config.tenant = variable("PLANTAIL_TENANT")?.unwrap_or(config.tenant);
        config.admin_token =
            variable::<String>("PLANTAIL_ADMIN_TOKEN")?.map(Into::into).or(config.admin_token);
        config.log.level = variable("PLANTAIL_LOG")?.unwrap_or(config.log.level);
        config.log.format = variable("PLANTAIL_LOG_FORMAT")?.unwrap_or(config.log.format);
        telemetry::level(&config.log)?;
        Ok(config)
    }

    /// For the commands that work on the store itself, and so need no running proxy.
    pub async fn open(&self) -> Result<(Config, Arc<Store>)> {
        let config = self.config(&Overrides::default())?;
        let store = Store::open(&config).await?;
        Ok((config, store))
    }
}

pub(super) fn variable_text(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|text| !text.is_empty())
}

fn variable<T: DeserializeOwned>(name: &str) -> Result<Option<T>> {
    variable_text(name)
        .map(|text| by_name(&text).map_err(|fault| anyhow!("{name}: {fault}")))
        .transpose()
}

/// Reads a value as the configuration file would.
fn by_name<T: DeserializeOwned>(text: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(text.into_deserializer())
}

/// Compose files and service units write an unset variable as an empty one.
pub(super) fn unless_empty(name: &'static str) -> Option<&'static str> {
    std::env::var_os(name).is_none_or(|value| !value.is_empty()).then_some(name)
}
