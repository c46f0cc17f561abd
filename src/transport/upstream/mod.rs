//! The HTTP client for upstreams.

mod connector;
mod proxies;
mod reply;
mod socket;
mod upload;

use std::{
    error::Error,
    io,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use http::{
    Request, Uri,
    header::{PROXY_AUTHORIZATION, UPGRADE},
    uri::Scheme,
};
use http_body_util::BodyExt;
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioTimer},
};
use tokio::sync::watch;

use self::{
    connector::{Connector, ProxyError},
    proxies::{Proxies, is_plain},
};
pub use self::{
    reply::{ReplyBody, ReplyReader, UpstreamResponse, broken, check_size, is_labelled_stream},
    upload::Upload,
};
use super::body::Body;
use crate::{
    config::Config,
    gateway::{Code, Problem},
};

const POOL_IDLE_TIME: Duration = Duration::from_secs(60);
/// hyper queues requests behind one HTTP/2 connection's limit on streams, which is seldom below this.
const STREAMS_PER_POOL: usize = 96;
/// The most that a reply can run ahead of its client. The connection's window has room for every stream's,
/// or a few slow clients would stall all the others.
const STREAM_WINDOW: u32 = 512 * 1024;

type Pool = legacy::Client<Connector, Upload>;

pub struct Client {
    connector: Connector,
    proxies: Arc<Proxies>,
    /// For plain HTTP, and for upgrades.
    http1: Pool,
    /// A reply holds a reference to its pool, so the count of references is the count of streams.
    negotiated: Mutex<Vec<Arc<Pool>>>,
    idle_time: Duration,
}

impl Client {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let (tls, connect_time) = (config.client_tls()?, config.limits.connect_time);
        let proxies = Arc::new(Proxies::from_env());
        Ok(Self {
            http1: pool(Connector::new(tls.clone(), proxies.clone(), false, connect_time)),
            connector: Connector::new(tls, proxies.clone(), true, connect_time),
            proxies,
            negotiated: Mutex::default(),
            idle_time: config.limits.idle_time,
        })
    }

    pub async fn send(&self, mut request: Request<Upload>) -> Result<UpstreamResponse, Problem> {
        // Within a tunnel, the upstream would get the proxy's password.
        if is_plain(request.uri())
            && let Some(credential) = self
                .proxies
                .for_upstream(request.uri())
                .and_then(|proxy| proxy.basic_auth().cloned())
        {
            request.headers_mut().insert(PROXY_AUTHORIZATION, credential);
        }
        let may_use_http2 = request.uri().scheme() == Some(&Scheme::HTTPS)
            && !request.headers().contains_key(UPGRADE);
        let (pool, uri) = (may_use_http2.then(|| self.pool_with_room()), request.uri().clone());
        let (progress, mut uploads) = watch::channel(());
        let request = request.map(|body| match body {
            Upload::Other(Body::Relayed(body)) => Upload::Other(Body::Relayed(
                body.inspect_frame(move |_| _ = progress.send(())).boxed_unsync(),
            )),
            whole => whole,
        });
        let mut sent = pool.as_deref().unwrap_or(&self.http1).request(request);
        loop {
            tokio::select! {
                biased;
                sent = &mut sent => return match sent {
                    Ok(response) => Ok(response.map(|body| ReplyBody::new(body, self.idle_time, pool))),
                    Err(error) => Err(explain(&error, &uri)),
                },
                // An upstream that is still taking a long upload is not silent.
                Ok(()) = uploads.changed() => {}
                () = tokio::time::sleep(self.idle_time) => return Err(silence(self.idle_time)),
            }
        }
    }

    fn pool_with_room(&self) -> Arc<Pool> {
        let mut pools = self.negotiated.lock().unwrap_or_else(PoisonError::into_inner);
        pools
            .iter()
            .find(|pool| Arc::strong_count(pool) <= STREAMS_PER_POOL)
            .cloned()
            .unwrap_or_else(|| {
                let added = Arc::new(pool(self.connector.clone()));
                pools.push(added.clone());
                added
            })
    }
}

fn pool(connector: Connector) -> Pool {
    legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(POOL_IDLE_TIME)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        .http2_initial_connection_window_size(STREAM_WINDOW * (STREAMS_PER_POOL as u32 + 1))
        .build(connector)
}

fn explain(error: &legacy::Error, uri: &Uri) -> Problem {
    /// An I/O error's `source` skips the error that it wraps.
    fn beneath<'e>(cause: &&'e (dyn Error + 'static)) -> Option<&'e (dyn Error + 'static)> {
        match cause.downcast_ref::<io::Error>() {
            Some(cause) => cause.get_ref().map(|wrapped| wrapped as _),
            None => (*cause).source(),
        }
    }
    let host = uri.authority().map(ToString::to_string).unwrap_or_default();
    let (mut deepest, mut remedy) = (error.to_string(), "check --upstream");
    for cause in std::iter::successors(error.source(), beneath) {
        // The client's own body failed.
        if let Some(problem) = cause.downcast_ref::<Problem>() {
            return problem.clone();
        }
        let kind = cause.downcast_ref().map(io::Error::kind);
        if error.is_connect() && kind == Some(io::ErrorKind::TimedOut) {
            return Code::UpstreamTimeout
                .because(format!("no connection to {host} in time (limits.connect_time)"));
        }
        deepest = cause.to_string();
        remedy = match cause.downcast_ref() {
            Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
                "if it has its own CA, set ca_file"
            }
            Some(rustls::Error::InvalidCertificate(_)) => {
                "it needs a current server certificate for that name"
            }
            Some(rustls::Error::InvalidMessage(_)) => {
                "if it does not speak TLS, begin --upstream with http://"
            }
            _ if cause.is::<ProxyError>() && is_plain(uri) => {
                "check http_proxy, or add the host to NO_PROXY"
            }
            _ if cause.is::<ProxyError>() => "check HTTPS_PROXY, or add the host to NO_PROXY",
            _ => remedy,
        };
    }
    Code::UpstreamUnreachable.because(format!("no reply from {host}: {deepest}; {remedy}"))
}

fn silence(idle_time: Duration) -> Problem {
    let time = humantime::format_duration(idle_time);
    Code::UpstreamTimeout
        .because(format!("the upstream sent nothing for {time} (limits.idle_time)"))
}
