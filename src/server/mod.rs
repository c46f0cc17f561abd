//! The listener: start, reload and shutdown.

mod browser;
mod connection;
mod listener;
mod naming;
mod peer;
mod routing;
mod small_reads;
mod span_export;
mod upkeep;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use arc_swap::ArcSwapOption;
use tokio::{task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    api::plan_dir::PlanDir,
    config::{Config, is_loopback_host},
    gateway::Routes,
    proxy::{Proxy, Settings},
    store::{Feed, Store},
    telemetry::{Collector, Tracer},
    webhooks,
};

/// For the turns that are cut to be stored and charged.
const CHARGING_TIME: Duration = Duration::from_secs(2);
/// For the last spans, events and charges. An attempt at a webhook that is cut short would be made twice.
const CLOSING_TIME: Duration = webhooks::CLOSING_TIME;

/// Serves until it is shut down or dropped.
pub struct Server {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    /// Dropping these stops them.
    _background: JoinSet<()>,
    /// These have work to finish after the last request, and end once `closing` is cancelled.
    finishers: JoinSet<()>,
    closing: CancellationToken,
}

struct Shared {
    proxy: Arc<Proxy>,
    feed: Feed,
    tls: ArcSwapOption<rustls::ServerConfig>,
    /// Readiness fails, and no connection is kept for another request.
    draining: CancellationToken,
    /// The listener and idle connections are closed.
    stopping: CancellationToken,
    /// Every connection is closed, so its turn ends as if its client had left.
    cutting: CancellationToken,
}

impl Server {
    pub async fn start(config: Config) -> Result<Self> {
        let listener = listener::bind(config.listen).with_context(|| {
            format!("cannot listen on {}; choose another address with --listen", config.listen)
        })?;
        let address = listener.local_addr()?;
        let store = Store::open(&config).await?;
        let tls = config.server_tls()?;
        let settings = Settings::new(config, &store).await?;
        refuse_self_as_upstream(&settings.routes, address)?;

        let config = settings.config.clone();
        let feed = Feed::start(store.clone());
        let mut background = JoinSet::new();
        store.set_retention(&config).await?;
        webhooks::register(&store, &config).await?;
        // The variables may be meant for another program, so they are no reason not to serve.
        let collector = Collector::new(&config.log).unwrap_or_else(|error| {
            tracing::warn!(error = format!("{error:#}"), "no spans will be sent");
            None
        });
        let (tracer, spans) = collector.as_ref().map(|_| Tracer::new()).unzip();
        let proxy = Arc::new(Proxy::new(store.clone(), settings, tracer)?);
        background.spawn(upkeep::sweep(proxy.clone()));
        let (mut finishers, closing) = (JoinSet::new(), CancellationToken::new());
        finishers.spawn(upkeep::settle_backlog(store.clone(), closing.clone()));
        finishers.spawn(webhooks::run(proxy.clone(), closing.clone()));
        if let Some((spans, collector)) = spans.zip(collector) {
            finishers.spawn(span_export::run(proxy.clone(), spans, collector, closing.clone()));
        }
        if let Some(dir) = config.plan_dir {
            std::fs::create_dir_all(&dir)
                .with_context(|| format!("cannot create the plan directory {}", dir.display()))?;
            background.spawn(PlanDir { dir, store, changes: feed.subscribe() }.keep_current());
        }
        let shared = Arc::new(Shared {
            proxy,
            feed,
            tls: ArcSwapOption::new(tls),
            draining: CancellationToken::new(),
            stopping: CancellationToken::new(),
            cutting: CancellationToken::new(),
        });
        let accepting = listener::accept(listener, shared.clone(), config.limits.connections);
        background.spawn(shared.proxy.tasks.track_future(accepting));
        Ok(Self { address, shared, _background: background, finishers, closing })
    }

    pub fn proxy(&self) -> Arc<Proxy> {
        self.shared.proxy.clone()
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.shared.proxy.settings.load_full()
    }

    /// Where a client on this machine finds the server, without `/v1`.
    pub fn origin(&self) -> String {
        let scheme = if self.shared.tls.load().is_some() { "https" } else { "http" };
        if self.address.ip().is_unspecified() {
            format!("{scheme}://127.0.0.1:{}", self.address.port())
        } else {
            format!("{scheme}://{}", self.address)
        }
    }

    /// Changes nothing unless all of `config` is good. Says whether some of it has to wait for a restart.
    pub async fn reload(&self, wanted: Config) -> Result<bool> {
        let config = wanted.clone().with_fixed_settings_of(&self.settings().config);
        config.validate()?;
        let needs_restart = config != wanted;
        let tls = config.server_tls()?;
        let settings = Settings::new(config, &self.shared.proxy.store).await?;
        refuse_self_as_upstream(&settings.routes, self.address)?;
        webhooks::register(&self.shared.proxy.store, &settings.config).await?;
        self.shared.tls.store(tls);
        self.shared.proxy.settings.store(Arc::new(settings));
        Ok(needs_restart)
    }

    /// Fails readiness, and goes on serving while a balancer notices.
    pub async fn drain(&self) {
        self.shared.draining.cancel();
        tokio::time::sleep(self.settings().config.limits.drain_time).await;
    }

    /// Stops listening, waits for the requests under way, and leaves the store whole.
    pub async fn shut_down(self) {
        let (proxy, settings) = (self.proxy(), self.settings());
        self.shared.draining.cancel();
        self.shared.stopping.cancel();
        proxy.tasks.close();
        if timeout(settings.config.limits.shutdown_time, proxy.tasks.wait()).await.is_err() {
            tracing::warn!("limits.shutdown_time has passed; cutting the replies still under way");
            self.shared.cutting.cancel();
            _ = timeout(CHARGING_TIME, proxy.tasks.wait()).await;
        }
        self.closing.cancel();
        _ = timeout(CLOSING_TIME, self.finishers.join_all()).await;
        proxy.store.abandon_backlog();
        if let Some(dir) = &settings.config.plan_dir {
            _ = PlanDir::flush(dir, &proxy.store).await;
        }
        proxy.store.finish_erasing().await;
        proxy.store.checkpoint().await;
    }
}

/// The loops that this cannot see are caught by `Via`.
fn refuse_self_as_upstream(routes: &Routes, address: SocketAddr) -> Result<()> {
    let is_us = |host: &str| match host.trim_matches(['[', ']']).parse::<std::net::IpAddr>() {
        Ok(ip) => ip == address.ip() || (address.ip().is_unspecified() && ip.is_loopback()),
        Err(_) => {
            is_loopback_host(host) && (address.ip().is_loopback() || address.ip().is_unspecified())
        }
    };
    let mut chosen = routes.all().filter(|route| !route.is_default);
    match chosen.find(|route| route.url.port() == address.port() && is_us(route.url.host())) {
        Some(route) => {
            bail!("the upstream {} is plantail itself; give your provider's base URL", route.url)
        }
        None => Ok(()),
    }
}
