//! Reads the store's URL and the `PG` variables as libpq does, but for one thing: with no `sslmode`, a server that is not
//! on this machine has to prove who it is.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use percent_encoding::percent_decode_str;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connector::{PostgresConnector, tls_without_verification};
use crate::{
    config::{Config, is_loopback_host},
    store::engine::{Result, StoreError},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// As `sslrootcert`, it stands for the system's roots.
const SYSTEM: &str = "system";

pub(super) fn read(
    url: &str,
    settings: &Config,
) -> Result<(tokio_postgres::Config, PostgresConnector)> {
    // The parser would take the rest of such a password for a host, and errors may quote that.
    if url.matches('@').nth(1).is_some() {
        return Err(StoreError::new("its URL has two `@`; in a user name or password, write %40"));
    }
    let (url, mode) = take_parameter(url, "sslmode");
    let (url, root) = take_parameter(&url, "sslrootcert");
    let mut config: tokio_postgres::Config = url.parse()?;
    if config.get_password().is_none_or(<[u8]>::is_empty)
        && let Some(password) = variable("PGPASSWORD")
    {
        config.password(password);
    }
    // TLS needs a name for the server.
    if config.get_hosts().is_empty() {
        for address in config.get_hostaddrs().to_vec() {
            config.host(address.to_string());
        }
    }
    let (mode, root) =
        (mode.or_else(|| variable("PGSSLMODE")), root.or_else(|| variable("PGSSLROOTCERT")));
    let connector = mode_for(&config, mode.as_deref(), root.as_deref())
        .and_then(|mode| connector(mode, root.as_deref(), settings))
        .map_err(|error| StoreError::new(format!("{error:#}")))?;
    Ok((config, connector))
}

fn mode_for(
    config: &tokio_postgres::Config,
    stated: Option<&str>,
    root: Option<&str>,
) -> anyhow::Result<Mode> {
    let stated = stated.map(str::parse::<Mode>).transpose().ok();
    let stated = stated
        .context("sslmode is one of disable, allow, prefer, require, verify-ca and verify-full")?;
    let names: Vec<_> = config.get_hosts().iter().filter_map(name_of).collect();
    let addresses = config.get_hostaddrs();
    if names.is_empty() && addresses.is_empty() {
        // A Unix socket has no TLS, whatever the mode.
        return Ok(Mode::Disable);
    }
    if root == Some(SYSTEM) {
        ensure!(
            stated.is_none_or(|mode| mode == Mode::VerifyFull),
            "sslrootcert=system needs sslmode=verify-full"
        );
        return Ok(Mode::VerifyFull);
    }
    let is_on_this_machine = names.into_iter().all(is_loopback_host)
        && addresses.iter().all(|address| address.to_canonical().is_loopback());
    Ok(stated.unwrap_or(if is_on_this_machine { Mode::Prefer } else { Mode::VerifyFull }))
}

fn name_of(host: &Host) -> Option<&str> {
    match host {
        Host::Tcp(name) => Some(name),
        #[cfg(unix)]
        Host::Unix(_) => None,
    }
}

fn connector(
    mode: Mode,
    root: Option<&str>,
    settings: &Config,
) -> anyhow::Result<PostgresConnector> {
    let root_file = match root {
        Some(SYSTEM) => None,
        Some(path) => Some(PathBuf::from(path)),
        None => dirs::home_dir()
            .map(|home| home.join(".postgresql/root.crt"))
            .filter(|path| path.exists()),
    };
    let tls = match (mode, root_file.as_ref(), &settings.ca_file) {
        (Mode::Disable, ..) | (Mode::Allow | Mode::Prefer | Mode::Require, None, _) => {
            tls_without_verification()?
        }
        (Mode::VerifyFull, None, _) => settings.client_tls()?,
        (_, Some(file), _) | (_, None, Some(file)) => {
            Config::client_tls_trusting_only(file, mode == Mode::VerifyFull)?
        }
        // Anyone can get a certificate for some name from the system's roots.
        (Mode::VerifyCa, None, None) => {
            bail!("sslmode=verify-ca needs sslrootcert, the file of the server's CA")
        }
    };
    let (first, second) = match mode {
        Mode::Disable => (SslMode::Disable, None),
        Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
        Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
        Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (SslMode::Require, None),
    };
    Ok(PostgresConnector { tls: MakeRustlsConnect::new(tls), first, second })
}

/// The URL without the parameter `name`, and its last value.
fn take_parameter(url: &str, name: &str) -> (String, Option<String>) {
    let host = url.find('@').unwrap_or(0);
    let Some(query) = url[host..].find('?').map(|at| host + at + 1) else {
        return (url.into(), None);
    };
    let value_in = |pair: &str| {
        let value = pair.strip_prefix(name)?.strip_prefix('=')?;
        Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
    };
    let pairs = url[query..].split('&');
    let others: Vec<_> = pairs.clone().filter(|pair| value_in(pair).is_none()).collect();
    (format!("{}{}", &url[..query], others.join("&")), pairs.rev().find_map(value_in))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_mode_only_a_server_on_this_machine_may_do_without_tls() {
        for (place, mode) in [
            ("localhost/db", Mode::Prefer),
            ("127.0.0.2:5433,[::1]/db", Mode::Prefer),
            #[cfg(unix)]
            ("%2Fvar%2Frun%2Fpostgresql/db", Mode::Disable),
            ("db.example.com/db", Mode::VerifyFull),
            ("10.0.0.5/db", Mode::VerifyFull),
            ("localhost,db.example.com/db", Mode::VerifyFull),
            ("localhost/db?host=db.example.com", Mode::VerifyFull),
            ("localhost/db?hostaddr=10.0.0.5", Mode::VerifyFull),
        ] {
            let config = format!("postgres://user@{place}").parse().unwrap();
            assert_eq!(mode_for(&config, None, None).unwrap(), mode, "{place}");
        }
    }

    #[test]
    fn a_password_is_not_searched_for_parameters() {
        let url = "postgres://user:a?sslmode=disable@host/db?x=1&sslmode=allow&sslmode=verify%2Dca";
        let rest = "postgres://user:a?sslmode=disable@host/db?x=1";
        assert_eq!(take_parameter(url, "sslmode"), (rest.into(), Some("verify-ca".into())));
    }
}
