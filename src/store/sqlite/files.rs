//! The database's files. SQLite goes on writing to one that has been deleted, where nobody would find it again.

use std::path::{Path, PathBuf};

use crate::store::engine::{Result, StoreError};

/// Each with its identity when it was opened.
#[derive(Default)]
pub(super) struct Files(Vec<(PathBuf, u64)>);

impl Files {
    pub fn of(database: &Path) -> Self {
        let known = |path: PathBuf| identity(&path).map(|identity| (path, identity));
        Self([database.into(), beside(database, "-wal")].into_iter().filter_map(known).collect())
    }

    pub fn check_in_place(&self) -> Result<()> {
        match self.0.iter().find(|(path, opened)| identity(path) != Some(*opened)) {
            None => Ok(()),
            Some((path, _)) => Err(StoreError::new(format!(
                "{} has been deleted or replaced; stop plantail, and restore it",
                path.display()
            ))),
        }
    }
}

/// SQLite keeps its other files beside the one that a link leads to.
pub(super) fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.canonicalize().unwrap_or_else(|_| database.into()).into_os_string();
    path.push(suffix);
    path.into()
}

#[cfg(unix)]
fn identity(path: &Path) -> Option<u64> {
    path.metadata().ok().as_ref().map(std::os::unix::fs::MetadataExt::ino)
}

/// Windows lets nobody delete a file that SQLite has open.
#[cfg(not(unix))]
fn identity(_: &Path) -> Option<u64> {
    None
}

/// SQLite gives its other files the mode of this one.
pub(super) fn create_private(path: &Path) -> std::io::Result<()> {
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
