//! The readings of every round, and their table.

use std::collections::{BTreeMap, BTreeSet};

use crate::peer::Peer;

pub type Readings = Vec<(Measure, f64)>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    Cpu,
    Pages,
    RoundTrips,
    LatencyP50,
    LatencyP99,
    FirstTokenP50,
    FirstTokenP99,
    Memory,
    Size,
    Streams,
    StreamMemory,
    Ready,
    FirstReply,
    IdleMemory,
    /// Of the plan API.
    Call(&'static str),
    Command(&'static str),
    ModelCalls,
    PromptTokens,
    NewPromptTokens,
    OutputTokens,
    /// In the soak's first to fourth quarter.
    SoakMemory(u8),
}

#[derive(Default)]
pub struct Figures {
    /// In the order in which they ran.
    scenarios: Vec<String>,
    rounds: BTreeMap<(usize, Measure), BTreeMap<Peer, Vec<f64>>>,
    failed: BTreeSet<(usize, Peer)>,
}

impl Measure {
    pub fn label(self) -> String {
        let label = match self {
            Self::Cpu => "CPU per request, µs",
            Self::Pages => "Pages of 4 KiB written a turn",
            Self::RoundTrips => "Round trips a turn",
            Self::LatencyP50 => "Added latency p50, µs",
            Self::LatencyP99 => "Added latency p99, µs",
            Self::FirstTokenP50 => "Added time to first token p50, µs",
            Self::FirstTokenP99 => "Added time to first token p99, µs",
            Self::Memory => "Memory, MiB",
            Self::Size => "Mean request, KiB",
            Self::Streams => "Streams held without error",
            Self::StreamMemory => "Memory per stream, KiB",
            Self::Ready => "Start to ready, ms",
            Self::FirstReply => "Start to first reply, ms",
            Self::IdleMemory => "Idle memory, MiB",
            Self::Call(label) => return format!("{label}, ms"),
            Self::Command(arguments) => return format!("`plantail {arguments}`, ms"),
            Self::ModelCalls => "Calls to the model added, per finished item",
            Self::PromptTokens => "Prompt tokens added, per finished item",
            Self::NewPromptTokens => "Of those, not sent before",
            Self::OutputTokens => "Output tokens added, per finished item",
            Self::SoakMemory(quarter) => return format!("Memory in quarter {quarter}, MiB"),
        };
        label.into()
    }

    fn is_added(self) -> bool {
        matches!(
            self,
            Self::LatencyP50 | Self::LatencyP99 | Self::FirstTokenP50 | Self::FirstTokenP99
        )
    }
}

impl Figures {
    /// One wrong reply voids the proxy's figures for the scenario.
    pub fn record(&mut self, scenario: &str, peer: Peer, round: anyhow::Result<Readings>) {
        let index = self.index(scenario).unwrap_or_else(|| {
            self.scenarios.push(scenario.into());
            self.scenarios.len() - 1
        });
        match round {
            Ok(readings) => {
                for (measure, value) in readings {
                    self.rounds
                        .entry((index, measure))
                        .or_default()
                        .entry(peer)
                        .or_default()
                        .push(value);
                }
            }
            Err(error) => {
                eprintln!("{scenario}: {} failed: {error:#}", peer.name());
                self.failed.insert((index, peer));
            }
        }
    }

    pub fn has_failed(&self, scenario: &str, peer: Peer) -> bool {
        self.index(scenario).is_some_and(|index| self.failed.contains(&(index, peer)))
    }

    pub fn has_failures(&self) -> bool {
        !self.failed.is_empty()
    }

    pub fn median(&self, scenario: &str, measure: Measure, peer: Peer) -> Option<f64> {
        Some(quantile(&self.values(self.index(scenario)?, measure, peer)?, 0.5))
    }

    pub fn table(&self) -> String {
        let measured = self.rounds.values().flat_map(|row| row.keys().copied());
        let peers: BTreeSet<_> =
            measured.chain(self.failed.iter().map(|(_, peer)| *peer)).collect();
        let names: String = peers.iter().map(|peer| format!(" {} |", peer.name())).collect();
        let mut table =
            format!("| Scenario | Measure |{names}\n|---|---|{}\n", "--:|".repeat(peers.len()));
        for &(index, measure) in self.rounds.keys() {
            table += &format!("| {} | {} |", self.scenarios[index], measure.label());
            for &peer in &peers {
                table += &match self.values(index, measure, peer) {
                    Some(values) => format!(" {} |", median_and_range(&values)),
                    None if self.failed.contains(&(index, peer)) => " failed |".into(),
                    None => " |".into(),
                };
            }
            table.push('\n');
        }
        table
    }

    fn index(&self, scenario: &str) -> Option<usize> {
        self.scenarios.iter().position(|known| known == scenario)
    }

    /// A value for each round. What a proxy adds is counted from the direct path in the same round.
    fn values(&self, index: usize, measure: Measure, peer: Peer) -> Option<Vec<f64>> {
        let row =
            self.rounds.get(&(index, measure)).filter(|_| !self.failed.contains(&(index, peer)))?;
        let own = row.get(&peer)?;
        if !measure.is_added() || peer == Peer::Direct {
            return Some(own.clone());
        }
        Some(
            own.iter()
                .zip(self.values(index, measure, Peer::Direct)?)
                .map(|(own, base)| own - base)
                .collect(),
        )
    }
}

/// Interpolates between neighbours. `values` is not empty.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

pub fn number(value: f64) -> String {
    format!("{value:.*}", usize::from(value.abs() < 10.0))
}

fn median_and_range(values: &[f64]) -> String {
    let [least, median, most] = [0.0, 0.5, 1.0].map(|share| number(quantile(values, share)));
    if least == most { median } else { format!("{median} ({least} to {most})") }
}
