//! plantail is a reverse proxy for LLM APIs that gives any agent a plan that outlives its context.
//!
//! Its interfaces are the command line, the configuration file and HTTP; the README leads to each.
//! This library exists for the binary, and [`main`] is all of it that will stay as it is.

mod api;
mod cli;
mod config;
mod gateway;
#[doc(hidden)]
pub mod mock;
mod plan;
mod proxy;
mod server;
mod session;
mod store;
mod telemetry;
mod turn;
mod wire;

/// Runs the `plantail` command with this process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}

/// For this repository's tests, fuzzers and benchmarks. Any of it may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::{
        config::Config,
        gateway::Tenant,
        proxy::recognise::{Place, Question, Recognised},
        store::{Commit, Store},
    };

    pub mod plan {
        pub use crate::plan::*;
    }
    pub mod session {
        pub use crate::session::*;
    }
    pub mod turn {
        pub use crate::turn::*;
    }
    pub mod wire {
        pub use crate::wire::*;
    }
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x706c_616e);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
