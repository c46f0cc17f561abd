//! The command line of `benches/run`.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Result, bail, ensure};
use clap::{Parser, ValueEnum, value_parser};

use crate::{peer::Peer, scenario::Scenario, targets};

/// Drives plantail and its peers with growing agent conversations, and prints what each costs.
#[derive(Parser)]
#[command(
    bin_name = "benches/run",
    after_help = "`benches/run --install` installs vllm-router, smg and LiteLLM under target/.\n\
                  PLANTAIL_BIN names a binary to measure instead of building one."
)]
pub struct Options {
    /// Separated by commas [default: all, or none with --soak]
    #[arg(long, short, value_delimiter = ',')]
    pub scenarios: Vec<Scenario>,
    /// Only the scenarios that have a target, and the peers that it names
    #[arg(long, short, conflicts_with_all = ["scenarios", "url"])]
    pub targets: bool,
    /// Another plantail binary, such as the last release, to measure in the same rounds
    #[arg(long, short, value_name = "FILE", conflicts_with = "url")]
    pub baseline: Option<PathBuf>,
    /// Separated by commas; none if left empty [default: all that are installed, but nginx-untrimmed]
    #[arg(long, short, value_delimiter = ',', num_args = 0.., conflicts_with = "url")]
    peers: Option<Vec<Peer>>,
    /// How many times each proxy plays each scenario
    #[arg(long, short, default_value = "7", default_value_if("smoke", "true", "1"))]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    pub rounds: u32,
    /// How many streams `open` holds
    #[arg(long, default_value = "5000", default_value_if("smoke", "true", "16"))]
    #[arg(value_parser = value_parser!(u32).range(8..=5900))]
    pub streams: u32,
    /// Keep plantail under load for this long, such as 10m, and watch its memory
    #[arg(long, value_name = "TIME", value_parser = soak_length)]
    pub soak: Option<Duration>,
    /// A few requests through a debug build, to see that the load test works
    #[arg(long)]
    pub smoke: bool,
    /// Measure the plantail at this base URL, such as http://127.0.0.1:8787/v1
    #[arg(long, requires = "upstream")]
    pub url: Option<String>,
    /// Where the scripted upstream listens; the plantail at --url must send the model `load-test` there
    #[arg(long, value_name = "IP:PORT", requires = "url")]
    pub upstream: Option<SocketAddr>,
    /// The process of the plantail at --url, for its CPU and memory
    #[arg(long, requires = "url")]
    pub pid: Option<u32>,
    /// The API key or gateway key to send
    #[arg(long, env = "PLANTAIL_LOAD_KEY", default_value = "load-test", hide_env_values = true)]
    pub key: String,
}

impl Options {
    /// Fills in the defaults that depend on other options, or on what is installed.
    pub fn resolved(mut self) -> Result<Self> {
        let is_ours = self.url.is_none();
        let is_found = |peer: Peer| peer.program(&self).is_some();
        ensure!(!is_ours || is_found(Peer::Plantail), "PLANTAIL_BIN names no file");
        ensure!(self.baseline.is_none() || is_found(Peer::Baseline), "--baseline names no file");
        if let Some(scenario) = self.scenarios.iter().find(|it| !is_ours && it.starts_its_own()) {
            bail!("the scenario \"{}\" cannot use a --url", scenario.label());
        }
        ensure!(
            is_ours || self.soak.is_none() || self.pid.is_some(),
            "--soak needs --pid to read memory"
        );

        let usual: &[Peer] = match (is_ours, self.smoke, self.targets) {
            (false, ..) => &[],
            (_, true, _) => &[Peer::Nginx],
            (_, _, true) => &[Peer::Nginx, Peer::VllmRouter],
            _ => Peer::value_variants(),
        };
        let is_usual = |peer: &Peer| *peer != Peer::NginxUntrimmed && is_found(*peer);
        let installed = || usual.iter().copied().filter(is_usual).collect();
        let mut peers: Vec<_> = self.peers.clone().unwrap_or_else(installed);
        peers.sort();
        peers.dedup();
        if let Some(peer) = peers.iter().find(|peer| !is_found(**peer)) {
            bail!("{} is not installed; see `benches/run --install`", peer.name());
        }
        self.peers = Some(peers);

        if self.targets {
            self.scenarios = targets::scenarios();
        } else if self.scenarios.is_empty() && self.soak.is_none() {
            self.scenarios = Scenario::value_variants().to_vec();
            self.scenarios.retain(|scenario| is_ours || !scenario.starts_its_own());
            self.scenarios.retain(|scenario| !self.smoke || !scenario.differs_only_in_size());
        }
        Ok(self)
    }

    /// plantail, and its baseline if there is one.
    pub fn builds(&self) -> Vec<Peer> {
        [Peer::Plantail].into_iter().chain(self.baseline.as_ref().map(|_| Peer::Baseline)).collect()
    }

    /// Those builds and their peers.
    pub fn proxies(&self) -> Vec<Peer> {
        self.builds().into_iter().chain(self.peers.iter().flatten().copied()).collect()
    }
}

fn soak_length(text: &str) -> Result<Duration> {
    let length = humantime::parse_duration(text)?;
    ensure!(!length.is_zero(), "a soak takes some time");
    Ok(length)
}
