//! plantail is a reverse proxy for LLM APIs that gives any agent a plan that outlives its context.
//!
//! Its interfaces are the command line, the configuration file and HTTP; the README leads to each.
//! This library exists for the binary, and [`main`] is its whole public surface.

mod api;
mod cli;
mod config;
mod gateway;
mod git;
mod owner_only;
mod proxy;
mod server;
mod store;
mod sync;
mod telemetry;
mod transport;
mod webhooks;

use plantail_core::{json_tree, plan, recognise, session, text, turn, wire};

/// The benchmarks fill a store with these. Any of it may change in any release.
#[doc(hidden)]
pub use self::{
    config::Config,
    gateway::Tenant,
    proxy::TenantRecords,
    store::{Filter, Stamp, Store},
};

/// Runs the `plantail` command with this process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
