//! plantail as a team's gateway: keys, their limits, shared upstream credentials, tenants and telemetry.

mod check;
mod ids;
mod key_changes;
mod keys;
mod names;
pub mod operator;
mod ownership;
mod paths;
mod quotas;
mod secrets;
mod seeds;
pub mod telemetry;
mod tenants;
mod upstreams;
