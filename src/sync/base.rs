//! What the runs on one file and session share, in the data directory: a lock, and the last good copy of the file.
//!
//! With a copy each, one run would take another's write for a person's, and so undo a later tick.

use std::{
    fs::{self, File, TryLockError},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use crate::owner_only;

const LOCK_PATIENCE: Duration = Duration::from_secs(5);
const LOCK_PAUSE: Duration = Duration::from_millis(2);

pub(super) struct Base {
    path: PathBuf,
    /// Each run holds a shared lock on it for as long as it lives.
    presence: File,
}

/// Released when it is dropped, or when its process dies.
pub(super) struct Lock(#[expect(dead_code)] Vec<File>);

impl Base {
    pub fn open(data_dir: &Path, key: &str) -> Result<Self> {
        let folder = data_dir.join("sync");
        owner_only::create_folder(&folder)?;
        let path = folder.join(key);
        Ok(Self { presence: open_to_lock(&path.with_extension("runs"))?, path })
    }

    /// Also locks the file's `folder` where the system can, which orders runs that have different stores.
    pub fn lock(&self, folder: &Path) -> Result<Lock> {
        let files =
            [Some(open_to_lock(&self.path.with_extension("lock"))?), File::open(folder).ok()];
        let files: Vec<_> = files.into_iter().flatten().collect();
        let deadline = Instant::now() + LOCK_PATIENCE;
        for file in &files {
            while let Err(TryLockError::WouldBlock) = file.try_lock() {
                ensure!(Instant::now() < deadline, "another program has its folder locked");
                std::thread::sleep(LOCK_PAUSE);
            }
        }
        Ok(Lock(files))
    }

    /// Counts this run as present, and says whether it is the only one.
    pub fn is_alone(&self, _: &Lock) -> bool {
        _ = self.presence.unlock();
        let is_alone = self.presence.try_lock().is_ok();
        _ = self.presence.unlock();
        _ = self.presence.try_lock_shared();
        is_alone
    }

    /// Two runs that end together must not each count on the other to clear up.
    pub fn leave(&self, _: &Lock) {
        _ = self.presence.unlock();
    }

    /// `None` while there has been no file.
    pub fn read(&self, _: &Lock) -> Result<Option<Vec<u8>>> {
        match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => Ok(Some(read?)),
        }
    }

    pub fn write(&self, _: &Lock, bytes: &[u8]) -> Result<()> {
        let path = self.path.with_extension("new");
        _ = fs::remove_file(&path);
        owner_only::open_to_append(&path)?.write_all(bytes)?;
        Ok(fs::rename(path, &self.path)?)
    }

    pub fn remove(&self, _: &Lock) {
        _ = fs::remove_file(&self.path);
    }
}

/// Some systems lock only a file that is open for both reading and writing.
fn open_to_lock(path: &Path) -> std::io::Result<File> {
    owner_only::open_to_append(path)?;
    File::options().read(true).write(true).open(path)
}
