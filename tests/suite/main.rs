//! Tests of the built binary, against a scripted upstream. They are one program, to keep link time down.

mod gateway;
mod keeper;
mod manual;
mod people;
mod sessions;
#[cfg(unix)]
mod store;
mod support;
#[cfg(unix)]
mod trail;
mod transcripts;
mod transport;
mod turn;
