//! What the process is told from outside.

#[cfg(unix)]
use tokio::signal::unix::{self, SignalKind};

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(unix), allow(dead_code))]
pub(super) enum Signal {
    Interrupt,
    Terminate,
    HangUp,
}

/// From when this is made, none of them ends the process by itself.
pub(super) struct Signals {
    #[cfg(unix)]
    streams: Vec<(Signal, unix::Signal)>,
}

#[cfg(unix)]
impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        Self::listen_except(None)
    }

    /// Under `nohup`, a handler of ours would keep a child from ignoring hang-ups. Only Linux says that we are.
    pub fn listen_as_parent() -> std::io::Result<Self> {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored = status
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        let hang_up = 1 << (SignalKind::hangup().as_raw_value() - 1);
        Self::listen_except(ignored.filter(|mask| mask & hang_up != 0).map(|_| Signal::HangUp))
    }

    fn listen_except(left_alone: Option<Signal>) -> std::io::Result<Self> {
        // With a handler, which outlives its stream, a write past the file size limit fails instead of killing us.
        drop(unix::signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        let kinds = [
            (Signal::Interrupt, SignalKind::interrupt()),
            (Signal::Terminate, SignalKind::terminate()),
            (Signal::HangUp, SignalKind::hangup()),
        ];
        let handled = kinds.into_iter().filter(|(signal, _)| Some(*signal) != left_alone);
        let streams =
            handled.map(|(signal, kind)| unix::signal(kind).map(|stream| (signal, stream)));
        Ok(Self { streams: streams.collect::<Result<_, _>>()? })
    }

    pub async fn next(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            let mut streams = self.streams.iter_mut();
            let arrived = streams.find_map(|(signal, stream)| {
                stream.poll_recv(context).is_ready().then_some(*signal)
            });
            arrived.map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
        .await
    }
}

#[cfg(not(unix))]
impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self {})
    }

    pub fn listen_as_parent() -> std::io::Result<Self> {
        Self::listen()
    }

    pub async fn next(&mut self) -> Signal {
        _ = tokio::signal::ctrl_c().await;
        Signal::Interrupt
    }
}
