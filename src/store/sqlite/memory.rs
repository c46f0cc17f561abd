//! What this process remembers of the store, and whether that is still so.
//!
//! Every commit, by any program, changes the header of SQLite's WAL index (<https://sqlite.org/walformat.html>).
//! To read that takes no lock and no connection, so a turn can do it on its own thread, even during a commit.

use std::{
    fs::File,
    io,
    mem::ManuallyDrop,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError, atomic::AtomicBool},
};

use super::files::beside;
use crate::store::journal::Recent;

pub(super) type Header = [u8; 48];

pub(super) struct Memory {
    recent: Mutex<Recent>,
    /// The header of the store that `recent` is true of, and whether all of that was folded.
    true_of: Mutex<Option<(Header, bool)>>,
    /// Our writer has the lock, or has yet to say what its commit has left.
    pub is_committing: AtomicBool,
    /// Never closed, since on Unix that would release SQLite's own locks on the file.
    index: ManuallyDrop<File>,
}

impl Memory {
    /// A connection has to be reading `database` already, so that the index exists and stays.
    pub fn of(database: &Path) -> io::Result<Self> {
        let index = ManuallyDrop::new(File::open(beside(database, "-shm"))?);
        Ok(Self {
            recent: Mutex::default(),
            true_of: Mutex::default(),
            is_committing: false.into(),
            index,
        })
    }

    pub fn recent(&self) -> MutexGuard<'_, Recent> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn current(&self) -> Option<MutexGuard<'_, Recent>> {
        let recent = self.recent();
        (recent.epoch().is_some() && self.compare().is_some()).then_some(recent)
    }

    pub fn is_all_folded(&self) -> bool {
        self.compare() == Some(true)
    }

    pub fn header(&self) -> Option<Header> {
        let mut header = [0; _];
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(&*self.index, &mut header, 0);
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(&*self.index, &mut header, 0);
        read.is_ok_and(|bytes| bytes == header.len()).then_some(header)
    }

    pub fn note_true_of(&self, header_and_is_all_folded: Option<(Header, bool)>) {
        *self.true_of() = header_and_is_all_folded;
    }

    /// Whether all is folded, unless the store has changed.
    fn compare(&self) -> Option<bool> {
        let (header, is_all_folded) = (*self.true_of())?;
        (self.header() == Some(header)).then_some(is_all_folded)
    }

    fn true_of(&self) -> MutexGuard<'_, Option<(Header, bool)>> {
        self.true_of.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
