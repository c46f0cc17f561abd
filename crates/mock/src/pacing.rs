//! How a script wants its reply timed: delayed, paced, held at a gate or cut short.

use std::io;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

/// A test that forgets its gate fails instead of hanging.
const LONGEST_HOLD: Duration = Duration::from_secs(60);

/// Holds streams part-way until the test releases them. Clones are the same gate.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    reached: watch::Sender<bool>,
    released: watch::Sender<bool>,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn release(&self) {
        self.released.send_replace(true);
    }

    /// Waits until a stream has come to the gate.
    pub async fn reached(&self) -> io::Result<()> {
        until_set(&self.reached).await
    }
}

impl Gate {
    pub(super) async fn pass(&self) -> io::Result<()> {
        self.reached.send_replace(true);
        until_set(&self.released).await
    }
}

async fn until_set(flag: &watch::Sender<bool>) -> io::Result<()> {
    timeout(LONGEST_HOLD, flag.subscribe().wait_for(|set| *set))
        .await?
        .map(drop)
        .map_err(io::Error::other)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Pacing {
    pub delay: Duration,
    pub pause: Duration,
    pub hold: Option<(usize, Gate)>,
    pub cut: Option<(usize, Cut)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Cut {
    Broken,
    Clean,
}
