//! All of plantail that does no I/O. Each module uses only those listed before it.
//!
//! - [`plan`]: the items, the rule of writing them, and how a model is shown them.
//! - [`wire`]: the five APIs, read into one neutral request and reply.
//! - [`session`]: the records that are stored, and the marks that lead back to them.
//! - [`recognise`]: what kind of request this is, and which turn it continues.
//! - [`turn`]: the state machine of one request and its reply.
//!
//! This crate exists for the `plantail` binary. Any of it may change in any release.

pub mod json_tree;
pub mod plan;
pub mod recognise;
pub mod session;
pub mod text;
pub mod turn;
pub mod wire;

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x706c_616e);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
