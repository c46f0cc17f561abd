//! A small HTTP/1.1 client. Each request has a connection of its own, so dropping a reply hangs up.

use std::fmt::Display;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{HeaderMap, body::Incoming};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use serde_json::Value;
use tokio::time::timeout;

use super::PATIENCE;

#[must_use]
pub struct Request(hyper::Request<Bytes>);

/// A reply whose body is still arriving.
pub struct Live {
    /// With as much of the body as has been read.
    pub so_far: Response,
    rest: Incoming,
}

#[derive(Clone, Debug, Default)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// The connection broke before the body's end.
    pub broken: bool,
}

pub fn request(method: &str, url: &str) -> Request {
    Request(hyper::Request::builder().method(method).uri(url).body(Bytes::new()).unwrap())
}

pub fn get(url: &str) -> Request {
    request("GET", url)
}

pub fn post(url: &str) -> Request {
    request("POST", url)
}

impl Request {
    /// Replaces any earlier value.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let name: hyper::header::HeaderName = name.parse().unwrap();
        self.0.headers_mut().insert(name, value.parse().unwrap());
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn header_of_bytes(mut self, name: &'static str, value: &[u8]) -> Self {
        self.0.headers_mut().insert(name, value.try_into().unwrap());
        self
    }

    pub fn body(mut self, body: impl Into<Bytes>) -> Self {
        *self.0.body_mut() = body.into();
        self
    }

    pub fn json(self, body: impl Display) -> Self {
        self.header("content-type", "application/json").body(body.to_string())
    }

    pub async fn send(self) -> Response {
        self.open().await.finish().await
    }

    /// Waits only for the headers.
    pub async fn open(self) -> Live {
        self.try_open().await.expect("no reply")
    }

    pub async fn try_open(self) -> Result<Live, hyper_util::client::legacy::Error> {
        let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build_http();
        let reply = timeout(PATIENCE, client.request(self.0.map(Full::new)))
            .await
            .expect("no headers in time");
        let (head, rest) = reply?.into_parts();
        let so_far =
            Response { status: head.status.as_u16(), headers: head.headers, ..Response::default() };
        Ok(Live { so_far, rest })
    }
}

impl Live {
    /// Reads until the body so far holds `text`.
    pub async fn until(&mut self, text: &str) {
        self.until_it(|so_far| so_far.text().contains(text)).await;
    }

    pub async fn until_it(&mut self, suffices: impl Fn(&Response) -> bool) {
        while !suffices(&self.so_far) {
            assert!(self.read().await, "the body ended too soon:\n{}", self.so_far.text());
        }
    }

    pub async fn finish(mut self) -> Response {
        while self.read().await {}
        self.so_far
    }

    /// Reads one more piece. False at the end.
    pub async fn read(&mut self) -> bool {
        let Ok(frame) = timeout(PATIENCE, self.rest.frame()).await else {
            panic!("the body stalled after:\n{}", self.so_far.text());
        };
        match frame {
            Some(Ok(frame)) => {
                self.so_far.body.extend_from_slice(&frame.into_data().unwrap_or_default())
            }
            Some(Err(_)) => self.so_far.broken = true,
            None => return false,
        }
        !self.so_far.broken
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.body) {
            Ok(json) => json,
            Err(error) => panic!("status {}, {error}: {}", self.status, self.text()),
        }
    }

    /// The JSON body of a reply that must be a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "status {}: {}", self.status, self.text());
        self.json()
    }

    /// Checks an error of the proxy's own, and gives its message.
    #[track_caller]
    pub fn assert_error(&self, status: u16, code: &str) -> String {
        let error = &super::answer::error_of(&self.json());
        assert_eq!((self.status, error["code"].as_str()), (status, Some(code)), "{error}");
        error["message"].as_str().expect("an error has a message").to_owned()
    }
}
