//! Counts the bytes that all requests hold together.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use bytesize::ByteSize;

use crate::gateway::{Code, Problem};

#[derive(Default)]
pub struct Buffers(AtomicU64);

/// Gives its bytes back when dropped.
pub struct Reservation {
    buffers: Arc<Buffers>,
    limit: ByteSize,
    held: u64,
}

impl Buffers {
    pub fn reservation(self: &Arc<Self>, limit: ByteSize) -> Reservation {
        Reservation { buffers: self.clone(), limit, held: 0 }
    }

    pub fn held(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Reservation {
    pub fn add(&mut self, bytes: usize) -> Result<(), Problem> {
        let fitted = |total: u64| total.checked_add(bytes as u64).filter(|total| *total <= self.limit.0);
        self.buffers.0.fetch_update(Relaxed, Relaxed, fitted).map_err(|_| {
            let message = format!(
                "the requests under way already fill {} (limits.buffered); retry shortly",
                self.limit
            );
            Code::Overloaded.because(message).retry_after(1)
        })?;
        self.held += bytes as u64;
        Ok(())
    }

    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Problem> {
        match (bytes as u64).saturating_sub(self.held) {
            0 => Ok(()),
            more => self.add(more as usize),
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.buffers.0.fetch_sub(self.held, Relaxed);
    }
}
