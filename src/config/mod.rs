//! The settings. `config/plantail.toml` explains each one.

mod base_url;
mod error;
mod file;
mod sections;
mod self_signed;
#[cfg(test)]
mod tests;
mod tls;
mod values;
mod vendors;
mod webhook;

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub use self::{
    base_url::{BaseUrl, is_loopback_host},
    sections::{Expiry, Limits, Log, LogFormat, OnFailure, Upstream},
    values::{Network, Secret, Tenancy, socket_address},
    vendors::{Host, VENDORS, Vendor},
    webhook::{SigningKey, Webhook},
};
use crate::{
    plan::{MIN_BUDGET, Rules},
    session::{Profiles, Stalling},
    turn,
};

/// What one request puts back is at most this share of `limits.buffered`, and at most about 500,000 tokens.
const RESTORED_SHARE: u64 = 16;
const MAX_RESTORED_BYTES: u64 = 2 << 20;

const MIN_TOKEN_CHARS: usize = 16;
const BUILT_IN_PROFILES: &str = include_str!("../../config/clients.toml");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "values::listen")]
    pub listen: SocketAddr,
    pub upstream: Option<BaseUrl>,
    pub ca_file: Option<PathBuf>,
    pub data_dir: Option<PathBuf>,
    pub plan_dir: Option<PathBuf>,
    pub tenant: Tenancy,
    pub trusted_proxies: Vec<Network>,
    pub admin_token: Option<Secret>,
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
    pub keeper: turn::Keeper,
    pub tool: sections::ToolSection,
    pub recitation: sections::RecitationSection,
    pub trail: sections::TrailSection,
    pub stalled: sections::StalledSection,
    pub store: sections::StoreSection,
    pub limits: Limits,
    pub upstreams: Vec<Upstream>,
    pub webhooks: Vec<Webhook>,
    pub gateway: sections::GatewaySection,
    pub tls: Option<sections::Tls>,
    pub log: Log,
    pub clients: Profiles,
    /// Where `plantail run` found each vendor's SDK pointed.
    #[serde(skip)]
    pub found_urls: Vec<(&'static Vendor, BaseUrl)>,
    /// The addresses that it found in the agent's own files.
    #[serde(skip)]
    pub found_addresses: Vec<BaseUrl>,
    /// The folder that it works in, for requests that name no project.
    #[serde(skip)]
    pub project: Option<String>,
    /// Its upstream may be a gateway, so a gateway key is passed on, unless this store has keys of its own.
    #[serde(skip)]
    pub passes_keys_on: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8787).into(),
            upstream: None,
            ca_file: None,
            data_dir: None,
            plan_dir: None,
            tenant: Tenancy::Credential,
            trusted_proxies: Vec::new(),
            admin_token: None,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            keeper: turn::Keeper::Model,
            tool: Default::default(),
            recitation: Default::default(),
            trail: Default::default(),
            stalled: Default::default(),
            store: Default::default(),
            limits: Default::default(),
            upstreams: Vec::new(),
            webhooks: Vec::new(),
            gateway: Default::default(),
            tls: None,
            log: Default::default(),
            clients: Profiles::default(),
            found_urls: Vec::new(),
            found_addresses: Vec::new(),
            project: None,
            passes_keys_on: false,
        }
    }
}

impl Config {
    /// The rules that no one value's type can hold.
    pub fn validate(&self) -> Result<()> {
        let budget = self.recitation.budget;
        ensure!(
            budget >= MIN_BUDGET,
            "the budget (recitation.budget) is {budget} tokens; the least is {MIN_BUDGET}"
        );
        let store = &self.store;
        let at_once = Some(Expiry::After(std::time::Duration::ZERO));
        let others = [
            ("recitation.every", self.recitation.every == 0),
            ("tool.hidden_rounds", self.tool.hidden_rounds == 0),
            ("trail.budget", self.trail.budget == 0),
            ("stalled.after", self.stalled.after.is_zero()),
            ("stalled.after_turns", self.stalled.after_turns == 0),
            ("store.connections", store.connections == 0),
            ("store.timeout", store.timeout.is_zero()),
            ("store.expire_after", store.expire_after == at_once),
            ("store.expire_without_plan_after", store.expire_without_plan_after == at_once),
        ];
        if let Some((name, _)) =
            others.into_iter().chain(self.limits.zeroes()).find(|(_, is_zero)| *is_zero)
        {
            bail!("{name} must be more than zero");
        }
        if let Some(token) = self.admin_token.as_ref().map(Secret::reveal) {
            let is_sound =
                token.len() >= MIN_TOKEN_CHARS && token.bytes().all(|byte| byte.is_ascii_graphic());
            ensure!(
                is_sound,
                "admin_token must be at least {MIN_TOKEN_CHARS} ASCII characters, without spaces"
            );
        }
        if let Some(url) = store.url.as_ref().map(Secret::reveal) {
            let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
            ensure!(
                is_postgres,
                "the store (store.url) must be a postgres:// URL; leave it out for SQLite"
            );
        }
        for upstream in &self.upstreams {
            let has_both = upstream.key_env.is_some() && upstream.key_file.is_some();
            ensure!(
                !has_both,
                "the upstream {} has both key_env and key_file; keep one",
                upstream.url
            );
        }
        for (at, webhook) in self.webhooks.iter().enumerate() {
            let url = &webhook.url;
            ensure!(
                !webhook.states().is_empty(),
                "the webhook {url} has no events; leave `events` out for all"
            );
            let is_repeated = self.webhooks[..at].iter().any(|earlier| earlier.url == *url);
            ensure!(!is_repeated, "two webhooks have the URL {url}; give one the events of both");
        }
        match self.tenant {
            Tenancy::Header(_) => ensure!(
                !self.trusted_proxies.is_empty(),
                "tenant = \"header:...\" needs trusted_proxies, the addresses that may set that header"
            ),
            Tenancy::Single => ensure!(
                self.is_loopback(),
                "tenant = \"single\" would show every plan to anyone who can reach {}; listen on loopback",
                self.listen
            ),
            Tenancy::Credential => {}
        }
        Ok(())
    }

