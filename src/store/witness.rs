//! A file in the data directory that says a store has been used from there.
//!
//! A lost store would otherwise pass for a new one, which has no gateway keys and so lets everyone in.

use std::{io::Write, path::PathBuf};

use super::{Result, StoreError};
use crate::config::Config;

const TEXT: &str = "While this file is here, plantail does not start on an empty store.\n";

pub(super) struct Witness {
    /// `None` if there is no data directory.
    path: Option<PathBuf>,
    /// From before the store was opened, since another process may be creating both.
    was_there: bool,
}

impl Witness {
    pub fn of(config: &Config) -> Self {
        let name = match &config.store.url {
            None => "had-store".to_owned(),
            Some(url) => {
                let database = url.reveal().rsplit('@').next().unwrap_or_default();
                format!("had-store-{}", &blake3::hash(database.as_bytes()).to_hex()[..8])
            }
        };
        let path = config.data_dir().ok().map(|dir| dir.join(name));
        Self { was_there: path.as_ref().is_some_and(|path| path.exists()), path }
    }

    pub fn allow_empty_store(&self) -> Result<()> {
        match self.path.as_ref().filter(|_| self.was_there) {
            None => Ok(()),
            Some(path) => Err(StoreError::new(format!(
                "it is missing or empty, and has been used before; restore it, run `plantail import`, or delete {} \
                 to start with no plans and no gateway keys",
                path.display()
            ))),
        }
    }

    /// A replica may have nowhere to write, which is no reason not to serve.
    pub fn note_store(&self, config: &Config) {
        let write = |path: &PathBuf| {
            let mut file = tempfile::NamedTempFile::new_in(config.create_data_dir()?)?;
            file.write_all(TEXT.as_bytes())?;
            anyhow::Ok(file.persist(path)?)
        };
        if let Some(Err(error)) = self.path.as_ref().filter(|_| !self.was_there).map(write) {
            tracing::debug!(%error, "cannot note that this data directory has a store");
        }
    }

    /// For an import, which is to fill the store anew.
    pub fn overlooked(self) -> Self {
        Self { was_there: false, ..self }
    }
}
