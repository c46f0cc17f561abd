//! Who is calling, what they may use, and which upstream serves them.

mod admin;
mod credentials;
pub mod ids;
mod problem;
mod quota;
mod routes;
mod run_scope;
mod run_terms;
mod scrapers;
mod session_quota;
mod target;
mod tenant;
mod tokens;
mod vendor_keys;

use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use http::{HeaderMap, request::Parts};

pub use self::{
    admin::admin_token,
    credentials::remove_parameters,
    problem::{Code, Problem},
    quota::{Quotas, TurnSlot},
    routes::{Route, Routes},
    run_scope::RunScope,
    run_terms::RunTerms,
    session_quota::{SessionQuota, SessionSlot},
    target::{Endpoint, Target},
    tenant::{
        MAX_LABEL_CHARS, PROJECT_HEADER, Tenant, check_label, check_name, check_owner, project_in,
    },
    tokens::{create_key, find_key, is_gateway_key, rotate_key},
};
use crate::{
    config::{Config, Network, Secret, Tenancy},
    session::{Sealer, Session},
    store::{self, FoundKey, Key, Store, StoreError},
};

/// How long it is believed that no gateway key exists. A key itself counts as it is stored at that moment.
const OPEN_FOR: Duration = Duration::from_millis(250);

pub struct Caller {
    pub tenant: Tenant,
    pub access: Access,
    pub sealer: Sealer,
    /// Strangers may be the same tenant, so a name would be anyone's who guessed it.
    pub is_nameless: bool,
    /// The store has failed this request already, so a turn does not wait for it again.
    pub store_failure: Option<StoreError>,
    /// The tenant's session that has the request's name, if that was read together with its key.
    pub named: Option<Box<Session>>,
}

pub enum Access {
    Admin,
    /// With the tokens that it has used today.
    Key(Key, u64),
    /// A key that is for `/metrics` alone.
    Metrics(Key),
    /// Has proved which tenant it is, by a provider's credential or through an auth proxy.
    Tenant,
    /// Has sent nothing that a web page could not, or off loopback, nothing that a stranger could not.
    Unproven,
}

/// Tells callers apart. It is rebuilt when the configuration is reloaded.
pub struct Gate {
    store: Arc<Store>,
    tenancy: Tenancy,
    trusted_proxies: Vec<Network>,
    /// Compared in constant time.
    admin_token: blake3::Hash,
    passes_keys_on: bool,
    is_loopback: bool,
    checked_at: AtomicU64,
    store_is_down: AtomicBool,
    scrapers: scrapers::Scrapers,
}

impl Gate {
    pub async fn new(
        config: &Config,
        admin_token: &Secret,
        store: Arc<Store>,
    ) -> store::Result<Self> {
        store.has_keys().await?;
        Ok(Self {
            checked_at: AtomicU64::new(0),
            store_is_down: false.into(),
            scrapers: Default::default(),
            store,
            tenancy: config.tenant.clone(),
            passes_keys_on: config.passes_keys_on,
            is_loopback: config.is_loopback(),
            trusted_proxies: config.trusted_proxies.clone(),
            admin_token: blake3::hash(admin_token.reveal().as_bytes()),
        })
    }

    /// `name` is that of the session that the request is for.
    pub async fn identify(
        &self,
        request: &Parts,
        peer: IpAddr,
        name: Option<&str>,
    ) -> Result<Caller, Problem> {
        let credentials = credentials::find(request);
        let caller = |tenant: &str, access| Caller {
            tenant: Tenant::new(&self.store, tenant),
            access,
            sealer: Sealer::new(self.store.secret(), &credentials),
            is_nameless: false,
            store_failure: None,
            named: None,
        };
        if credentials.iter().any(|credential| self.is_admin_token(credential)) {
            let tenant =
                if self.tenancy == Tenancy::Single { Tenant::SINGLE } else { Tenant::ADMIN };
            return Ok(caller(tenant, Access::Admin));
        }
        if let Some(token) = credentials.iter().find(|credential| is_gateway_key(credential))
            && (!self.passes_keys_on || self.has_keys().await)
        {
            let FoundKey { key, tokens_today, named } = self.valid_key(token, name).await?;
            let tenant = format!("key:{}", key.owner);
            let access = if key.is_for_metrics {
                Access::Metrics(key)
            } else {
                Access::Key(key, tokens_today)
            };
            return Ok(Caller { named: named.map(Box::new), ..caller(&tenant, access) });
        }
        let store_failure = self.look_for_keys().await.err();
        if self.store.is_known_to_have_keys() {
            return Err(Code::Unauthorized
                .because("this gateway needs a gateway key (`plantail keys add`) as the API key"));
        }
        let (tenant, access) = self.tenant_without_key(&credentials, request, peer)?;
        let is_nameless = !self.is_loopback && matches!(access, Access::Unproven);
        Ok(Caller { store_failure, is_nameless, ..caller(&tenant, access) })
    }

    async fn valid_key(&self, token: &[u8], name: Option<&str>) -> Result<FoundKey, Problem> {
        let refusal = |fault| {
            Code::Unauthorized.because(format!("this gateway key {fault}; ask for a new one"))
        };
        let found = find_key(&self.store, token, name)
            .await?
            .ok_or_else(|| refusal("is unknown or revoked"))?;
        match &found.key {
            key if key.is_live() => Ok(found),
            key if key.revoked_at.is_some() => {
                Err(refusal("is unknown or revoked").of_key(Some(&key.id)))
            }
            key => Err(refusal("has expired").of_key(Some(&key.id))),
        }
    }

