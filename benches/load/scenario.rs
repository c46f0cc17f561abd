//! The scenarios, and how their rounds are interleaved.

use anyhow::Result;
use clap::ValueEnum;

use crate::{
    database::Database,
    figures::{Figures, Readings},
    kind::Kind,
    peer::Peer,
    rig::{Proxy, Rig},
    script::Delivery::{self, Whole},
    trials,
    workload::Workload,
};

const KB: usize = 1024;

pub const SMALL: Workload =
    Workload { bytes: 4 * KB, age: 4, conversations: 200, together: 5, alone: 1, delivery: Whole };
pub const MEDIUM: Workload = Workload {
    bytes: 128 * KB,
    age: 40,
    conversations: 64,
    together: 10,
    alone: 2,
    delivery: Whole,
};
const LARGE: Workload = Workload {
    bytes: 1024 * KB,
    age: 80,
    conversations: 16,
    together: 10,
    alone: 4,
    delivery: Whole,
};
/// How many sessions are live at once.
pub const CROWDS: [u64; 2] = [SMALL.conversations, 5000];
/// What the scenarios of scale multiply by ten.
const BASE: Workload = Workload {
    bytes: 32 * KB,
    age: 20,
    conversations: 16,
    together: 10,
    alone: 0,
    delivery: Whole,
};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Scenario {
    /// Requests of 4 KB
    #[value(name = "4kb")]
    Small,
    /// Requests of 128 KB
    #[value(name = "128kb")]
    Medium,
    /// Requests of 1 MB
    #[value(name = "1mb")]
    Large,
    /// Streams of 200 chunks, back to back
    Burst,
    /// Streams of 200 chunks, 2 ms apart
    Paced,
    /// Time to first token
    Ttft,
    /// 5,000 open streams
    Open,
    /// Ten times the body
    Body,
    /// Ten times the turns
    Turns,
    /// 5,000 live sessions
    Sessions,
    /// Named and keyed, `call_0` ids, Messages and PostgreSQL, beside the plain turn
    Kinds,
    /// Start to ready, and idle memory
    Start,
}

impl Scenario {
    pub fn label(self) -> &'static str {
        match self {
            Self::Small => "4 KB",
            Self::Medium => "128 KB",
            Self::Large => "1 MB",
            Self::Burst => "Burst stream",
            Self::Paced => "Paced stream",
            Self::Ttft => "First token",
            Self::Open => "Open streams",
            Self::Body => "Body",
            Self::Turns => "Turns",
            Self::Sessions => "Sessions",
            Self::Kinds => "Kinds",
            Self::Start => "Start",
        }
    }

    pub fn scaled_label(self, factor: u8) -> String {
        format!("{} ×{factor}", self.label())
    }

    pub async fn run(self, rig: &Rig, figures: &mut Figures) {
        let streams = |delivery: Delivery, conversations, together, alone| Workload {
            delivery,
            conversations,
            together,
            alone,
            ..MEDIUM
        };
        let lanes = match self {
            Self::Small => self.compare(rig, SMALL),
            Self::Medium => self.compare(rig, MEDIUM),
            Self::Large => self.compare(rig, LARGE),
            Self::Burst => self.compare(rig, streams(Delivery::Burst, 32, 5, 0)),
            Self::Paced => self.compare(rig, streams(Delivery::Paced, 8, 2, 0)),
            Self::Ttft => self.compare(rig, streams(Delivery::FirstToken, 25, 0, 2)),
            Self::Body => self.scale(BASE, Workload { bytes: BASE.bytes * 10, ..BASE }),
            Self::Turns => {
                self.scale(BASE, Workload { bytes: BASE.bytes * 10, age: BASE.age * 10, ..BASE })
            }
            Self::Sessions => crowds(),
            Self::Kinds => kinds(),
            Self::Open | Self::Start => return self.on_fresh_processes(rig, figures).await,
        };
        interleave(lanes, rig, figures).await;
    }

    fn compare(self, rig: &Rig, workload: Workload) -> Vec<Lane> {
        // Only latency needs the direct path.
        let direct = (workload.alone > 0).then_some(Peer::Direct);
        let lane = |peer| {
            let workload = if peer == Peer::Litellm { workload.thinned() } else { workload };
            Lane { label: self.label().into(), peer, kind: Kind::Plain, workload }
        };
        direct.into_iter().chain(rig.options.proxies()).map(lane).collect()
    }

    fn scale(self, base: Workload, tenfold: Workload) -> Vec<Lane> {
        let lane =
            |factor, workload| Lane::of_plantail(self.scaled_label(factor), Kind::Plain, workload);
        vec![lane(1, base), lane(10, tenfold)]
    }

    async fn on_fresh_processes(self, rig: &Rig, figures: &mut Figures) {
        let mut peers = rig.options.proxies();
        for round in 0..rig.options.rounds {
            // LiteLLM takes many seconds to start, and minutes to open the streams.
            peers.retain(|peer| *peer != Peer::Litellm || (self == Self::Start && round == 0));
            for &peer in &peers {
                if !figures.has_failed(self.label(), peer) {
                    figures.record(self.label(), peer, self.trial(rig, peer).await);
                }
            }
            peers.rotate_left(1);
        }
    }

    async fn trial(self, rig: &Rig, peer: Peer) -> Result<Readings> {
        let proxy = rig.start(peer, Kind::Plain).await?;
        let readings = match self {
            Self::Open => trials::open_streams(rig, &proxy, rig.options.streams).await,
            _ => trials::start(&proxy).await,
        };
        readings.map_err(|error| proxy.with_log(error))
    }
}

