//! Identifiers.

use std::{fmt, ops::RangeInclusive};

use serde::{Deserialize, Serialize};

/// Names a turn or a revision: microseconds, then randomness. Later ones sort later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Id(#[serde(with = "hex")] u128);

impl Id {
    pub fn new(micros: u64, random: u64) -> Self {
        Self(u128::from(micros) << 64 | u128::from(random))
    }

    /// This id, moved past `other` if a clock has stepped back.
    pub fn after(self, other: Option<Self>) -> Self {
        other.map_or(self, |other| {
            Self::new(self.micros().max(other.micros().saturating_add(1)), self.random())
        })
    }

    /// The `n`th id derived from this one.
    pub fn nth(self, n: usize) -> Self {
        Self(self.0.wrapping_add(n as u128))
    }

    pub fn micros(self) -> u64 {
        (self.0 >> 64) as u64
    }

    pub fn random(self) -> u64 {
        self.0 as u64
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }

    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(u128::from_be_bytes(bytes))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// `pt_` and 24 hexadecimal digits: safe in a header, a URL and a file name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(u128);

impl SessionId {
    pub const fn new(bits: u128) -> Self {
        Self(bits & (u128::MAX >> 32))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (first, last) = Self::beginning_with(text)?.into_inner();
        (first == last).then_some(first)
    }

    /// The ids that `text` is the start of. With fewer than four digits, it is too likely to be a name.
    pub fn beginning_with(text: &str) -> Option<RangeInclusive<Self>> {
        let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        let digits = text.strip_prefix("pt_")?;
        if !(4..=24).contains(&digits.len()) || !digits.bytes().all(is_digit) {
            return None;
        }
        let open_bits = 4 * (24 - digits.len());
        let first = u128::from_str_radix(digits, 16).ok()? << open_bits;
        Some(Self(first)..=Self(first + (1 << open_bits) - 1))
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        Self::new(u128::from_be_bytes(bytes))
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pt_{:024x}", self.0)
    }
}

impl fmt::Debug for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for SessionId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub(super) mod hex {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bits: &u128, serializer: S) -> Result<S::Ok, S::Error> {
        // A turn's record has twenty of these, and `format!` takes several times as long.
        let mut digits = [0; 32];
        for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(bits.to_be_bytes()) {
            *pair = [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
        }
        serializer.serialize_str(str::from_utf8(&digits).unwrap_or_default())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
        u128::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(D::Error::custom)
    }
}
