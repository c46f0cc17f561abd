//! Settings that are written as a string and checked as they are read.

use std::{
    fmt,
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    str::FromStr,
};

use http::HeaderName;
use ipnet::IpNet;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::error::ValueError;

/// Reads and writes a type through its `FromStr` and `Display`.
macro_rules! as_string {
    ($name:ty) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    };
}
pub(super) use as_string;

/// Never appears in a log or in a printed configuration.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

#[derive(Clone, Debug, PartialEq)]
pub enum Tenancy {
    Credential,
    Single,
    Header(HeaderName),
}

/// An address or a CIDR range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Network(IpNet);

as_string!(Tenancy);
as_string!(Network);

/// An address or a host name, with a port. A port alone is on loopback.
pub fn socket_address(text: &str) -> Result<SocketAddr, ValueError> {
    let text = text.trim();
    let found = match text.trim_start_matches(':').parse::<u16>() {
        Ok(port) => ("127.0.0.1", port).to_socket_addrs(),
        Err(_) => text.to_socket_addrs(),
    };
    let found = found.ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or(ValueError::NotSocketAddress)
}

pub(super) fn listen<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let written = toml::Value::deserialize(deserializer)?;
    socket_address(&written.as_str().map_or_else(|| written.to_string(), str::to_owned))
        .map_err(D::Error::custom)
}

impl Secret {
    const PLACEHOLDER: &str = "(hidden)";

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::PLACEHOLDER)
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(Self::PLACEHOLDER)
    }
}

impl FromStr for Tenancy {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.strip_prefix("header:").map(|name| name.trim().parse())) {
            ("credential", _) => Ok(Self::Credential),
            ("single", _) => Ok(Self::Single),
            (_, Some(Ok(name))) => Ok(Self::Header(name)),
            _ => Err(ValueError::NotTenancy),
        }
    }
}

impl fmt::Display for Tenancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Credential => f.write_str("credential"),
            Self::Single => f.write_str("single"),
            Self::Header(name) => write!(f, "header:{name}"),
        }
    }
}

impl Network {
    pub fn contains(self, address: IpAddr) -> bool {
        self.0.contains(&address.to_canonical())
    }
}

impl FromStr for Network {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network.map(Self).map_err(|_| ValueError::NotNetwork)
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
