//! A scripted model server for tests and benches, as strict as the real ones.
//!
//! A script turns each request ([`Seen`]) into an API-neutral [`Reply`], which is rendered in the API
//! that was called. This crate uses nothing of plantail's, so that a mistake in
//! the proxy's reading of a wire format cannot hide behind the same mistake here.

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
mod strict;
mod table;
#[cfg(test)]
mod tests;
mod threads;
mod upstream;

pub use context::{Call, Message, Role};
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
