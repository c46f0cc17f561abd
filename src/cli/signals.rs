//! What the process is told from outside.

#[cfg(unix)]
use tokio::signal::unix::{self, SignalKind};

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(unix), allow(dead_code))]
pub(super) enum Signal {
    Interrupt,
    Terminate,
    HangUp,
    Quit,
    Suspend,
    Resize,
    Alarm,
    User1,
    User2,
    /// A child has stopped or ended.
    Child,
}

/// From when this is made, none of them ends the process by itself.
pub(super) struct Signals {
    #[cfg(unix)]
    streams: Vec<(Signal, unix::Signal)>,
}

impl Signal {
    pub fn asks_to_end(self) -> bool {
        matches!(self, Self::Interrupt | Self::Terminate | Self::HangUp | Self::Quit)
    }

    #[cfg(unix)]
    pub fn number(self) -> rustix::process::Signal {
        use rustix::process::Signal as Number;
        match self {
            Self::Interrupt => Number::INT,
            Self::Terminate => Number::TERM,
            Self::HangUp => Number::HUP,
            Self::Quit => Number::QUIT,
            Self::Suspend => Number::TSTP,
            Self::Resize => Number::WINCH,
            Self::Alarm => Number::ALARM,
            Self::User1 => Number::USR1,
            Self::User2 => Number::USR2,
            Self::Child => Number::CHILD,
        }
    }
}

#[cfg(unix)]
impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        Self::listen_to([Signal::Interrupt, Signal::Terminate, Signal::HangUp])
    }

    /// A handler of ours would keep a child from ignoring what we ignore, as under `nohup`. Only Linux says what that is.
    pub fn listen_as_parent() -> std::io::Result<Self> {
        use Signal::*;
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored = status
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        let is_heard =
            |signal: &Signal| ignored.unwrap_or(0) & (1 << (signal.number().as_raw() - 1)) == 0;
        let passed_on = [Interrupt, Terminate, HangUp, Quit, Suspend, Resize, Alarm, User1, User2];
        Self::listen_to(passed_on.into_iter().filter(is_heard).chain([Child]))
    }

    fn listen_to(signals: impl IntoIterator<Item = Signal>) -> std::io::Result<Self> {
        let stream =
            |number: rustix::process::Signal| unix::signal(SignalKind::from_raw(number.as_raw()));
        // With a handler, which outlives its stream, a write past the file size limit fails instead of killing us.
        drop(stream(rustix::process::Signal::XFSZ)?);
        let streams = signals.into_iter().map(|signal| Ok((signal, stream(signal.number())?)));
        Ok(Self { streams: streams.collect::<std::io::Result<_>>()? })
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
