//! The load test. `benches/run` builds and starts it; docs/benchmarks.md has the method.

mod api;
mod client;
mod conversation;
mod database;
mod figures;
mod kind;
mod options;
mod peer;
mod plans;
mod process;
mod reply;
mod rig;
mod scenario;
mod script;
mod targets;
mod text;
mod tokens;
mod trials;
mod upstream;
mod workload;

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    figures::{Figures, Readings},
    kind::Kind,
    options::Options,
    peer::Peer,
    rig::Rig,
    scenario::MEDIUM,
};

/// The system's allocator hands large buffers back to the kernel, which slows the generator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Err(error) = run().await else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

async fn run() -> Result<()> {
    // `cargo bench` runs every benchmark, but would run this one with the network in reach.
    let Some(dir) = std::env::var_os("PLANTAIL_LOAD_DIR") else {
        eprintln!("The load test is started by benches/run.");
        return Ok(());
    };
    let rig = Rig::new(Options::parse().resolved()?, dir.into()).await?;
    let (mut terminate, mut hang_up) =
        (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    // Dropping the run ends the proxies that it has started.
    let figures = tokio::select! {
        figures = measure(&rig) => figures,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
        _ = hang_up.recv() => bail!("hung up"),
    };

    let cpu = process::field("/proc/cpuinfo", "model name")
        .unwrap_or_else(|| std::env::consts::ARCH.into());
    println!("Median (least to most) of {} round(s), on {cpu}.", rig.options.rounds);
    println!("The direct path's times are totals.\n\n{}", figures.table());
    if !rig.options.smoke {
        print!("{}", targets::table(&figures, &rig.options.scenarios));
    }
    ensure!(!figures.has_failures(), "a proxy failed; the reason is above the tables");
    Ok(())
}

async fn measure(rig: &Rig) -> Figures {
    let mut figures = Figures::default();
    for scenario in &rig.options.scenarios {
        let started = Instant::now();
        scenario.run(rig, &mut figures).await;
        eprintln!("{} took {:.0?}", scenario.label(), started.elapsed());
    }
    if let Some(length) = rig.options.soak {
        figures.record(targets::SOAK, Peer::Plantail, soak(rig, length).await);
    }
    figures
}

async fn soak(rig: &Rig, length: Duration) -> Result<Readings> {
    let proxy = rig.start(Peer::Plantail, Kind::Chat).await?;
    let batch = if rig.options.smoke { MEDIUM.token() } else { MEDIUM };
    trials::soak(&proxy, batch, length).await.map_err(|error| proxy.with_log(error))
}
