//! Writes the tokenizer's vocabulary, and tells the tests what this machine provides.

use std::{env, fs, path::Path};

/// A variable, and the `cfg` that holds when it is set and not empty.
const PROVISIONS: [(&str, &str); 2] =
    [("PLANTAIL_TEST_POSTGRES_BIN", "has_postgres"), ("PLANTAIL_RECORDED", "has_recordings")];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    write_vocabulary();
    // Any other build has no tests, and must not depend on their variables.
    if env::var_os("CARGO_FEATURE_INTERNALS").is_some() {
        declare_provisions();
    }
}

/// `src/plan/tokenizer.rs` reads it, and gives the format.
fn write_vocabulary() {
    let encoding = tiktoken_rs::o200k_base_singleton();
    let mut vocabulary = Vec::new();
    for token in (0..).map_while(|rank| encoding.decode_bytes(&[rank]).ok()) {
        vocabulary.push(u8::try_from(token.len()).expect("no token is over 255 bytes"));
        vocabulary.extend(token);
    }
    let directory = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&directory).join("vocabulary"), vocabulary).expect("OUT_DIR is writable");
}

/// A test that cannot run is reported as ignored. That is decided at compile time, so each variable becomes a `cfg`.
fn declare_provisions() {
    for (variable, cfg) in PROVISIONS {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        println!("cargo::rerun-if-env-changed={variable}");
        if env::var_os(variable).is_some_and(|value| !value.is_empty()) {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
}
