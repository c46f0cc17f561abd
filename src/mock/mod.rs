//! A scripted model server for tests, benches and the demo.
//!
//! A script turns each request ([`Seen`]) into an API-neutral [`Reply`], which is rendered in the API
//! that was called. The module uses nothing else from this crate, so that a mistake in
//! the proxy's reading of a wire format cannot hide behind the same mistake here.
//!
//! The demo needs only a script. What tests need besides, such as the strict validators, is compiled only
//! with the `internals` feature.

mod context;
mod delivery;
mod ids;
mod pacing;
mod render;
mod reply;
mod routes;
mod seen;
mod signature;
mod store;
#[cfg(feature = "internals")]
mod strict;
mod table;
#[cfg(test)]
mod tests;
#[cfg(feature = "internals")]
mod threads;
mod upstream;

#[cfg(feature = "internals")]
pub use context::{Call, Message, Role};
#[cfg(feature = "internals")]
pub use pacing::Gate;
pub use reply::Reply;
pub use seen::{Api, Seen};
pub use upstream::Upstream;

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

/// The elements of a JSON array; none for any other value.
fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a JSON string; empty for any other value.
fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// One failed assertion in a script should not hide the logs from the test that reports it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
