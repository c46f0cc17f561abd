//! `plantail keys`.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, ensure};
use clap::{Subcommand, value_parser};
use serde_json::{Value, json};

use super::{
    settings::Location,
    terminal::{ago, inert, print, print_json, table},
};
use crate::{
    gateway,
    plans::views,
    store::{Key, KeyLimits, KeyUsage},
};

const MAX_OWNER_CHARS: usize = 200;

#[derive(Subcommand)]
pub(super) enum Keys {
    /// Make a key and print it, once. From then on, every request needs a key
    Add {
        /// Whose key it is. Keys with the same owner share their sessions
        owner: String,
        /// Counted by each replica
        #[arg(long, alias = "rpm", value_name = "N", value_parser = value_parser!(u64).range(1..))]
        requests_per_minute: Option<u64>,
        /// Counted by each replica
        #[arg(long, alias = "concurrent", value_name = "N", value_parser = value_parser!(u64).range(1..))]
        concurrent_turns: Option<u64>,
        /// Prompt and completion tokens on all replicas, renewed at midnight UTC
        #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
        tokens_per_day: Option<u64>,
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
    /// Refuse a key from now on, on every replica
    Revoke {
        /// A key's id, the key itself, or an owner for all of their keys
        key: String,
    },
}

impl Keys {
    pub async fn run(self, location: &Location) -> Result<()> {
        let (_, store) = location.open().await?;
        match self {
            Self::Add { owner, requests_per_minute, concurrent_turns, tokens_per_day, json } => {
                let is_fit = (1..=MAX_OWNER_CHARS).contains(&owner.trim().chars().count())
                    && !owner.contains(char::is_control);
                ensure!(is_fit, "the owner must be 1 to {MAX_OWNER_CHARS} characters on one line");
                let limits = KeyLimits { requests_per_minute, concurrent_turns, tokens_per_day };
                let (key, token) = gateway::create_key(&store, owner.trim().to_owned(), limits).await?;
                if json {
                    return print_json(&json!({"id": key.id, "owner": key.owner, "key": token}));
                }
                eprintln!(
                    "Made {} for {}. Use this as the API key; it will not be shown again:",
                    key.id,
                    inert(&key.owner)
                );
                print(&format!("{token}\n"))
            }
            Self::List { days, json } => match store.keys(days).await? {
                keys if json => print_json(&json!({"keys": Vec::from_iter(keys.iter().map(as_json))})),
                keys if keys.is_empty() => {
                    print("No gateway keys. Make one with `plantail keys add OWNER`.\n")
                }
                keys => print(&table(
                    ["ID", "OWNER", "STATE", "REQ/MIN", "CONCURRENT", "TOKENS/DAY", "TURNS", "TOKENS"],
                    keys.iter().map(as_row).collect(),
                )),
            },
            Self::Revoke { key: wanted } => {
                let mut keys = store.keys(1).await?;
                keys.retain(|(key, _)| key.id == wanted || key.owner == wanted);
                keys.extend(gateway::find_key(&store, wanted.as_bytes()).await?);
                ensure!(!keys.is_empty(), "no key has that id or owner; `plantail keys list` shows them");
                for (key, _) in keys {
                    store.revoke_key(&key.id).await?;
                    print(&format!("Revoked {} of {}\n", key.id, inert(&key.owner)))?;
                }
                Ok(())
            }
        }
    }
}

fn as_json((key, usage): &(Key, KeyUsage)) -> Value {
    json!({
        "id": key.id,
        "owner": key.owner,
        "created_at": views::time(key.created_at),
        "revoked_at": key.revoked_at.map(views::time),
        "limits": key.limits,
        "usage": usage,
    })
}

fn as_row((key, usage): &(Key, KeyUsage)) -> [String; 8] {
    let limit = |limit: Option<u64>| limit.map_or("-".into(), |limit| limit.to_string());
    [
        key.id.clone(),
        inert(&key.owner),
        key.revoked_at
            .map_or("active".into(), |at| format!("revoked {}", ago(UNIX_EPOCH + Duration::from_micros(at)))),
        limit(key.limits.requests_per_minute),
        limit(key.limits.concurrent_turns),
        limit(key.limits.tokens_per_day),
        usage.turns.to_string(),
        usage.tokens().to_string(),
    ]
}
