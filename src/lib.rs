//! plantail is a reverse proxy for LLM APIs that gives any agent a plan that outlives its context.
//!
//! Its interfaces are the command line, the configuration file and HTTP; the README leads to each.
//! This library exists for the binary, and [`main`] is its whole public surface. The `internals`
//! feature opens more of it, for this repository's tests only.

mod api;
mod cli;
mod config;
mod gateway;
mod json_tree;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod mock;
#[cfg(not(feature = "internals"))]
mod mock;
mod owner_only;
mod plan;
mod plans;
mod proxy;
mod recognise;
mod server;
mod session;
mod store;
mod telemetry;
mod text;
mod transport;
mod turn;
mod webhooks;
mod wire;

/// Runs the `plantail` command with this process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}

/// For this repository's tests, fuzzers and benchmarks. Any of it may change in any release.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::{
        config::Config,
        gateway::Tenant,
        proxy::TenantRecords,
        store::{Commit, Filter, PlanChange, Store},
    };

    pub mod plan {
        pub use crate::plan::*;
    }
    pub mod recognise {
        pub use crate::recognise::*;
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
