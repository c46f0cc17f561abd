//! An error on its way to the client.

use super::{Document, Object};

/// An error, before it is given an API's shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub status: u16,
    pub code: String,
    pub message: String,
}

impl Failure {
    /// An upstream's error reply, for a client whose stream has already begun.
    pub fn from_upstream(status: u16, body: bytes::Bytes) -> Self {
        let mut failure = Self {
            status,
            code: "plantail_upstream_error".into(),
            message: format!("the upstream answered with status {status}"),
        };
        if let Ok(document) = Document::parse(body) {
            let error = document.root().get("error").or(document.root());
            for (field, value) in [(&mut failure.code, "code"), (&mut failure.message, "message")] {
                if error.get(value).is_string() {
                    *field = error.get(value).text().into_owned();
                }
            }
        }
        failure
    }

    /// The body of an error on OpenAI's APIs.
    pub(super) fn openai_body(&self) -> String {
        let kind = if self.status < 500 { "invalid_request_error" } else { "server_error" };
        let error = Object::default()
            .with_text("message", &self.message)
            .with_text("type", kind)
            .with("param", "null")
            .with_text("code", &self.code);
        Object::default().with("error", error.json()).json()
    }
}
