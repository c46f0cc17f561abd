//! One HTTP/2 connection.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Incoming, client::conn::http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    task::JoinHandle,
};

use super::{patiently, text};

pub struct Link {
    sender: http2::SendRequest<Full<Bytes>>,
    connection: JoinHandle<hyper::Result<()>>,
}

impl Link {
    pub async fn over(socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Self {
        let (sender, connection) =
            http2::handshake(TokioExecutor::new(), TokioIo::new(socket)).await.unwrap();
        Self { sender, connection: tokio::spawn(connection) }
    }

    /// A `GET` if there is no body, and else a `POST`.
    pub async fn send(&mut self, url: &str, body: &str) -> Response<Incoming> {
        let request =
            Request::builder().method(if body.is_empty() { "GET" } else { "POST" }).uri(url);
        let request = request.body(Full::from(body.to_owned())).unwrap();
        patiently("a reply's head", self.sender.send_request(request)).await.unwrap()
    }

    pub async fn closed(&mut self) {
        _ = patiently("the connection to close", &mut self.connection).await.unwrap();
    }
}

/// `None` if the body breaks off.
pub async fn read_all(response: Response<Incoming>) -> Option<String> {
    Some(text(&patiently("a body's end", response.collect()).await.ok()?.to_bytes()))
}
