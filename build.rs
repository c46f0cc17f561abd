//! Tells the tests what this machine provides.
//!
//! A test that cannot run is reported as ignored. That is decided at compile time, so each variable becomes a `cfg`.

use std::env;

/// A variable, and the `cfg` that holds when it is set and not empty.
const PROVISIONS: [(&str, &str); 2] =
    [("PLANTAIL_TEST_POSTGRES_BIN", "has_postgres"), ("PLANTAIL_RECORDED", "has_recordings")];

fn main() {
    for (variable, cfg) in PROVISIONS {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        println!("cargo::rerun-if-env-changed={variable}");
        if env::var_os(variable).is_some_and(|value| !value.is_empty()) {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
}
