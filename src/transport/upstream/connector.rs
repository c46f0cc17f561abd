//! Opens connections: TCP, through a proxy if one applies, then TLS, all within one time limit.

use std::{
    io,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use http::Uri;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::{HttpConnector, proxy::Tunnel};
use tower_service::Service;

use super::{
    proxies::{Proxies, is_plain},
    socket::Socket,
};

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
    proxies: Arc<Proxies>,
}

impl Connector {
    pub(super) fn new(
        tls: rustls::ClientConfig,
        proxies: Arc<Proxies>,
        offers_http2: bool,
        patience: Duration,
    ) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        let dialer = Dialer { tcp, proxies };
        let builder =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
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
    type Response = MaybeHttpsStream<Socket>;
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
    type Response = Socket;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.tcp.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let socket = |is_to_proxy| move |tcp| Socket { tcp, is_to_proxy };
        let Some(proxy) = self.proxies.for_upstream(&uri) else {
            return self.tcp.call(uri).map_ok(socket(false)).err_into().boxed();
        };
        if !is_plain(proxy.uri()) {
            return async { Err(ProxyError("it must have an http:// URL".into()).into()) }.boxed();
        }
        // Proxies open tunnels only to the ports of TLS.
        if is_plain(&uri) {
            let connecting = self.tcp.call(proxy.uri().clone()).map_ok(socket(true));
            return connecting.map_err(|error| ProxyError(error.to_string()).into()).boxed();
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), self.tcp.clone());
        if let Some(credential) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credential.clone());
        }
        tunnel
            .call(uri)
            .map_ok(socket(false))
            .map_err(|error| ProxyError(error.to_string()).into())
            .boxed()
    }
}