fn crowds() -> Vec<Lane> {
    let lane = |conversations| {
        let workload = Workload { conversations, alone: 0, ..SMALL };
        Lane::of_plantail(crowd_label(conversations), Kind::Plain, workload)
    };
    CROWDS.map(lane).into()
}

pub fn crowd_label(sessions: u64) -> String {
    format!("{sessions} live sessions")
}

fn kinds() -> Vec<Lane> {
    let on_sqlite = [Kind::Plain, Kind::NamedAndKeyed, Kind::RecurringIds, Kind::Messages];
    let kinds = on_sqlite.into_iter().chain(Database::socket().map(|_| Kind::Postgres));
    kinds
        .map(|kind| Lane::of_plantail(kind.label().into(), kind, Workload { alone: 0, ..MEDIUM }))
        .collect()
}

/// One process under one workload.
struct Lane {
    label: String,
    peer: Peer,
    kind: Kind,
    workload: Workload,
}

impl Lane {
    fn of_plantail(label: String, kind: Kind, workload: Workload) -> Self {
        Self { label, peer: Peer::Plantail, kind, workload }
    }

    async fn warm_up(&self, rig: &Rig) -> Result<Proxy> {
        let proxy = rig.start(self.peer, self.kind).await?;
        if !rig.options.smoke {
            self.workload.token().run(&proxy).await.map_err(|error| proxy.with_log(error))?;
        }
        Ok(proxy)
    }
}

/// Every round visits every lane, starting one further on, so that drift in the machine falls on all alike.
async fn interleave(lanes: Vec<Lane>, rig: &Rig, figures: &mut Figures) {
    let mut running = Vec::new();
    for lane in lanes {
        match lane.warm_up(rig).await {
            Ok(proxy) => running.push((lane, proxy)),
            Err(error) => figures.record(&lane.label, lane.peer, Err(error)),
        }
    }
    for _ in 0..rig.options.rounds {
        for (Lane { label, peer, workload, .. }, proxy) in &running {
            let workload = if rig.options.smoke { workload.token() } else { *workload };
            figures.record(
                label,
                *peer,
                workload.run(proxy).await.map_err(|error| proxy.with_log(error)),
            );
        }
        running.retain(|(lane, _)| !figures.has_failed(&lane.label, lane.peer));
        if !running.is_empty() {
            running.rotate_left(1);
        }
    }
}