    fn tenant_without_key(
        &self,
        credentials: &[Vec<u8>],
        request: &Parts,
        peer: IpAddr,
    ) -> Result<(String, Access), Problem> {
        match &self.tenancy {
            Tenancy::Single => Ok((Tenant::SINGLE.into(), Access::Unproven)),
            Tenancy::Credential if credentials.is_empty() => {
                Ok((Tenant::ANONYMOUS.into(), Access::Unproven))
            }
            Tenancy::Credential => {
                let hash = blake3::keyed_hash(
                    self.store.secret(),
                    &[b"credentials\n", &credentials.join(&b'\n')[..]].concat(),
                );
                let is_proof =
                    self.is_loopback || credentials.iter().any(|key| credentials::is_secret(key));
                let access = if is_proof { Access::Tenant } else { Access::Unproven };
                Ok((format!("credential:{}", &hash.to_hex()[..Tenant::CREDENTIAL_DIGITS]), access))
            }
            Tenancy::Header(_)
                if !self.trusted_proxies.iter().any(|network| network.contains(peer)) =>
            {
                Err(Code::Forbidden.because(format!(
                    "{peer} is not in trusted_proxies; go through the auth proxy"
                )))
            }
            Tenancy::Header(name) => {
                match &request.headers.get_all(name).iter().collect::<Vec<_>>()[..] {
                    [value] if (1..=256).contains(&value.len()) => {
                        Ok((format!("header:{}", value.as_bytes().escape_ascii()), Access::Tenant))
                    }
                    _ => Err(Code::Unauthorized.because(format!(
                        "the auth proxy must set one {name} header, of at most 256 bytes"
                    ))),
                }
            }
        }
    }

    /// While the store is down, the last answer stands.
    pub async fn has_keys(&self) -> bool {
        _ = self.look_for_keys().await;
        self.store.is_known_to_have_keys()
    }

    async fn look_for_keys(&self) -> store::Result<()> {
        let now = store::now();
        if self.store.is_known_to_have_keys()
            || Duration::from_micros(now.abs_diff(self.checked_at.load(SeqCst))) < OPEN_FOR
        {
            return Ok(());
        }
        // No request goes by an answer that is too old, unless there is little hope of a newer one.
        if self.store_is_down.load(SeqCst) {
            self.checked_at.store(now, SeqCst);
        }
        let found = self.store.has_keys().await;
        self.store_is_down.store(found.is_err(), SeqCst);
        self.checked_at.store(now, SeqCst);
        found.map(drop)
    }

    /// [`allows_seeds`], as of the last look for keys.
    pub fn allows_seeds(&self) -> bool {
        allows_seeds(&self.tenancy, self.store.is_known_to_have_keys())
    }

    /// Takes out of a request what is meant for us alone.
    pub fn remove_own_credentials(&self, headers: &mut HeaderMap, query: &mut Option<String>) {
        let owns_keys = self.owns_gateway_keys();
        let prefixes: &[_] = if owns_keys {
            &[tokens::ADMIN_PREFIX, tokens::KEY_PREFIX]
        } else {
            &[tokens::ADMIN_PREFIX]
        };
        credentials::remove(headers, query, |token| {
            (owns_keys && is_gateway_key(token)) || self.is_admin_token(token)
        });
        credentials::remove_mentions(headers, query, |text| tokens::appears_in(text, prefixes));
        if let Tenancy::Header(name) = &self.tenancy {
            headers.remove(name);
        }
    }

    /// Whether the request has a key for another plantail, which is then its upstream.
    pub fn is_for_another_gateway(&self, request: &Parts) -> bool {
        !self.owns_gateway_keys()
            && credentials::find(request).iter().any(|key| is_gateway_key(key))
    }

    /// Taken for an API key, such a token would be let in, and be shown nothing.
    pub fn refuse_wrong_admin_token(&self, request: &Parts) -> Result<(), Problem> {
        let is_wrong = |token: &Vec<u8>| {
            token.starts_with(tokens::ADMIN_PREFIX.as_bytes()) && !self.is_admin_token(token)
        };
        if credentials::find(request).iter().any(is_wrong) {
            return Err(
                Code::Unauthorized.because("this is not the admin token; copy it again, whole")
            );
        }
        Ok(())
    }

    fn owns_gateway_keys(&self) -> bool {
        !self.passes_keys_on || self.store.is_known_to_have_keys()
    }

    fn is_admin_token(&self, credential: &[u8]) -> bool {
        blake3::hash(credential) == self.admin_token
    }
}

/// Whether tenants are one person's API keys, so that any of them may take a plan left under a name.
pub fn allows_seeds(tenancy: &Tenancy, has_gateway_keys: bool) -> bool {
    !matches!(tenancy, Tenancy::Header(_)) && !has_gateway_keys
}

impl Caller {
    pub fn key_id(&self) -> Option<&str> {
        match &self.access {
            Access::Key(key, _) | Access::Metrics(key) => Some(&key.id),
            _ => None,
        }
    }
}
