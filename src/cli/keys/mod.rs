//! `plantail keys`.

mod terms;

use anyhow::{Result, bail, ensure};
use clap::{Subcommand, value_parser};
use serde_json::{Value, json};

use self::terms::Terms;
use super::{
    settings::Location,
    terminal::{ago, inert, print, print_json, table},
};
use crate::{
    api::Timestamp,
    gateway,
    session::Billing,
    store::{Key, Store},
};

#[derive(Subcommand)]
pub(super) enum Keys {
    /// Make a key and print it, once. From then on, every request needs a key
    Add {
        /// Whose key it is. Keys with the same owner share their sessions
        owner: String,
        #[command(flatten)]
        terms: Terms,
        /// It opens /metrics and nothing else, and does not make other requests need a key
        #[arg(long)]
        metrics_only: bool,
        #[arg(long)]
        json: bool,
    },
    /// List keys with their limits and usage
    List {
        /// Add up usage over this many days, today included
        #[arg(long, default_value_t = 1, value_parser = value_parser!(u64).range(1..))]
        days: u64,
        #[arg(long)]
        json: bool,
    },
    /// Change a key's limits or its expiry, from its next request on
    Set {
        /// A key's id, the key itself, or an owner for all of their keys
        key: String,
        #[command(flatten)]
        terms: Terms,
    },
    /// Print a new key in place of one, with its id, its limits and today's count
    Rotate {
        /// A key's id, the key itself, or an owner who has one
        key: String,
        #[arg(long)]
        json: bool,
    },
    /// Refuse a key from now on, on every replica
    Revoke {
        /// A key's id, the key itself, or an owner for all of their keys
        key: String,
    },
}

impl Keys {
    pub async fn run(self, location: &Location) -> Result<()> {
        let (_, store) = location.open().await?;
        let only_reads = matches!(self, Self::List { .. });
        self.run_on(&store).await?;
        if !only_reads {
            store.checkpoint().await;
        }
        Ok(())
    }

    async fn run_on(self, store: &Store) -> Result<()> {
        match self {
            Self::Add { owner, terms, metrics_only, json } => {
                let owner = gateway::check_owner(&owner)?.to_owned();
                let mut key = Key { owner, is_for_metrics: metrics_only, ..Key::default() };
                terms.apply_to(&mut key);
                let (key, token) = gateway::create_key(store, key).await?;
                hand_out("Made", &key, &token, json)
            }
            Self::List { days, json } => list(store.keys(days).await?, json),
            Self::Set { key: wanted, terms } => {
                ensure!(
                    terms != Terms::default(),
                    "give a limit or --expires; `plantail keys set --help` lists them"
                );
                for mut key in unrevoked(store, &wanted).await? {
                    terms.apply_to(&mut key);
                    store.update_key(&key).await?;
                    print(&format!("Changed {} of {}\n", key.id, inert(&key.owner)))?;
                }
                Ok(())
            }
            Self::Rotate { key: wanted, json } => match &unrevoked(store, &wanted).await?[..] {
                [key] if key.has_expired() => {
                    bail!(
                        "that key has expired; first run `plantail keys set {} --expires WHEN`",
                        key.id
                    )
                }
                [key] => hand_out("Rotated", key, &gateway::rotate_key(store, key).await?, json),
                several => {
                    bail!(
                        "that owner has {} keys; give an id from `plantail keys list`",
                        several.len()
                    )
                }
            },
            Self::Revoke { key: wanted } => {
                for key in matching(store, &wanted).await? {
                    store.revoke_key(&key.id).await?;
                    print(&format!("Revoked {} of {}\n", key.id, inert(&key.owner)))?;
                }
                Ok(())
            }
        }
    }
}

async fn matching(store: &Store, wanted: &str) -> Result<Vec<Key>> {
    let mut keys = Vec::from_iter(store.keys(1).await?.into_iter().map(|(key, _)| key));
    keys.retain(|key| key.id == wanted || key.owner == wanted);
    keys.extend(gateway::find_key(store, wanted.as_bytes(), None).await?.map(|found| found.key));
    ensure!(!keys.is_empty(), "no key has that id or owner; `plantail keys list` shows them");
    Ok(keys)
}

async fn unrevoked(store: &Store, wanted: &str) -> Result<Vec<Key>> {
    let mut keys = matching(store, wanted).await?;
    keys.retain(|key| key.revoked_at.is_none());
    ensure!(!keys.is_empty(), "that key is revoked; make a new one with `plantail keys add`");
    Ok(keys)
}

fn hand_out(deed: &str, key: &Key, token: &str, json: bool) -> Result<()> {
    if json {
        return print_json(&json!({"id": key.id, "owner": key.owner, "key": token}));
    }
    eprintln!(
        "{deed} {} for {}. Use this as the API key; it will not be shown again:",
        key.id,
        inert(&key.owner)
    );
    print(&format!("{token}\n"))
}

fn list(keys: Vec<(Key, Billing)>, json: bool) -> Result<()> {
    if json {
        return print_json(&json!({"keys": Vec::from_iter(keys.iter().map(as_json))}));
    }
    if keys.is_empty() {
        return print("No gateway keys. Make one with `plantail keys add OWNER`.\n");
    }
    let header = [
        "ID",
        "OWNER",
        "STATE",
        "REQ/MIN",
        "CONCURRENT",
        "TOKENS/DAY",
        "TURNS",
        "TOKENS",
        "EXPIRES",
    ];
    print(&table(header, keys.iter().map(as_row).collect()))
}

fn as_json((key, usage): &(Key, Billing)) -> Value {
    json!({
        "id": key.id,
        "owner": key.owner,
        "created_at": Timestamp::new(key.created_at),
        "revoked_at": key.revoked_at.map(Timestamp::new),
        "expires_at": key.expires_at.map(Timestamp::new),
        "metrics_only": key.is_for_metrics,
        "limits": key.limits,
        "usage": {
            "turns": usage.turns,
            "rounds": usage.rounds,
            "prompt_tokens": usage.prompt_tokens,
            "cached_tokens": usage.cached_tokens,
            "completion_tokens": usage.completion_tokens,
        },
    })
}

fn as_row((key, usage): &(Key, Billing)) -> [String; 9] {
    let limit = |limit: Option<u64>| limit.map_or("-".into(), |limit| limit.to_string());
    let state = match key.revoked_at {
        Some(at) => format!("revoked {}", ago(Timestamp::new(at))),
        None if key.has_expired() => "expired".into(),
        None if key.is_for_metrics => "metrics only".into(),
        None => "active".into(),
    };
    [
        key.id.clone(),
        inert(&key.owner),
        state,
        limit(key.limits.requests_per_minute),
        limit(key.limits.concurrent_turns),
        limit(key.limits.tokens_per_day),
        usage.turns.to_string(),
        usage.tokens().to_string(),
        key.expires_at.map(|at| Timestamp::new(at).to_string()).unwrap_or_default(),
    ]
}
