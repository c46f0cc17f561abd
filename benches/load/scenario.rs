//! The scenarios, and how their rounds are interleaved.

use anyhow::Result;
use clap::ValueEnum;

use crate::{
    conversation::Conversation,
    database::Database,
    figures::{Figures, Readings},
    kind::Kind,
    peer::Peer,
    rig::{Proxy, Rig},
    script::Delivery::{self, Whole},
    trials,
    workload::{CONNECTIONS, Workload},
};

const KB: usize = 1024;

pub const MEDIUM: Workload = Workload {
    bytes: 128 * KB,
    age: 40,
    conversations: 64,
    together: 10,
    alone: 2,
    delivery: Whole,
    connections: CONNECTIONS,
    rounds: 1,
};
pub const SMALL: Workload =
    Workload { bytes: 4 * KB, age: 4, conversations: 200, together: 5, alone: 1, ..MEDIUM };
const LARGE: Workload =
    Workload { bytes: 1024 * KB, age: 80, conversations: 16, alone: 4, ..MEDIUM };
/// Results of about 3 KB.
const AT_TURN_40: Workload = Workload { conversations: 16, together: 20, alone: 0, ..MEDIUM };
/// Results of about 1 KB.
const AT_TURN_400: Workload =
    Workload { bytes: 512 * KB, age: 400, conversations: 8, ..AT_TURN_40 };
/// 12,288 turns, so that a round has its share of the store's upkeep. They go one at a time, so that
/// none shares a commit.
const PLAIN_TURNS: Workload =
    Workload { bytes: 32 * KB, age: 96, together: 192, alone: 0, connections: 1, ..MEDIUM };
/// How many sessions are live at once.
const CROWDS: [u64; 2] = [SMALL.conversations, 5000];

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
    /// Every API, `call_0` ids, `x-plantail: off` and a sliding window, at turn 40
    Turn40,
    /// The same at turn 400
    Turn400,
    /// Pages written for a turn that leaves the plan alone
    Pages,
    /// 5,000 live sessions
    Sessions,
    /// Named sessions with gateway keys, on SQLite and PostgreSQL
    Gateway,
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
            Self::Turn40 => "Turn 40",
            Self::Turn400 => "Turn 400",
            Self::Pages => "Plain turns",
            Self::Sessions => "Sessions",
            Self::Gateway => "Gateway",
            Self::Start => "Start",
        }
    }

    pub fn label_of(self, kind: Kind) -> String {
        format!("{}, {}", self.label(), kind.label())
    }

    /// It needs a plantail that is set up for it, or that it can see into.
    pub fn starts_its_own(self) -> bool {
        matches!(self, Self::Pages | Self::Gateway | Self::Start)
    }

    /// Another scenario takes the same path through the load test.
    pub fn differs_only_in_size(self) -> bool {
        matches!(self, Self::Small | Self::Large | Self::Paced | Self::Turn400 | Self::Sessions)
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
            Self::Turn40 => self.every_api(rig, AT_TURN_40),
            Self::Turn400 => {
                self.every_api(rig, Workload { rounds: rig.options.rounds.into(), ..AT_TURN_400 })
            }
            Self::Pages => Lane::of_builds(rig, self.label(), Kind::NoWrites, PLAIN_TURNS),
            Self::Sessions => crowds(rig),
            Self::Gateway => self.gateway(rig),
            Self::Open | Self::Start => return self.on_fresh_processes(rig, figures).await,
        };
        interleave(lanes, rig, figures).await;
    }

    fn compare(self, rig: &Rig, workload: Workload) -> Vec<Lane> {
        // Only latency needs the direct path.
        let direct = (workload.alone > 0).then_some(Peer::Direct);
        let lane = |peer| {
            let workload = if peer == Peer::Litellm { workload.thinned() } else { workload };
            Lane { label: self.label().into(), peer, kind: Kind::Chat, workload }
        };
        direct.into_iter().chain(rig.options.proxies()).map(lane).collect()
    }

    fn every_api(self, rig: &Rig, workload: Workload) -> Vec<Lane> {
        let others = if rig.options.targets { &[][..] } else { &[Kind::Off, Kind::Window] };
        self.kinds(rig, &[&[Kind::Chat][..], &Kind::LIKE_CHAT, others].concat(), workload)
    }

    fn gateway(self, rig: &Rig) -> Vec<Lane> {
        let mut lanes =
            self.kinds(rig, &[Kind::Chat, Kind::NamedAndKeyed, Kind::Postgres], AT_TURN_40);
        // There is one database, and a baseline may not know its format.
        let has_database = |peer| peer == Peer::Plantail && Database::socket().is_some();
        lanes.retain(|lane| lane.kind != Kind::Postgres || has_database(lane.peer));
        lanes
    }

    fn kinds(self, rig: &Rig, kinds: &[Kind], workload: Workload) -> Vec<Lane> {
        let lanes = |&kind| Lane::of_builds(rig, &self.label_of(kind), kind, workload);
        kinds.iter().flat_map(lanes).collect()
    }

    async fn on_fresh_processes(self, rig: &Rig, figures: &mut Figures) {
        // The targets for memory name only the baseline.
        let mut peers =
            if rig.options.targets { rig.options.builds() } else { rig.options.proxies() };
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
        let proxy = rig.start(peer, Kind::Chat).await?;
        let readings = match self {
            Self::Open => trials::open_streams(rig, &proxy, rig.options.streams).await,
            _ => trials::start(&proxy).await,
        };
        readings.map_err(|error| proxy.with_log(error))
    }
}

fn crowds(rig: &Rig) -> Vec<Lane> {
    let lanes = |conversations| {
        let workload = Workload { conversations, alone: 0, ..SMALL };
        Lane::of_builds(rig, &format!("{conversations} live sessions"), Kind::Chat, workload)
    };
    CROWDS.into_iter().flat_map(lanes).collect()
}

/// One process under one workload.
struct Lane {
    label: String,
    peer: Peer,
    kind: Kind,
    workload: Workload,
}

impl Lane {
    fn of_builds(rig: &Rig, label: &str, kind: Kind, workload: Workload) -> Vec<Self> {
        let lane = |peer| Self { label: label.into(), peer, kind, workload };
        rig.options.builds().into_iter().map(lane).collect()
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
            Ok(proxy) => running.push((lane, proxy, Vec::<Conversation>::new())),
            Err(error) => figures.record(&lane.label, lane.peer, Err(error)),
        }
    }
    for _ in 0..rig.options.rounds {
        for (Lane { label, peer, workload, .. }, proxy, crowd) in &mut running {
            let workload = if rig.options.smoke { workload.token() } else { *workload };
            figures.record(
                label,
                *peer,
                workload.run_on(proxy, crowd).await.map_err(|error| proxy.with_log(error)),
            );
        }
        running.retain(|(lane, ..)| !figures.has_failed(&lane.label, lane.peer));
        if !running.is_empty() {
            running.rotate_left(1);
        }
    }
}
