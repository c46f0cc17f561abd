//! HTTP, as far as it knows nothing of turns.

pub mod body;
pub mod headers;
pub mod upstream;
