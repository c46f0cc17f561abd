//! Writes the tokenizer's vocabulary. `src/plan/tokenizer/mod.rs` reads it, and gives the format.

#![expect(clippy::disallowed_methods, reason = "this runs at build time")]

use std::{env, fs, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let encoding = tiktoken_rs::o200k_base_singleton();
    let mut vocabulary = Vec::new();
    for token in (0..).map_while(|rank| encoding.decode_bytes(&[rank]).ok()) {
        vocabulary.push(u8::try_from(token.len()).expect("no token is over 255 bytes"));
        vocabulary.extend(token);
    }
    let directory = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&directory).join("vocabulary"), vocabulary).expect("OUT_DIR is writable");
}
