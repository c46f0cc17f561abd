//! Counts the bytes that all requests hold together.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use bytes::Bytes;
use bytesize::ByteSize;

use crate::gateway::{Code, Problem};

/// A reply this small goes straight into the socket's buffer.
const NEGLIGIBLE_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub struct Buffers(AtomicU64);

/// Gives its bytes back when dropped.
pub struct Reservation {
    buffers: Arc<Buffers>,
    limit: ByteSize,
    bytes: u64,
}

struct ReservedBytes {
    bytes: Bytes,
    _reservation: Reservation,
}

impl Buffers {
    pub fn reservation(self: &Arc<Self>, limit: ByteSize) -> Reservation {
        Reservation { buffers: self.clone(), limit, bytes: 0 }
    }

    /// A finished reply is never refused, but while a slow client holds it there is less room for others.
    pub fn count_until_sent(self: &Arc<Self>, bytes: Bytes) -> Bytes {
        if bytes.len() <= NEGLIGIBLE_BYTES {
            return bytes;
        }
        let mut reservation = self.reservation(ByteSize(u64::MAX));
        _ = reservation.add(bytes.len());
        Bytes::from_owner(ReservedBytes { bytes, _reservation: reservation })
    }

    pub fn reserved_bytes(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Reservation {
    /// For work that shares its process with no request.
    pub fn unlimited() -> Self {
        Arc::new(Buffers::default()).reservation(ByteSize(u64::MAX))
    }

    pub fn bytes(&self) -> usize {
        self.bytes as usize
    }

    /// How much more it could take now.
    pub fn room(&self) -> usize {
        self.limit.0.saturating_sub(self.buffers.reserved_bytes()).try_into().unwrap_or(usize::MAX)
    }

    pub fn refusal(&self) -> Problem {
        let message = format!(
            "with those under way, this request needs more than {} (limits.buffered); retry shortly",
            self.limit
        );
        Code::Overloaded.because(message).retry_after(1)
    }

    pub fn add(&mut self, bytes: usize) -> Result<(), Problem> {
        let fitted =
            |total: u64| total.checked_add(bytes as u64).filter(|total| *total <= self.limit.0);
        self.buffers.0.fetch_update(Relaxed, Relaxed, fitted).map_err(|_| self.refusal())?;
        self.bytes += bytes as u64;
        Ok(())
    }

    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Problem> {
        match (bytes as u64).saturating_sub(self.bytes) {
            0 => Ok(()),
            more => self.add(more as usize),
        }
    }
}

impl AsRef<[u8]> for ReservedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.buffers.0.fetch_sub(self.bytes, Relaxed);
    }
}
