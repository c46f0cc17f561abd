//! One round against one proxy: grows new conversations to the size under test, then measures their next turns.

use std::fs;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;

use crate::{
    client::Timing,
    conversation::{Conversation, Shape},
    database::Database,
    figures::{Measure, Readings, quantile},
    kind::Kind,
    peer::SYNCED_FILE,
    rig::Proxy,
    script::{Delivery, STEPS_AHEAD},
};

pub const CONNECTIONS: usize = 8;
const PAGE_BYTES: f64 = 4096.0;

#[derive(Clone, Copy)]
pub struct Workload {
    /// The mean size of the measured requests.
    pub bytes: usize,
    /// The turn in the middle of the measured ones.
    pub age: u64,
    pub conversations: u64,
    /// Turns of each conversation that are sent over all the connections, for CPU.
    pub together: u64,
    /// Turns that are sent one at a time, for latency without queueing: this many before those, and again after.
    pub alone: u64,
    pub delivery: Delivery,
    pub connections: usize,
    /// How many rounds the same conversations go on for, where growing new ones takes too long.
    pub rounds: u64,
}

impl Workload {
    /// Requests of the same size, but few.
    pub fn thinned(self) -> Self {
        Self { conversations: 4, together: self.together.min(2), alone: self.alone.min(1), ..self }
    }

    /// Enough to see that it works.
    pub fn token(self) -> Self {
        Self { age: 4, rounds: 1, together: self.together.min(1), ..self.thinned() }
    }

    /// One round, on new conversations.
    pub async fn run(self, proxy: &Proxy) -> Result<Readings> {
        self.run_on(proxy, &mut Vec::new()).await
    }

    /// One round. It leaves in `crowd` the conversations that the next is to go on with.
    pub async fn run_on(self, proxy: &Proxy, crowd: &mut Vec<Conversation>) -> Result<Readings> {
        // Each round opens its connections with a turn that is not measured.
        let measured = (self.together + 2 * self.alone + 1) * self.rounds - 1;
        let first = self.age.saturating_sub(measured / 2).max(1);
        let mut unmeasured = 1;
        if crowd.is_empty() {
            let middle = first as f64 + (measured - 1) as f64 / 2.0;
            let shape = Shape::new(proxy.kind, proxy.plans(), self.bytes, middle);
            // Only plantail remembers earlier turns.
            unmeasured = if proxy.plans() { first } else { 1 };
            let new = |phase| Conversation::new(&shape, phase, first - unmeasured);
            crowd.extend((0..self.conversations).map(new));
        }
        play(proxy, crowd, unmeasured, self.connections, Delivery::Whole).await?;
        let readings = self.measure(proxy, crowd).await?;
        if let Some(before) = proxy.kind.synced_file() {
            let file = fs::read_to_string(proxy.dir()?.join(SYNCED_FILE))?;
            let newest = format!("Step {}:", crowd[0].step() + STEPS_AHEAD);
            ensure!(file.contains(&newest), "the plan's file lacks {newest:?}");
            ensure!(file.len() > before.len(), "the plan's file has lost what it began with");
        }
        crowd.retain(|conversation| conversation.turn() < first + measured);
        Ok(readings)
    }

    async fn measure(self, proxy: &Proxy, crowd: &mut [Conversation]) -> Result<Readings> {
        let mut alone = play(proxy, crowd, self.alone, 1, self.delivery).await?;
        let round_trips = || proxy.database.as_ref().map(Database::round_trips);
        let (before, trips_before) = (proxy.cpu_times().await?, round_trips());
        let stored_before = proxy.stored_bytes();
        let together = play(proxy, crowd, self.together, self.connections, self.delivery).await?;
        let (after, trips_after) = (proxy.cpu_times().await?, round_trips());
        let stored = stored_before.zip(proxy.stored_bytes());
        alone.extend(play(proxy, crowd, self.alone, 1, self.delivery).await?);

        let bytes: usize = alone.iter().chain(&together).map(|timing| timing.request_bytes).sum();
        let mut readings =
            vec![(Measure::Size, bytes as f64 / 1024.0 / (alone.len() + together.len()) as f64)];
        if let Some((before, after)) = before.zip(after).filter(|_| !together.is_empty()) {
            readings.push((
                Measure::Cpu,
                after.since(&before).as_secs_f64() * 1e6 / together.len() as f64,
            ));
        }
        if let Some((before, after)) =
            stored.filter(|(before, after)| proxy.kind == Kind::NoWrites && after > before)
        {
            let pages = (after - before) as f64 / PAGE_BYTES;
            readings.push((Measure::Pages, pages / together.len() as f64));
        }
        if let Some((before, after)) = trips_before.zip(trips_after) {
            readings.push((Measure::RoundTrips, (after - before) as f64 / together.len() as f64));
        }
        let micros = |time: fn(&Timing) -> std::time::Duration, share| {
            quantile(
                &alone.iter().map(|timing| time(timing).as_secs_f64() * 1e6).collect::<Vec<_>>(),
                share,
            )
        };
        match self.delivery {
            _ if alone.is_empty() => {}
            Delivery::FirstToken => readings.extend([
                (Measure::FirstTokenP50, micros(|timing| timing.first_token, 0.5)),
                (Measure::FirstTokenP99, micros(|timing| timing.first_token, 0.99)),
            ]),
            _ => readings.extend([
                (Measure::LatencyP50, micros(|timing| timing.whole, 0.5)),
                (Measure::LatencyP99, micros(|timing| timing.whole, 0.99)),
            ]),
        }
        readings.extend(proxy.resident_kib()?.map(|kib| (Measure::Memory, kib / 1024.0)));
        Ok(readings)
    }
}

/// Each connection takes its share of the conversations in rotation, so that none has two turns running.
pub async fn play(
    proxy: &Proxy,
    crowd: &mut [Conversation],
    turns: u64,
    connections: usize,
    delivery: Delivery,
) -> Result<Vec<Timing>> {
    let shares = crowd.chunks_mut(crowd.len().div_ceil(connections)).map(async |share| {
        let mut timings = Vec::new();
        for _ in 0..turns {
            for conversation in &mut *share {
                timings.push(proxy.client.turn(conversation, delivery, || ()).await?);
            }
        }
        anyhow::Ok(timings)
    });
    Ok(try_join_all(shares).await?.into_iter().flatten().collect())
}
