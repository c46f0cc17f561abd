#![allow(dead_code, unused_imports)]
#[doc(hidden)]
pub mod mock;
mod plan;
mod session;
mod turn;
mod wire;

/// For this repository's tests, fuzzers and benchmarks. Any of it may change in any release.
#[doc(hidden)]
pub mod internals {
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
