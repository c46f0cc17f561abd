//! The listener: start, reload and shutdown.

mod browser;
mod connection;
mod expiry;
mod peer;
mod routing;
mod small_reads;
mod span_export;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use arc_swap::ArcSwapOption;
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::Semaphore,
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use self::peer::Peer;
use crate::{
    api::plan_dir::PlanDir,
    config::{Config, is_loopback_host},
    gateway::Routes,
    proxy::{Proxy, Settings},
    store::{Feed, Store},
    telemetry::Tracer,
};

const BACKLOG: u32 = 4096;
/// Connections beyond `limits.connections`, for saying so and for health checks. Any more wait in the backlog.
const EXCESS_CONNECTIONS: usize = 64;
/// How many connections get a read buffer of full size.
const ROOMY_CONNECTIONS: usize = 128;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Serves until it is shut down or dropped.
pub struct Server {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    /// Dropping these stops them.
    _background: JoinSet<()>,
}

struct Shared {
    proxy: Arc<Proxy>,
    feed: Feed,
    tls: ArcSwapOption<rustls::ServerConfig>,
    stopping: CancellationToken,
}

impl Server {
    pub async fn start(config: Config) -> Result<Self> {
        let listener = listen(config.listen).with_context(|| {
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
        let (tracer, spans) = config.log.otlp_endpoint.as_ref().map(|_| Tracer::new()).unzip();
        let proxy = Arc::new(Proxy::new(store.clone(), settings, tracer)?);
        background.spawn(expiry::run(proxy.clone()));
        if let Some((spans, collector)) = spans.zip(config.log.otlp_endpoint) {
            background.spawn(span_export::run(proxy.clone(), spans, collector));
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
            stopping: CancellationToken::new(),
        });
        background.spawn(accept(listener, shared.clone(), config.limits.connections));
        Ok(Self { address, shared, _background: background })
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
        self.shared.tls.store(tls);
        self.shared.proxy.settings.store(Arc::new(settings));
        Ok(needs_restart)
    }

    /// Fails readiness, refuses new requests, and waits for those under way.
    pub async fn shut_down(self) {
        let proxy = &self.shared.proxy;
        let settings = self.settings();
        self.shared.stopping.cancel();
        proxy.tasks.close();
        if tokio::time::timeout(settings.config.limits.shutdown_time, proxy.tasks.wait()).await.is_err() {
            tracing::warn!("limits.shutdown_time has passed; cutting the replies still under way");
        }
        if let Some(dir) = &settings.config.plan_dir {
            _ = PlanDir::flush(dir, &proxy.store).await;
        }
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    // Accepted sockets inherit it.
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept(listener: TcpListener, shared: Arc<Shared>, limit: u32) {
    let limit = limit.min(1 << 24) as usize;
    let slots = Arc::new(Semaphore::new(limit));
    let excess = Arc::new(Semaphore::new(EXCESS_CONNECTIONS));
    loop {
        let (socket, address) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
        let (permit, is_excess) = tokio::select! {
            biased;
            Ok(permit) = slots.clone().acquire_owned() => (permit, false),
            Ok(permit) = excess.clone().acquire_owned(), if slots.available_permits() == 0 => (permit, true),
        };
        let is_one_of_many = limit - slots.available_permits() > ROOMY_CONNECTIONS;
        connection::spawn(
            shared.clone(),
            socket,
            Peer { address: address.ip(), is_excess, is_one_of_many },
            permit,
        );
    }
}

/// The loops that this cannot see are caught by `Via`.
fn refuse_self_as_upstream(routes: &Routes, address: SocketAddr) -> Result<()> {
    let is_us = |host: &str| match host.trim_matches(['[', ']']).parse::<std::net::IpAddr>() {
        Ok(ip) => ip == address.ip() || (address.ip().is_unspecified() && ip.is_loopback()),
        Err(_) => is_loopback_host(host) && (address.ip().is_loopback() || address.ip().is_unspecified()),
    };
    let mut chosen = routes.all().filter(|route| !route.is_default);
    match chosen.find(|route| route.url.port() == address.port() && is_us(route.url.host())) {
        Some(route) => bail!("the upstream {} is plantail itself; give your provider's base URL", route.url),
        None => Ok(()),
    }
}
