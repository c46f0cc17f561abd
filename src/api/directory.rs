//! Who is asking, and which owners and projects there are to choose from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::Scope;
use crate::gateway::{Problem, Tenant};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Access")]
pub(super) struct AccessView {
    /// Agents need a gateway key
    pub is_gateway: bool,
    /// A new session needs `?tenant=`
    pub needs_tenant: bool,
    /// The caller has the admin token
    pub is_admin: bool,
    /// The owner of the caller's gateway key, or its tenant header
    pub owner: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Owners {
    owners: Vec<Owner>,
}

#[derive(Serialize, JsonSchema)]
struct Owner {
    name: String,
    tenant: String,
    /// How many of its gateway keys are neither revoked nor expired; null if it is known by a header
    keys: Option<u64>,
    /// How many of those have used their tokens for today
    spent_keys: u64,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Projects {
    projects: Vec<String>,
}

/// Those of the gateway keys, or where there are none, those that a tenant header has named.
pub(super) async fn owners(scope: &Scope) -> Result<Owners, Problem> {
    let mut owners = BTreeMap::new();
    let owner = |name: &str, tenant: &str, keys| Owner {
        name: name.into(),
        tenant: tenant.into(),
        keys,
        spent_keys: 0,
    };
    for (key, today) in scope.store.keys(1).await?.iter().filter(|(key, _)| !key.is_for_metrics) {
        let tenant = format!("key:{}", key.owner);
        let owner = owners.entry(tenant.clone()).or_insert(owner(&key.owner, &tenant, Some(0)));
        if key.is_live() {
            owner.keys = owner.keys.map(|keys| keys + 1);
            owner.spent_keys += u64::from(key.spent_limit(today.tokens()).is_some());
        }
    }
    if owners.is_empty() {
        let tenants = match scope.tenant() {
            Some(own) => vec![own.to_owned()],
            None => scope.store.tenants().await?,
        };
        for tenant in tenants {
            if let Some(name) = Tenant::owner(&tenant) {
                owners.insert(tenant.clone(), owner(name, &tenant, None));
            }
        }
    }
    // A run's agent learns of nobody.
    owners.retain(|tenant, _| scope.run.is_none() && scope.tenant().is_none_or(|it| it == tenant));
    Ok(Owners { owners: owners.into_values().collect() })
}

pub(super) async fn projects(scope: &Scope) -> Result<Projects, Problem> {
    let projects = match &scope.run {
        Some(run) => vec![run.project.clone()],
        None => scope.store.projects(scope.tenant()).await?,
    };
    Ok(Projects { projects })
}
