//! Seals what the store must not be able to read, with XChaCha20-Poly1305.

use base64::prelude::{BASE64_STANDARD_NO_PAD as BASE64, Engine};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce, aead::Aead};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Id;

/// One caller's key. It comes of their credentials, which the store never has.
pub struct Sealer {
    key: [u8; 32],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sealed(String);

impl Sealer {
    /// `secret` is the store's, so that one credential gives another key in every store.
    pub fn new(secret: &[u8; 32], credentials: &[Vec<u8>]) -> Self {
        let mut hasher = blake3::Hasher::new_keyed(secret);
        hasher.update(b"seal");
        for credential in credentials {
            hasher.update(b"\n").update(credential);
        }
        Self { key: hasher.finalize().into() }
    }

    /// The id of `turn` is the nonce, so a turn may seal only one value.
    pub fn seal(&self, turn: Id, value: &impl Serialize) -> Option<Sealed> {
        let plain = serde_json::to_vec(value).ok()?;
        let sealed = self.cipher().encrypt(&nonce(turn), &plain[..]).ok()?;
        Some(Sealed(BASE64.encode(sealed)))
    }

    /// `None` if it was sealed under other credentials or by another turn, or has been changed.
    pub fn open<T: DeserializeOwned>(&self, turn: Id, sealed: &Sealed) -> Option<T> {
        let sealed = BASE64.decode(&sealed.0).ok()?;
        let plain = self.cipher().decrypt(&nonce(turn), &sealed[..]).ok()?;
        serde_json::from_slice(&plain).ok()
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&self.key.into())
    }
}

fn nonce(turn: Id) -> XNonce {
    let mut nonce = XNonce::default();
    nonce[..16].copy_from_slice(&turn.to_bytes());
    nonce
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_credential_store_and_turn_open_it() {
        let sealer = |secret, key: &str| Sealer::new(&[secret; 32], &[key.into()]);
        let turn = Id::new(1, 2);
        let sealed = sealer(0, "one").seal(turn, &"text").unwrap();
        let open = |sealer: Sealer, turn| sealer.open::<String>(turn, &sealed);

        assert_eq!(open(sealer(0, "one"), turn).as_deref(), Some("text"));
        assert_eq!(open(sealer(0, "two"), turn), None);
        assert_eq!(open(sealer(1, "one"), turn), None);
        assert_eq!(open(sealer(0, "one"), turn.nth(1)), None);
    }
}
