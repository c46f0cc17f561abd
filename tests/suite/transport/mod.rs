//! Everything around a turn: connections, limits, failures, and the life of the process.

mod browser;
mod coding;
mod connections;
mod crashes;
mod demo;
mod failing_store;
mod failing_upstream;
#[cfg(target_os = "linux")]
mod growth;
mod kit;
mod lifecycle;
mod limits;
mod relaying;
mod run;
mod run_agents;
mod run_connects;
#[cfg(target_os = "linux")]
mod run_process;
mod settings;
mod slow_clients;
mod storage;
mod upstream_tls;
