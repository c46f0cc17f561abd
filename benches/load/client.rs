//! Sends a conversation's turns to one proxy, and times them.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::{
    Method, Request, Uri,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use rustls::crypto::aws_lc_rs::default_provider;
use tokio::time::timeout;

use crate::{conversation::Conversation, kind::Kind, peer::Peer, reply::Reply, script::Delivery};

const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_TURN_TIME: Duration = Duration::from_secs(60);
/// The first stream that is held waits for all the others to open.
const MAX_HELD_TIME: Duration = Duration::from_secs(600);
/// Shorter than any of the servers keeps an idle connection, so that none closes one as it is reused.
const POOL_IDLE_TIME: Duration = Duration::from_secs(3);

pub struct Client {
    http: legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    kind: Kind,
    peer: Peer,
    base_url: String,
    endpoint: Uri,
    authorization: String,
}

pub struct Timing {
    pub request_bytes: usize,
    pub first_token: Duration,
    pub whole: Duration,
}

impl Client {
    /// `base_url` is written as for an SDK.
    pub fn new(base_url: &str, key: &str, peer: Peer, kind: Kind) -> Result<Self> {
        let mut roots = rustls::RootCertStore::empty();
        if base_url.starts_with("https:") {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let tls = rustls::ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.enforce_http(false);
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1();
        Ok(Self {
            http: legacy::Client::builder(TokioExecutor::new())
                .pool_idle_timeout(POOL_IDLE_TIME)
                .build(connector.wrap_connector(tcp)),
            kind,
            peer,
            base_url: base_url.to_owned(),
            endpoint: kind.api().endpoint(base_url).parse()?,
            authorization: format!("Bearer {key}"),
        })
    }

    pub async fn is_ready(&self, url: &Uri) -> bool {
        matches!(self.http.get(url.clone()).await, Ok(response) if response.status().is_success())
    }

    /// The answer to a call that must succeed.
    pub async fn plan_api(&self, method: Method, route: &str, body: String) -> Result<String> {
        let url = format!("{}/plantail/api/{route}", self.base_url.trim_end_matches("/v1"));
        let request =
            Request::builder().method(method).uri(url).header(AUTHORIZATION, &self.authorization);
        let call = async {
            let (head, body) = self.http.request(request.body(body.into())?).await?.into_parts();
            let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
            let answer =
                String::from_utf8(body.map_err(anyhow::Error::from_boxed)?.to_bytes().into())?;
            ensure!(head.status.is_success(), "status {}: {answer:.600}", head.status);
            Ok(answer)
        };
        timeout(MAX_TURN_TIME, call).await.context("a call did not end")?
    }

    /// Plays one turn, and checks its reply.
    pub async fn turn(
        &self,
        conversation: &mut Conversation,
        delivery: Delivery,
        on_first_token: impl FnOnce(),
    ) -> Result<Timing> {
        let (cue, body) = conversation.request(delivery);
        let exchange =
            self.exchange(cue.conversation, body, delivery != Delivery::Whole, on_first_token);
        let limit = if delivery == Delivery::Held { MAX_HELD_TIME } else { MAX_TURN_TIME };
        let (reply, timing) = timeout(limit, exchange).await.context("a turn did not end")??;
        conversation.accept(&cue, reply)?;
        Ok(timing)
    }

    async fn exchange(
        &self,
        conversation: u64,
        body: Bytes,
        streams: bool,
        on_first_token: impl FnOnce(),
    ) -> Result<(Reply, Timing)> {
        let request_bytes = body.len();
        let mut request = Request::post(&self.endpoint)
            .header(CONTENT_TYPE, "application/json")
            .header(AUTHORIZATION, &self.authorization);
        if self.kind.is_named_and_keyed() {
            request = request.header("x-plantail-session", format!("load-{conversation}"));
        }
        if self.kind == Kind::Off {
            request = request.header("x-plantail", "off");
        }
        let request = request.body(Full::new(body))?;

        let started = Instant::now();
        let (head, body) = self.http.request(request).await?.into_parts();
        // LiteLLM hands to Python whatever its Rust server cannot take.
        if self.peer == Peer::LitellmRust {
            let path = head.headers.get("x-litellm-gateway");
            ensure!(path.is_some_and(|path| path == "rust"), "it took the path {path:?}");
        }
        let session = head.headers.get("x-plantail-session").and_then(|id| id.to_str().ok());
        let mut reply = Reply { session: session.map(str::to_owned), ..Reply::default() };
        let (mut body, mut buffer) = (Limited::new(body, MAX_REPLY_BYTES), Vec::new());
        let (mut first_token, mut on_first_token) = (Duration::ZERO, Some(on_first_token));
        while let Some(frame) = body.frame().await {
            let arrived = started.elapsed();
            let Ok(data) = frame.map_err(anyhow::Error::from_boxed)?.into_data() else { continue };
            buffer.extend_from_slice(&data);
            if streams && head.status.is_success() {
                reply.read_events(&mut buffer)?;
            }
            if let Some(tell) = on_first_token.take_if(|_| !reply.text.is_empty()) {
                first_token = arrived;
                tell();
            }
        }
        let timing = Timing { request_bytes, first_token, whole: started.elapsed() };

        let rest = String::from_utf8_lossy(&buffer);
        match (head.status.is_success(), streams) {
            (false, _) => bail!("status {}: {rest:.600}", head.status),
            (true, false) => self.kind.api().read(&rest, &mut reply)?,
            (true, true) => {
                ensure!(reply.is_done && rest.is_empty(), "the stream lacks its end marker")
            }
        }
        Ok((reply, timing))
    }
}
