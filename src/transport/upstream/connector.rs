//! Opens connections: TCP, through `HTTPS_PROXY` if that applies, then TLS, all within one time limit.

use std::{
    io,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use http::{Uri, uri::Scheme};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::Tunnel},
        proxy::matcher::Matcher,
    },
    rt::TokioIo,
};
use tokio::net::TcpStream;
use tower_service::Service;

/// A model may think for minutes, and NAT gateways forget a silent connection.
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);

type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[error("the proxy failed ({0})")]
pub struct ProxyError(String);

#[derive(Clone)]
pub struct Connector {
    secure: HttpsConnector<Dialer>,
    patience: Duration,
}

#[derive(Clone)]
struct Dialer {
    tcp: HttpConnector,
    proxies: Arc<Matcher>,
}

impl Connector {
    pub fn new(tls: rustls::ClientConfig, offers_http2: bool, patience: Duration) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        let dialer = Dialer { tcp, proxies: Arc::new(proxies_from_env()) };
        let builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        Self {
            secure: if offers_http2 {
                builder.enable_http2().wrap_connector(dialer)
            } else {
                builder.wrap_connector(dialer)
            },
            patience,
        }
    }
}

impl Service<Uri> for Connector {
    type Response = MaybeHttpsStream<TokioIo<TcpStream>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.secure.poll_ready(context)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(self.patience, self.secure.call(uri));
        async { connecting.await.map_err(io::Error::from)? }.boxed()
    }
}

impl Service<Uri> for Dialer {
    type Response = TokioIo<TcpStream>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.tcp.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let Some(proxy) = self.proxies.intercept(&uri) else {
            return self.tcp.call(uri).err_into().boxed();
        };
        if proxy.uri().scheme() != Some(&Scheme::HTTP) {
            return async { Err(ProxyError("it must have an http:// URL".into()).into()) }.boxed();
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), self.tcp.clone());
        if let Some(credential) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credential.clone());
        }
        tunnel.call(uri).map_err(|error| ProxyError(error.to_string()).into()).boxed()
    }
}

/// `Matcher::from_env` lets an empty variable hide its other spelling, and its `*` leaves out addresses.
fn proxies_from_env() -> Matcher {
    let first_of = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|text| !text.is_empty()))
            .unwrap_or_default()
    };
    let direct = first_of(&["NO_PROXY", "no_proxy"]);
    if direct.split(',').any(|host| host.trim() == "*") {
        return Matcher::builder().build();
    }
    Matcher::builder()
        .https(first_of(&["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]))
        .no(direct)
        .build()
}
