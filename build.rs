//! Tells the tests what this machine provides, so that one that cannot run is reported as ignored.
//!
//! `#[ignore]` is decided at compile time, so each variable becomes a `cfg`.

use std::env;

/// A variable, and the `cfg` that holds when it is set and not empty.
const PROVISIONS: [(&str, &str); 2] =
    [("PLANTAIL_TEST_POSTGRES_BIN", "has_postgres"), ("PLANTAIL_RECORDED", "has_recordings")];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Any other build has no tests, and must not depend on their variables.
    if env::var_os("CARGO_FEATURE_INTERNALS").is_none() {
        return;
    }
    for (variable, cfg) in PROVISIONS {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        println!("cargo::rerun-if-env-changed={variable}");
        if env::var_os(variable).is_some_and(|value| !value.is_empty()) {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
}
