//! Whether another plantail has the store open. Each holds a shared lock on the data directory.

use std::{
    fs::{File, TryLockError},
    path::Path,
};

/// Empty where a directory cannot be locked. Every process then takes itself to be alone.
pub(super) struct Presence(Option<File>);

impl Presence {
    pub fn beside(database: &Path) -> Self {
        let directory = database.parent().and_then(|directory| File::open(directory).ok());
        Self(directory.filter(|directory| directory.lock_shared().is_ok()))
    }

    pub fn is_alone(&self) -> bool {
        let Some(directory) = &self.0 else { return true };
        let is_shared = matches!(directory.try_lock(), Err(TryLockError::WouldBlock));
        // Whatever came of that, it has given up the shared lock.
        _ = directory.lock_shared();
        !is_shared
    }
}
