//! The scenarios, and how their rounds are interleaved.

use anyhow::Result;
use clap::ValueEnum;

use crate::{
    conversation::Conversation,
    database::Database,
    figures::{Figures, Readings},
    kind::Kind,
    peer::Peer,
    plans::Plans,
    rig::{Proxy, Rig},
    script::Delivery::{self, Whole},
    tokens, trials,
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
/// A run has one plan, so it has one conversation.
const ONE_AGENT: Workload = Workload { age: 180, conversations: 1, together: 50, ..AT_TURN_40 };
const STORES: [Plans; 2] =
    [Plans { count: 10, items: 8, repeats: 20 }, Plans { count: 3000, items: 200, repeats: 20 }];
/// Opening the streams is slow, and their memory hardly varies.
const MAX_OPEN_ROUNDS: u32 = 3;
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
    /// `run --sync`, with a small file and a large one
    Sync,
    /// The plan API and the commands, on a small store and a large one
    Plans,
    /// Calls to the model and tokens added, per finished item
    Tokens,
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
            Self::Sync => "One agent",
            Self::Plans => "Plans",
            Self::Tokens => "Scripted model",
            Self::Start => "Start",
        }
    }

    pub fn label_of(self, kind: Kind) -> String {
        format!("{}, {}", self.label(), kind.label())
    }

    /// It needs a plantail that is set up for it, or that it can see into.
    pub fn starts_its_own(self) -> bool {
        matches!(self, Self::Pages | Self::Gateway | Self::Sync | Self::Plans | Self::Start)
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
        let lasting = |workload| Workload { rounds: rig.options.rounds.into(), ..workload };
        let lanes = match self {
            Self::Small => self.compare(rig, SMALL),
            Self::Medium => self.compare(rig, MEDIUM),
            Self::Large => self.compare(rig, LARGE),
            Self::Burst => self.compare(rig, streams(Delivery::Burst, 32, 5, 0)),
            Self::Paced => self.compare(rig, streams(Delivery::Paced, 8, 2, 0)),
            Self::Ttft => self.compare(rig, streams(Delivery::FirstToken, 25, 0, 2)),
            Self::Turn40 => self.every_api(rig, AT_TURN_40),
            Self::Turn400 => self.every_api(rig, lasting(AT_TURN_400)),
            Self::Pages => {
                Lane::of_builds(rig, self.label(), Kind::NoWrites, Job::Turns(PLAIN_TURNS))
            }
            Self::Sessions => crowds(),
            Self::Gateway => self.gateway(rig),
            Self::Sync => self.sync(rig, lasting(ONE_AGENT)),
            Self::Plans => stores(rig),
            Self::Tokens => return self.count_tokens(rig, figures).await,
            Self::Open | Self::Start => return self.on_fresh_processes(rig, figures).await,
        };
        interleave(lanes, rig, figures).await;
    }

    fn compare(self, rig: &Rig, workload: Workload) -> Vec<Lane> {
        // Only latency needs the direct path.
        let direct = (workload.alone > 0).then_some(Peer::Direct);
        let lane = |peer| {
            let workload = if peer == Peer::Litellm { workload.thinned() } else { workload };
            Lane { label: self.label().into(), peer, kind: peer.kind(), job: Job::Turns(workload) }
        };
        // The upstream streams only on Chat.
        let can_play = |peer: &Peer| workload.delivery == Whole || peer.kind() == Kind::Chat;
        direct.into_iter().chain(rig.options.proxies()).filter(can_play).map(lane).collect()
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

    fn sync(self, rig: &Rig, workload: Workload) -> Vec<Lane> {
        let mut lanes = self.kinds(rig, &[Kind::Chat, Kind::SmallFile, Kind::LargeFile], workload);
        // A baseline may not have `--sync`.
        lanes.retain(|lane| lane.peer == Peer::Plantail);
        lanes
    }

    fn kinds(self, rig: &Rig, kinds: &[Kind], workload: Workload) -> Vec<Lane> {
        let lanes = |&kind| Lane::of_builds(rig, &self.label_of(kind), kind, Job::Turns(workload));
        kinds.iter().flat_map(lanes).collect()
    }

    /// These are counts, which hardly vary, so there is one round.
    async fn count_tokens(self, rig: &Rig, figures: &mut Figures) {
        for kind in [Kind::Chat, Kind::LoneWrites] {
            for peer in rig.options.builds() {
                let readings = async { tokens::added(rig, &rig.start(peer, kind).await?).await };
                figures.record(&self.label_of(kind), peer, readings.await);
            }
        }
    }

    async fn on_fresh_processes(self, rig: &Rig, figures: &mut Figures) {
        // The targets for memory name only the baseline.
        let mut peers =
            if rig.options.targets { rig.options.builds() } else { rig.options.proxies() };
        peers.retain(|peer| !peer.is_logged());
        let mut rounds = rig.options.rounds;
        if self == Self::Open {
            // With its default settings, smg does not admit so many requests at once.
            peers.retain(|peer| *peer != Peer::Smg);
            rounds = rounds.min(MAX_OPEN_ROUNDS);
        }
        for round in 0..rounds {
            // LiteLLM takes many seconds to start, and minutes to open the streams.
            peers.retain(|peer| !peer.is_litellm() || (self == Self::Start && round == 0));
            for &peer in &peers {
                if !figures.has_failed(self.label(), peer) {
                    figures.record(self.label(), peer, self.trial(rig, peer).await);
                }
            }
            peers.rotate_left(1);
        }
    }

    async fn trial(self, rig: &Rig, peer: Peer) -> Result<Readings> {
        let proxy = rig.start(peer, peer.kind()).await?;
        let readings = match self {
            Self::Open => trials::open_streams(rig, &proxy, rig.options.streams).await,
            _ => trials::start(&proxy).await,
        };
        readings.map_err(|error| proxy.with_log(error))
    }
}

