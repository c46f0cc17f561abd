//! A scripted model server for tests, benches and the demo.
//!
//! A script turns each request ([`Seen`]) into an API-neutral [`Reply`], which is rendered as Chat
//! Completions, Responses or Messages. The module uses nothing else from this crate, so that a mistake in
//! the proxy's reading of a wire format cannot hide behind the same mistake here.

mod context;
mod delivery;
mod ids;
mod render;
mod reply;
mod routes;
mod seen;
mod signature;
mod store;
mod strict;
#[cfg(test)]
mod tests;
mod upstream;

pub use context::{Call, Message, Role};
pub use delivery::Gate;
pub use reply::Reply;
pub use seen::{Api, Seen};
pub use upstream::Upstream;

use serde_json::Value;

/// The elements of a JSON array; none for any other value.
fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a JSON string; empty for any other value.
fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
