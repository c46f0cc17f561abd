//! The rounds that measure a process rather than its requests: its start, its open streams, and the soak.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::{TryStreamExt, stream::FuturesUnordered};
use tokio::sync::Semaphore;

use crate::{
    conversation::{Conversation, Shape},
    figures::{Measure, Readings},
    rig::{Proxy, Rig},
    scenario::{MEDIUM, SMALL},
    script::Delivery,
    workload::{CONNECTIONS, Workload, play},
};

const REST_TIME: Duration = Duration::from_millis(200);

/// Call as soon as `proxy` is ready. Idle memory is read after some turns, to include what loads on first use.
pub async fn start(proxy: &Proxy) -> Result<Readings> {
    let started = proxy.started.context("it was not started here")?;
    let mut readings = vec![(Measure::Ready, started.elapsed().as_secs_f64() * 1e3)];
    let shape = Shape::new(proxy.kind, proxy.plans(), SMALL.bytes, SMALL.age as f64);
    let mut conversation = Conversation::new(&shape, 0, 0);
    proxy.client.turn(&mut conversation, Delivery::Whole, || ()).await?;
    readings.push((Measure::FirstReply, started.elapsed().as_secs_f64() * 1e3));
    play(proxy, &mut [conversation], 6, 1, Delivery::Whole).await?;
    tokio::time::sleep(REST_TIME).await;
    readings.extend(proxy.resident_kib()?.map(|kib| (Measure::IdleMemory, kib / 1024.0)));
    Ok(readings)
}

/// Holds a stream open in each of `count` conversations that have a plan, and then lets them all finish.
pub async fn open_streams(rig: &Rig, proxy: &Proxy, count: u32) -> Result<Readings> {
    let shape = Shape::new(proxy.kind, proxy.plans(), MEDIUM.bytes, MEDIUM.age as f64);
    let new = |phase: u32| Conversation::new(&shape, phase.into(), MEDIUM.age - 1);
    let mut crowd: Vec<_> = (0..count).map(new).collect();
    // Only plantail has anything to learn from the turn before.
    let known = if proxy.plans() { crowd.len() } else { CONNECTIONS };
    play(proxy, &mut crowd[..known], 1, CONNECTIONS, Delivery::Whole).await?;
    let before = proxy.resident_kib()?;

    // They open a few at a time, since this is about holding streams and not about the listen queue.
    let (opening, open) = (Semaphore::new(CONNECTIONS), Semaphore::new(0));
    let streams = crowd.iter_mut().map(async |conversation| {
        let permit = opening.acquire().await?;
        let on_first_token = || {
            drop(permit);
            open.add_permits(1);
        };
        proxy.client.turn(conversation, Delivery::Held, on_first_token).await.map(drop)
    });
    let while_open = async {
        let _all = open.acquire_many(count).await?;
        tokio::time::sleep(REST_TIME).await;
        let held = proxy.resident_kib();
        rig.upstream.release();
        held
    };
    let ((), held) =
        tokio::try_join!(streams.collect::<FuturesUnordered<_>>().try_collect(), while_open)?;

    let mut readings = vec![(Measure::Streams, count.into())];
    // A process that has held streams before reuses their memory.
    if let (Some(before), Some(held), Some(_)) = (before, held, proxy.started) {
        readings.push((Measure::StreamMemory, (held - before) / f64::from(count)));
    }
    Ok(readings)
}

/// Repeats `batch`, streamed and not, for `length`. Memory is read after each.
pub async fn soak(proxy: &Proxy, batch: Workload, length: Duration) -> Result<Readings> {
    let (started, mut readings) = (Instant::now(), Readings::new());
    for delivery in [Delivery::Whole, Delivery::Burst].into_iter().cycle() {
        let round = Workload { delivery, alone: 0, ..batch }.run(proxy).await?;
        let quarter = (started.elapsed().div_duration_f64(length) * 4.0) as u8;
        let memory = round.into_iter().filter(|(measure, _)| *measure == Measure::Memory);
        readings.extend(memory.map(|(_, mib)| (Measure::SoakMemory(quarter.min(3) + 1), mib)));
        if quarter >= 4 {
            break;
        }
    }
    Ok(readings)
}