    /// This configuration, but with the settings that only a restart can change as they are in `running`.
    pub fn with_fixed_settings_of(mut self, running: &Self) -> Self {
        let running = running.clone();
        (self.listen, self.data_dir, self.plan_dir, self.log) =
            (running.listen, running.data_dir, running.plan_dir, running.log);
        self.store = sections::StoreSection { on_failure: self.store.on_failure, ..running.store };
        self.limits.connections = running.limits.connections;
        if self.tls.is_some() != running.tls.is_some() {
            self.tls = running.tls;
        }
        self
    }

    pub fn names_upstreams(&self) -> bool {
        self.upstream.is_some() || !self.upstreams.is_empty()
    }

    /// Whether this is the proxy of one `plantail run`.
    pub fn is_of_run(&self) -> bool {
        self.project.is_some()
    }

    pub fn is_loopback(&self) -> bool {
        self.listen.ip().to_canonical().is_loopback()
    }

    pub fn data_dir(&self) -> Result<PathBuf> {
        let default = || dirs::data_dir().map(|dir| dir.join("plantail"));
        self.data_dir
            .clone()
            .or_else(default)
            .context("there is no home directory; give --data-dir")
    }

    /// The data directory, made private to this user if it is new or empty.
    pub fn create_data_dir(&self) -> Result<PathBuf> {
        let dir = self.data_dir()?;
        let create = || {
            std::fs::create_dir_all(&dir)?;
            #[cfg(unix)]
            if dir.read_dir()?.next().is_none() {
                // A mounted volume may belong to someone else. Our files in it are private anyway.
                _ = std::fs::set_permissions(
                    &dir,
                    std::os::unix::fs::PermissionsExt::from_mode(0o700),
                );
            }
            std::io::Result::Ok(())
        };
        create().with_context(|| format!("cannot create the data directory {}", dir.display()))?;
        Ok(dir)
    }

    pub fn rules(&self) -> Rules {
        Rules {
            guard: self.tool.guard,
            budget: self.recitation.budget,
            max_items: self.limits.items,
            max_item_chars: self.limits.item_chars,
            checks: None,
        }
    }

    pub fn stalling(&self) -> Stalling {
        Stalling { time: self.stalled.after, turns: self.stalled.after_turns }
    }

    pub fn turn_options(&self) -> turn::Options {
        turn::Options {
            rules: self.rules(),
            keeper: self.keeper,
            keeper_tokens: self.limits.keeper_tokens,
            when: match self.tool.when {
                turn::When::Auto if self.is_of_run() => turn::When::Always,
                when => when,
            },
            native: self.tool.native,
            recites: self.recitation.enabled,
            history: self.recitation.history,
            every: self.recitation.every,
            prose_budget: self.recitation.prose_budget,
            trail_budget: if self.trail.enabled { self.trail.budget } else { 0 },
            context_budget: self.recitation.shorten.then_some(self.recitation.context_budget),
            own_message: self.recitation.own_message,
            hidden_rounds: self.tool.hidden_rounds,
            claim_time: self.tool.claim_time,
            stop_guard: self.tool.stop_guard,
            shows_plan: self.tool.show_plan,
            max_restored_bytes: (self.limits.buffered.as_u64() / RESTORED_SHARE)
                .min(MAX_RESTORED_BYTES) as usize,
        }
    }

    /// The user's profiles, then the built-in ones.
    pub fn profiles(&self) -> Result<Profiles> {
        Ok(self.clients.clone().before(toml::from_str(BUILT_IN_PROFILES)?))
    }
}
