//! The command line of `benches/run`.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum, value_parser};

use crate::{peer::Peer, scenario::Scenario};

/// Drives plantail and its peers with growing agent conversations, and prints what each costs.
#[derive(Parser)]
#[command(
    bin_name = "benches/run",
    after_help = "`benches/run --install` installs vllm-router and LiteLLM under target/.\n\
                  PLANTAIL_BIN names a binary to measure instead of building one."
)]
pub struct Options {
    /// Separated by commas [default: all, or none with --soak]
    #[arg(long, short, value_delimiter = ',')]
    pub scenarios: Vec<Scenario>,
    /// Separated by commas; none if left empty [default: nginx, vllm-router and litellm, where installed]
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
        ensure!(!is_ours || Peer::Plantail.program().is_some(), "PLANTAIL_BIN names no file");
        let starts_its_own =
            |scenario: &Scenario| matches!(scenario, Scenario::Start | Scenario::Kinds);
        ensure!(
            is_ours || !self.scenarios.iter().any(starts_its_own),
            "`start` and `kinds` cannot use a --url"
        );
        ensure!(
            is_ours || self.soak.is_none() || self.pid.is_some(),
            "--soak needs --pid to read memory"
        );
        if self.scenarios.is_empty() && self.soak.is_none() {
            self.scenarios = match self.smoke {
                true => {
                    vec![
                        Scenario::Medium,
                        Scenario::Burst,
                        Scenario::Open,
                        Scenario::Kinds,
                        Scenario::Start,
                    ]
                }
                false => Scenario::value_variants().to_vec(),
            };
            self.scenarios.retain(|scenario| is_ours || !starts_its_own(scenario));
        }

        let usual: &[Peer] = match (is_ours, self.smoke) {
            (false, _) => &[],
            (true, true) => &[Peer::Nginx],
            (true, false) => &[Peer::Nginx, Peer::VllmRouter, Peer::Litellm],
        };
        let installed = || usual.iter().copied().filter(|peer| peer.program().is_some()).collect();
        let peers = self.peers.get_or_insert_with(installed);
        peers.sort();
        peers.dedup();
        for peer in peers {
            ensure!(
                peer.program().is_some(),
                "{} is not installed; see `benches/run --install`",
                peer.name()
            );
        }
        Ok(self)
    }

    /// plantail and its peers.
    pub fn proxies(&self) -> Vec<Peer> {
        [Peer::Plantail].into_iter().chain(self.peers.iter().flatten().copied()).collect()
    }
}

fn soak_length(text: &str) -> Result<Duration> {
    let length = humantime::parse_duration(text)?;
    ensure!(!length.is_zero(), "a soak takes some time");
    Ok(length)
}
