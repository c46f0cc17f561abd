//! The HTTP client for upstreams.

mod connector;
mod reply;

use std::{
    error::Error,
    io,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use http::{Request, header::UPGRADE, uri::Scheme};
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioTimer},
};

use self::connector::Connector;
pub use self::reply::{Reader, Reply, ReplyBody, broken, check_size, is_event_stream};
use super::body::Body;
use crate::{
    config::Config,
    gateway::{Code, Problem},
};

const POOL_IDLE_TIME: Duration = Duration::from_secs(60);
/// hyper queues requests behind one HTTP/2 connection's limit on streams, which is seldom below this.
const STREAMS_PER_POOL: usize = 96;

type Pool = legacy::Client<Connector, Body>;

pub struct Client {
    connector: Connector,
    /// For plain HTTP, and for upgrades.
    http1: Pool,
    /// A reply holds a reference to its pool, so the count of references is the count of streams.
    negotiated: Mutex<Vec<Arc<Pool>>>,
    idle_time: Duration,
}

impl Client {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let (tls, connect_time) = (config.client_tls()?, config.limits.connect_time);
        Ok(Self {
            http1: pool(Connector::new(tls.clone(), false, connect_time)),
            connector: Connector::new(tls, true, connect_time),
            negotiated: Mutex::default(),
            idle_time: config.limits.idle_time,
        })
    }

    pub async fn send(&self, request: Request<Body>) -> Result<Reply, Problem> {
        let may_use_http2 =
            request.uri().scheme() == Some(&Scheme::HTTPS) && !request.headers().contains_key(UPGRADE);
        let (pool, host) = (may_use_http2.then(|| self.pool_with_room()), request.uri().authority().cloned());
        let sent = pool.as_deref().unwrap_or(&self.http1).request(request);
        match tokio::time::timeout(self.idle_time, sent).await {
            Ok(Ok(response)) => Ok(response.map(|body| ReplyBody::new(body, self.idle_time, pool))),
            Ok(Err(error)) => {
                let host = host.map(|host| host.to_string()).unwrap_or_default();
                let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
                let timed_out = |cause: &(dyn Error + 'static)| {
                    cause
                        .downcast_ref()
                        .is_some_and(|cause: &io::Error| cause.kind() == io::ErrorKind::TimedOut)
                };
                Err(match error.is_connect() && causes.clone().any(timed_out) {
                    true => Code::UpstreamTimeout
                        .because(format!("no connection to {host} in time (limits.connect_time)")),
                    false => {
                        let cause = causes.by_ref().last().map_or(error.to_string(), ToString::to_string);
                        let remedy = if cause.contains("certificate") {
                            "if it has its own CA, set ca_file"
                        } else {
                            "check --upstream"
                        };
                        Code::UpstreamUnreachable.because(format!("no reply from {host}: {cause}; {remedy}"))
                    }
                })
            }
            Err(_) => Err(silence(self.idle_time)),
        }
    }

    fn pool_with_room(&self) -> Arc<Pool> {
        let mut pools = self.negotiated.lock().unwrap_or_else(PoisonError::into_inner);
        pools.iter().find(|pool| Arc::strong_count(pool) <= STREAMS_PER_POOL).cloned().unwrap_or_else(|| {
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
        .build(connector)
}

fn silence(idle_time: Duration) -> Problem {
    let time = humantime::format_duration(idle_time);
    Code::UpstreamTimeout.because(format!("the upstream sent nothing for {time} (limits.idle_time)"))
}
