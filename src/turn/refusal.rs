//! What an upstream's error says about its cause.

/// An error's cause is near its start.
const MAX_READ_BYTES: usize = 16 * 1024;

/// How upstreams say that the context is full. The client has to see that, so that it compacts.
const CONTEXT_FULL: [&str; 12] = [
    "context_length",
    "context length",
    "context window",
    "context size",
    "context_size",
    "context limit",
    "maximum context",
    "prompt is too long",
    "input is too long",
    "maximum prompt length",
    "input token count",
    "reduce the length",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// Something in the request, which may be what we added.
    Request,
    /// The model got a call wrong, which says nothing about its next reply. Groq checks calls itself.
    BadCall,
    /// The upstream is busy or out of order.
    Passing,
    /// Nothing that another attempt would mend.
    Lasting,
}

pub(super) fn cause_of(status: u16, body: &[u8], is_first_round: bool) -> Cause {
    let text = String::from_utf8_lossy(&body[..body.len().min(MAX_READ_BYTES)]).to_lowercase();
    if CONTEXT_FULL.iter().any(|phrase| text.contains(phrase)) {
        return Cause::Lasting;
    }
    let of_request = if text.contains("tool_use_failed") { Cause::BadCall } else { Cause::Request };
    match status {
        400 | 422 => of_request,
        500 if is_first_round && text.contains("tool") => of_request,
        429 | 500.. => Cause::Passing,
        _ => Cause::Lasting,
    }
}
