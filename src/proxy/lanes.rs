//! Where work runs. A large request keeps a thread busy for long, so all such share one that serves nothing else.
//!
//! That also bounds the copies that they make as they go, since only one of them runs at a time.

use std::{io, panic::AssertUnwindSafe};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream};
use tokio::{runtime::Handle, sync::mpsc};

/// Work that holds less than this is over in some tens of milliseconds, whatever its shape.
const LARGE_BYTES: usize = 4 << 20;

pub struct Lanes {
    /// `limits.buffered` bounds it, since all the work in it holds so many bytes.
    slow: mpsc::UnboundedSender<BoxFuture<'static, ()>>,
}

impl Lanes {
    /// The thread ends when this is dropped. Its sockets, timers and tasks are those of the caller's runtime.
    pub fn start() -> io::Result<Self> {
        let (slow, mut queue) = mpsc::unbounded_channel::<BoxFuture<'static, ()>>();
        let runtime = Handle::current();
        std::thread::Builder::new().name("slow-lane".into()).spawn(move || {
            let work = stream::poll_fn(|context| queue.poll_recv(context));
            runtime.block_on(
                work.for_each_concurrent(None, |work| {
                    AssertUnwindSafe(work).catch_unwind().map(drop)
                }),
            );
        })?;
        Ok(Self { slow })
    }

    /// Runs `work`, which holds so many `bytes`, as a task of its own.
    pub fn spawn(&self, bytes: usize, work: impl Future<Output = ()> + Send + 'static) {
        // Boxed in either lane, since a task is copied as it is spawned and a turn's is large.
        let work = work.boxed();
        if bytes < LARGE_BYTES {
            tokio::spawn(work);
        } else {
            _ = self.slow.send(work);
        }
    }

    /// Runs `work`, which holds so many `bytes`, for as long as the caller waits for it.
    pub async fn run<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl Future<Output = T> + Send + 'static,
    ) -> T {
        if bytes < LARGE_BYTES {
            return work.await;
        }
        let (work, outcome) = work.remote_handle();
        self.spawn(bytes, work);
        outcome.await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn large_work_that_holds_its_thread_does_not_hold_the_runtime() {
        let lanes = Lanes::start().unwrap();
        let (release, released) = std::sync::mpsc::channel();
        let large = lanes.run(LARGE_BYTES, async move {
            released.recv_timeout(std::time::Duration::from_secs(60))
        });
        let small = lanes.run(0, async move { release.send(()) });
        assert_eq!(tokio::join!(biased; large, small), (Ok(()), Ok(())));
    }

    #[tokio::test]
    async fn a_panic_does_not_end_the_slow_lane() {
        let lanes = Lanes::start().unwrap();
        lanes.spawn(LARGE_BYTES, async { panic!("a bug") });
        assert_eq!(lanes.run(LARGE_BYTES, async { 7 }).await, 7);
    }
}
