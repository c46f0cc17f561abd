//! Our own errors. Each names its cause and its remedy, and becomes HTTP only at the edge.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};

use crate::{
    store::StoreError,
    telemetry::metrics,
    wire::{Api, Failure},
};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub code: Code,
    message: String,
    retry_after: Option<u64>,
    allowed_methods: Option<Box<str>>,
    /// For the log alone.
    asker: Option<Box<Asker>>,
}

#[derive(Clone, Debug, Default)]
struct Asker {
    key: Option<String>,
    model: Option<String>,
}

macro_rules! codes {
    ($($code:ident = $status:literal $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($code,)*
        }

        impl Code {
            fn describe(self) -> (u16, &'static str) {
                match self {
                    $(Self::$code => ($status, concat!("plantail_", $name)),)*
                }
            }
        }
    };
}

codes! {
    BadRequest = 400 "bad_request",
    BadName = 400 "bad_name",
    WrongVendor = 400 "wrong_vendor",
    Unauthorized = 401 "unauthorized",
    Forbidden = 403 "forbidden",
    ForbiddenHost = 403 "forbidden_host",
    ForbiddenOrigin = 403 "forbidden_origin",
    NotFound = 404 "not_found",
    NoUpstream = 404 "no_upstream",
    MethodNotAllowed = 405 "method_not_allowed",
    RequestTimeout = 408 "request_timeout",
    NameTaken = 409 "name_taken",
    Stale = 412 "stale",
    RequestTooLarge = 413 "request_too_large",
    UnsupportedEncoding = 415 "unsupported_encoding",
    BadPlan = 422 "bad_plan",
    NoWebsocket = 426 "no_websocket",
    RateLimit = 429 "rate_limit",
    ConcurrencyLimit = 429 "concurrency_limit",
    TokenLimit = 429 "token_limit",
    SessionLimit = 429 "session_limit",
    HeadersTooLarge = 431 "headers_too_large",
    Internal = 500 "internal",
    UpstreamUnreachable = 502 "upstream_unreachable",
    UpstreamBroken = 502 "upstream_broken",
    ReplyTooLarge = 502 "reply_too_large",
    RoundLimit = 502 "round_limit",
    StoreUnavailable = 503 "store_unavailable",
    Overloaded = 503 "overloaded",
    ShuttingDown = 503 "shutting_down",
    UpstreamTimeout = 504 "upstream_timeout",
    Loop = 508 "loop",
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Problem {
        Problem {
            code: self,
            message: message.into(),
            retry_after: None,
            allowed_methods: None,
            asker: None,
        }
    }

    pub fn name(self) -> &'static str {
        self.describe().1
    }
}

impl Problem {
    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after: Some(seconds.max(1)), ..self }
    }

    pub fn wrong_method(allowed: &str, message: impl Into<String>) -> Self {
        Self { allowed_methods: Some(allowed.into()), ..Code::MethodNotAllowed.because(message) }
    }

    pub fn of_key(mut self, id: Option<&str>) -> Self {
        self.asker.get_or_insert_default().key = id.map(str::to_owned);
        self
    }

    pub fn of_model(mut self, model: Option<String>) -> Self {
        self.asker.get_or_insert_default().model = model;
        self
    }

    pub fn log_refusal(&self, request_id: &str) {
        // The other messages may quote the request.
        let is_upstreams = matches!(self.code, Code::UpstreamUnreachable | Code::UpstreamTimeout);
        let error = is_upstreams.then(|| tracing::field::display(self));
        let key = self.asker.as_ref().and_then(|asker| asker.key.as_deref());
        let model = self.asker.as_ref().and_then(|asker| asker.model.as_deref());
        tracing::warn!(request_id, code = self.code.name(), key, model, error, "refused");
    }

    /// For a stream that has begun. Counts the error, since it is about to be told.
    pub fn into_failure(self) -> Failure {
        let (status, code) = self.code.describe();
        metrics().error(code);
        Failure {
            status,
            code: code.into(),
            message: format!("plantail: {}", self.message),
            ..Failure::default()
        }
    }

    pub fn into_response(self, api: Api) -> Response<Bytes> {
        let Self { code, retry_after, .. } = self;
        let allowed =
            self.allowed_methods.as_deref().and_then(|methods| HeaderValue::from_str(methods).ok());
        let failure = self.into_failure();
        let mut response = Response::new(api.dialect().error_body(&failure).into());
        *response.status_mut() =
            StatusCode::from_u16(failure.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.extend(retry_after.map(|seconds| (header::RETRY_AFTER, seconds.into())));
        headers.extend(allowed.map(|methods| (header::ALLOW, methods)));
        match code {
            Code::NoWebsocket => {
                _ = headers.insert(header::UPGRADE, HeaderValue::from_static("HTTP/1.1"))
            }
            Code::Unauthorized => {
                _ = headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            // The SDKs retry any 5xx unless told not to.
            Code::RoundLimit | Code::Loop => {
                _ = headers.insert("x-should-retry", HeaderValue::from_static("false"))
            }
            _ => {}
        }
        response
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "the store failed");
        let message = if error.is_in_doubt {
            "the store is unavailable, and did not say whether it stored the change; look, and then retry"
        } else {
            "the store is unavailable (the log says why); retry shortly"
        };
        Code::StoreUnavailable.because(message).retry_after(1)
    }
}
