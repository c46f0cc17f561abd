//! What all requests share.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use http::{HeaderValue, header};
use tokio_util::task::TaskTracker;

use super::{lanes::Lanes, toolless::ToollessModels, traffic::Traffic, write_queues::WriteQueues};
use crate::{
    config::{Config, Secret},
    gateway::{self, Code, Gate, Problem, Quotas, Routes, RunScope, SessionQuota},
    session::Profiles,
    store::Store,
    sync::SyncedFile,
    telemetry::Tracer,
    transport::{body::Buffers, upstream},
};

pub(super) const VIA_PREFIX: &str = "1.1 plantail-";

/// What lasts as long as the process.
pub struct Proxy {
    pub store: Arc<Store>,
    pub settings: ArcSwap<Settings>,
    pub quotas: Quotas,
    pub session_quota: SessionQuota,
    pub buffers: Arc<Buffers>,
    pub lanes: Lanes,
    pub traffic: Traffic,
    /// Set in the proxy of a `plantail run`.
    pub run: Option<Arc<RunScope>>,
    /// Set by `run --sync`, before the first request is served.
    pub synced_file: OnceLock<Arc<SyncedFile>>,
    pub(super) toolless_models: ToollessModels,
    pub(super) write_queues: WriteQueues,
    /// Work that shutdown waits for.
    pub tasks: TaskTracker,
    pub(super) tracer: Option<Tracer>,
    /// Names this process in `Via`, so that it knows a request that has come round again.
    pub(super) via: HeaderValue,
}

/// What a reload replaces. A request keeps the settings it began with.
pub struct Settings {
    pub config: Config,
    pub admin_token: Secret,
    pub gate: Gate,
    pub routes: Routes,
    pub client: upstream::Client,
    pub profiles: Profiles,
}

impl Settings {
    pub async fn new(config: Config, store: &Arc<Store>) -> anyhow::Result<Self> {
        let admin_token = gateway::admin_token(&config)?;
        let routes = Routes::new(&config)?;
        let gate = Gate::new(&config, &admin_token, store.clone()).await?;
        anyhow::ensure!(
            config.is_loopback()
                || !routes.all().any(|route| route.has_key())
                || store.is_known_to_have_keys(),
            "anyone who can reach {} could spend the stored upstream key; make a gateway key first (`plantail keys add`), \
             or listen on loopback",
            config.listen
        );
        Ok(Self {
            admin_token,
            gate,
            routes,
            client: upstream::Client::new(&config)?,
            profiles: config.profiles()?,
            config,
        })
    }
}

impl Proxy {
    pub fn new(
        store: Arc<Store>,
        settings: Settings,
        tracer: Option<Tracer>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            store,
            run: settings.config.project.clone().map(|project| Arc::new(RunScope::new(project))),
            settings: ArcSwap::from_pointee(settings),
            quotas: Quotas::default(),
            session_quota: SessionQuota::default(),
            buffers: Arc::default(),
            lanes: Lanes::start()?,
            traffic: Traffic::default(),
            synced_file: OnceLock::new(),
            toolless_models: ToollessModels::default(),
            write_queues: WriteQueues::new(),
            tasks: TaskTracker::new(),
            tracer,
            via: format!("{VIA_PREFIX}{:012x}", rand::random::<u64>() >> 16).try_into()?,
        })
    }

    /// Takes up what was saved in the run's file, if it has one, and writes the plan's changes there.
    pub async fn sync_file(&self) {
        if let Some(file) = self.synced_file.get() {
            Box::pin(file.sync()).await;
        }
    }

    pub fn refuse_loop(&self, headers: &http::HeaderMap) -> Result<(), Problem> {
        let names_us =
            |via: &HeaderValue| memchr::memmem::find(via.as_bytes(), self.via.as_bytes()).is_some();
        if headers.get_all(header::VIA).iter().any(names_us) {
            return Err(Code::Loop.because(
                "the upstream is this plantail itself; set --upstream to your provider's base URL",
            ));
        }
        Ok(())
    }
}
