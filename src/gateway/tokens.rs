//! The tokens that we issue: gateway keys, which are stored by their hash, and the admin token.

use crate::store::{self, FoundKey, Key, Store};

pub(super) const KEY_PREFIX: &str = "ptk_";
pub(super) const ADMIN_PREFIX: &str = "pta_";
const DIGITS: usize = 48;

/// Stores a new gateway key. The token is given once, here.
///
/// The first key closes the gateway, so this returns only when every replica has had to notice it.
pub async fn create_key(store: &Store, terms: Key) -> store::Result<(Key, String)> {
    let (id, token) = (format!("key_{:010x}", rand::random::<u64>() >> 24), random(KEY_PREFIX));
    let key = Key { id, created_at: store::now(), ..terms };
    let is_first = !store.has_keys().await?;
    store.add_key(&key, hash(store, token.as_bytes())).await?;
    if is_first {
        tokio::time::sleep(super::OPEN_FOR).await;
    }
    Ok((key, token))
}

/// Gives the key's new token. The old one is refused from now on.
pub async fn rotate_key(store: &Store, key: &Key) -> store::Result<String> {
    let token = random(KEY_PREFIX);
    store.rehash_key(&key.id, hash(store, token.as_bytes())).await?;
    Ok(token)
}

/// The key that has this token, revoked or not, and its owner's session of this `name`.
pub async fn find_key(
    store: &Store,
    token: &[u8],
    name: Option<&str>,
) -> store::Result<Option<FoundKey>> {
    store.key(hash(store, token), name).await
}

pub fn is_gateway_key(credential: &[u8]) -> bool {
    credential.starts_with(KEY_PREFIX.as_bytes())
}

/// Whether a token of ours with one of `prefixes` is anywhere in `text`.
pub(super) fn appears_in(text: &[u8], prefixes: &[&str]) -> bool {
    memchr::memchr_iter(b'_', text).any(|at| {
        let (before, after) = text.split_at(at + 1);
        prefixes.iter().any(|prefix| before.ends_with(prefix.as_bytes()))
            && after.get(..DIGITS).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    })
}

pub(super) fn random(prefix: &str) -> String {
    format!("{prefix}{}", &blake3::Hash::from_bytes(rand::random()).to_hex()[..DIGITS])
}

fn hash(store: &Store, token: &[u8]) -> [u8; 32] {
    blake3::keyed_hash(store.secret(), &[b"gateway key\n", token].concat()).into()
}
