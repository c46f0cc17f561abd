//! Tests of the built binary, against a scripted upstream. They are one program, to keep link time down.

mod support;
mod turn;
