mod delivery;
mod rendering;
mod strict_chat;
mod strict_messages;
mod strict_responses;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Request, Response};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};

use super::{Reply, Upstream, elements, string};

/// A strict upstream that gives this reply first and "ok" ever after.
async fn strict_upstream(first: Reply) -> Upstream {
    let upstream = Upstream::start(|_| Reply::text("ok")).await.unwrap();
    upstream.push(first);
    upstream.set_strict(true);
    upstream
}

/// A GET if the body is null, otherwise a POST.
async fn send(upstream: &Upstream, route: &str, body: &Value) -> Response<Incoming> {
    let url = format!("{}/{route}", upstream.url());
    let request = if body.is_null() { Request::get(url) } else { Request::post(url) };
    let request = request.body(Full::new(Bytes::from(body.to_string()))).unwrap();
    Client::builder(TokioExecutor::new()).build_http().request(request).await.unwrap()
}

async fn text(response: Response<Incoming>) -> String {
    String::from_utf8(response.into_body().collect().await.unwrap().to_bytes().into()).unwrap()
}

async fn accepted(upstream: &Upstream, route: &str, body: &Value) -> Value {
    let response = send(upstream, route, body).await;
    let (status, text) = (response.status(), text(response).await);
    assert_eq!(status, 200, "{text}");
    serde_json::from_str(&text).unwrap()
}

async fn assert_refused(upstream: &Upstream, route: &str, body: &Value, reason: &str) {
    let response = send(upstream, route, body).await;
    assert_eq!(response.status(), 400, "{body}");
    let error: Value = serde_json::from_str(&text(response).await).unwrap();
    let message = string(&error["error"]["message"]);
    assert!(message.contains(reason), "refused for another reason: {message}");
    assert_eq!(
        error["type"] == "error",
        route == "messages",
        "only Anthropic's errors have a type"
    );
    assert_eq!(upstream.refusals().last().unwrap(), message);
}

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

fn assistant(content: impl Into<Value>) -> Value {
    json!({"role": "assistant", "content": content.into()})
}
