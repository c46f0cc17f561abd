//! Whose plans a person may see and change.

use crate::{
    config::{Config, Tenancy},
    gateway::Tenant,
};

pub enum Scope {
    Tenant(Tenant),
    /// `creates_in` is the tenant that gets a session made under a new name, if any can.
    Everyone {
        creates_in: Option<&'static str>,
    },
}

impl Scope {
    pub fn everyone(config: &Config, allows_seeds: bool) -> Self {
        let tenant = if config.tenant == Tenancy::Single { Tenant::SINGLE } else { Tenant::SEEDS };
        Self::Everyone { creates_in: allows_seeds.then_some(tenant) }
    }
}
