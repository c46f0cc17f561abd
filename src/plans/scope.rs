//! Whose plans a person may see and change.

use crate::{
    config::{Config, Tenancy},
    gateway::Tenant,
    store::Store,
};

pub enum Scope {
    Tenant(Tenant),
    /// `creates_in` is the tenant that gets a session made under a new name, if any can.
    Everyone {
        creates_in: Option<&'static str>,
    },
}

impl Scope {
    /// For someone who may see every plan, and has asked for those of `tenant`, or for all.
    pub fn of_admin(store: &Store, config: &Config, tenant: Option<&str>, allows_seeds: bool) -> Self {
        if let Some(tenant) = tenant {
            return Self::Tenant(Tenant::new(store, tenant));
        }
        let tenant = if config.tenant == Tenancy::Single { Tenant::SINGLE } else { Tenant::SEEDS };
        Self::Everyone { creates_in: allows_seeds.then_some(tenant) }
    }
}
