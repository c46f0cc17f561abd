//! plantail as a team's gateway: keys, their limits, shared upstream credentials, tenants and telemetry.

mod check;
mod key_changes;
mod keys;
pub mod operator;
mod ownership;
mod paths;
mod quotas;
mod secrets;
pub mod telemetry;
mod tenants;
mod upstreams;
