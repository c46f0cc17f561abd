//! Whose plans a person may see and change.

use crate::{
    config::{Config, Tenancy},
    gateway::{Problem, Tenant, allows_seeds},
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
    pub async fn of_admin(store: &Store, config: &Config, tenant: Option<&str>) -> Result<Self, Problem> {
        if let Some(tenant) = tenant {
            return Ok(Self::Tenant(Tenant::named(store, tenant).await?));
        }
        let allows_seeds = allows_seeds(&config.tenant, store.has_keys().await?);
        let tenant = if config.tenant == Tenancy::Single { Tenant::SINGLE } else { Tenant::SEEDS };
        Ok(Self::Everyone { creates_in: allows_seeds.then_some(tenant) })
    }
}
