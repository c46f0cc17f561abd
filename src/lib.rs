pub mod plan;
pub mod session;
pub mod turn;
pub mod wire;

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x706c_616e);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
