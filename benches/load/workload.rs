//! One round against one proxy: grows new conversations to the size under test, then measures their next turns.

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::{
    client::Timing,
    conversation::{Conversation, Shape},
    database::Database,
    figures::{Measure, Readings, quantile},
    peer::Peer,
    rig::Proxy,
    script::Delivery,
};

pub const CONNECTIONS: usize = 8;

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
}

impl Workload {
    /// Requests of the same size, but few.
    pub fn thinned(self) -> Self {
        Self { conversations: 4, together: self.together.min(2), alone: self.alone.min(1), ..self }
    }

    /// Enough to see that it works.
    pub fn token(self) -> Self {
        Self { age: 4, together: self.together.min(1), ..self.thinned() }
    }

    pub async fn run(self, proxy: &Proxy) -> Result<Readings> {
        let measured = self.together + 2 * self.alone;
        let first = self.age.saturating_sub(measured / 2).max(1);
        let shape = Shape::new(proxy.kind, self.bytes, first as f64 + (measured - 1) as f64 / 2.0);
        // Only plantail remembers earlier turns. For the others, one turn opens the connections.
        let is_plantail = proxy.peer == Peer::Plantail;
        let made_up = if is_plantail { 0 } else { first - 1 };
        let new = |phase| Conversation::new(&shape, phase, made_up, is_plantail);
        let mut crowd: Vec<_> = (0..self.conversations).map(new).collect();
        play(proxy, &mut crowd, first - made_up, CONNECTIONS, Delivery::Whole).await?;

        let mut alone = play(proxy, &mut crowd, self.alone, 1, self.delivery).await?;
        let round_trips = || proxy.database.as_ref().map(Database::round_trips);
        let (before, trips_before) = (proxy.cpu_times().await?, round_trips());
        let together = play(proxy, &mut crowd, self.together, CONNECTIONS, self.delivery).await?;
        let (after, trips_after) = (proxy.cpu_times().await?, round_trips());
        alone.extend(play(proxy, &mut crowd, self.alone, 1, self.delivery).await?);

        let bytes: usize = alone.iter().chain(&together).map(|timing| timing.request_bytes).sum();
        let mut readings =
            vec![(Measure::Size, bytes as f64 / 1024.0 / (alone.len() + together.len()) as f64)];
        if let Some((before, after)) = before.zip(after).filter(|_| !together.is_empty()) {
            readings.push((
                Measure::Cpu,
                after.since(&before).as_secs_f64() * 1e6 / together.len() as f64,
            ));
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
    crowd: &mut [Conversation<'_>],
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