fn crowds() -> Vec<Lane> {
    let lane = |conversations| Lane {
        label: format!("{conversations} live sessions"),
        peer: Peer::Plantail,
        kind: Kind::Chat,
        job: Job::Turns(Workload { conversations, alone: 0, ..SMALL }),
    };
    CROWDS.map(lane).into()
}

fn stores(rig: &Rig) -> Vec<Lane> {
    let lanes = |plans: Plans| Lane::of_builds(rig, &plans.label(), Kind::Chat, Job::Plans(plans));
    STORES.into_iter().flat_map(lanes).collect()
}

/// One process, and what it does in each round.
struct Lane {
    label: String,
    peer: Peer,
    kind: Kind,
    job: Job,
}

#[derive(Clone, Copy)]
enum Job {
    Turns(Workload),
    Plans(Plans),
}

impl Lane {
    fn of_builds(rig: &Rig, label: &str, kind: Kind, job: Job) -> Vec<Self> {
        let lane = |peer| Self { label: label.into(), peer, kind, job };
        rig.options.builds().into_iter().map(lane).collect()
    }

    fn job(&self, rig: &Rig) -> Job {
        match self.job {
            job if !rig.options.smoke => job,
            Job::Turns(workload) => Job::Turns(workload.token()),
            Job::Plans(plans) => Job::Plans(plans.token()),
        }
    }

    async fn warm_up(&self, rig: &Rig) -> Result<Proxy> {
        let proxy = rig.start(self.peer, self.kind).await?;
        let outcome = match self.job(rig) {
            Job::Plans(plans) => plans.store(&proxy).await,
            // A second conversation would share the run's plan.
            Job::Turns(_) if rig.options.smoke || self.kind.is_synced() => Ok(()),
            Job::Turns(workload) => workload.token().run(&proxy).await.map(drop),
        };
        outcome.map_err(|error| proxy.with_log(error))?;
        Ok(proxy)
    }

    async fn round(
        &self,
        rig: &Rig,
        proxy: &Proxy,
        crowd: &mut Vec<Conversation>,
    ) -> Result<Readings> {
        let readings = match self.job(rig) {
            Job::Turns(workload) => workload.run_on(proxy, crowd).await,
            Job::Plans(plans) => plans.run(rig, proxy).await,
        };
        readings.map_err(|error| proxy.with_log(error))
    }
}

/// Every round visits every lane, starting one further on, so that drift in the machine falls on all alike.
async fn interleave(lanes: Vec<Lane>, rig: &Rig, figures: &mut Figures) {
    let mut running = Vec::new();
    for lane in lanes {
        match lane.warm_up(rig).await {
            Ok(proxy) => running.push((lane, proxy, Vec::new())),
            Err(error) => figures.record(&lane.label, lane.peer, Err(error)),
        }
    }
    for _ in 0..rig.options.rounds {
        for (lane, proxy, crowd) in &mut running {
            figures.record(&lane.label, lane.peer, lane.round(rig, proxy, crowd).await);
        }
        running.retain(|(lane, ..)| !figures.has_failed(&lane.label, lane.peer));
        if !running.is_empty() {
            running.rotate_left(1);
        }
    }
}
