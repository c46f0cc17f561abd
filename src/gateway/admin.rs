//! The admin token.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result, ensure};

use super::tokens;
use crate::config::{Config, Secret};

/// The configured token, or the data directory's, which is made if there is none.
pub fn admin_token(config: &Config) -> Result<Secret> {
    if let Some(token) = &config.admin_token {
        return Ok(token.clone());
    }
    let dir = config.create_data_dir()?;
    let path = dir.join("admin-token");
    let read_or_create = || {
        if !path.try_exists()? {
            // Appears whole and private, and of processes that start together only one wins.
            let mut file = tempfile::NamedTempFile::new_in(&dir)?;
            writeln!(file, "{}", tokens::random(tokens::ADMIN_PREFIX))?;
            file.as_file().sync_all()?;
            if let Err(lost) = file.persist_noclobber(&path) {
                ensure!(lost.error.kind() == ErrorKind::AlreadyExists, lost.error);
            }
        }
        let token = std::fs::read_to_string(&path)?.trim().to_owned();
        ensure!(!token.is_empty(), "it is empty; delete it to get a new one");
        Ok(token.into())
    };
    read_or_create().with_context(|| format!("cannot use {}", path.display()))
}
