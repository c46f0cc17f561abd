//! What plantail's figures are held to.

use crate::{
    figures::{Figures, Measure, number},
    kind::Kind,
    peer::Peer::{self, Nginx, Plantail, VllmRouter},
    scenario::{
        CROWDS,
        Scenario::{self, *},
        crowd_label,
    },
};

pub const SOAK: &str = "Soak";

/// How much memory may grow between the soak's second quarter and its last, and still be called flat.
const FLAT: f64 = 1.1;

#[derive(Clone, Copy)]
enum Limit {
    Times(f64),
    Below,
    /// At most so many, with a hundredth to spare for the proxy's upkeep, which is no turn's.
    Count,
}

const AGAINST_PEERS: [(Scenario, Measure, Limit, Peer); 10] = [
    (Small, Measure::Cpu, Limit::Times(1.5), VllmRouter),
    (Medium, Measure::Cpu, Limit::Times(3.5), Nginx),
    (Medium, Measure::Cpu, Limit::Times(0.5), VllmRouter),
    (Large, Measure::Cpu, Limit::Times(1.2), Nginx),
    (Burst, Measure::Cpu, Limit::Below, VllmRouter),
    (Paced, Measure::Cpu, Limit::Times(1.3), Nginx),
    (Ttft, Measure::FirstTokenP50, Limit::Times(2.5), Nginx),
    (Open, Measure::StreamMemory, Limit::Times(1.5), Nginx),
    (Start, Measure::Ready, Limit::Below, VllmRouter),
    (Start, Measure::IdleMemory, Limit::Below, VllmRouter),
];

/// A row for each target whose scenario ran.
pub fn table(figures: &Figures) -> String {
    let mut table =
        "| Scenario | Measure | Target | plantail | Against | Ratio | Result |\n|---|---|---|--:|--:|--:|---|\n"
            .to_owned();
    let mut row = |scenario: &str,
                   measure: Measure,
                   limit: Limit,
                   whose: &str,
                   theirs: Option<f64>| {
        let outcome = match (figures.median(scenario, measure, Plantail), theirs) {
            _ if figures.has_failed(scenario, Plantail) => "| | | **failed**".to_owned(),
            (None, _) => return,
            (Some(ours), Some(theirs)) if theirs > 0.0 => {
                let verdict = if limit.allows(ours / theirs) { "met" } else { "**missed**" };
                format!("{} | {} | {:.2} | {verdict}", number(ours), number(theirs), ours / theirs)
            }
            (Some(ours), _) => format!("{} | | | not measured", number(ours)),
        };
        table += &format!("| {scenario} | {} | {limit} {whose} | {outcome} |\n", measure.label());
    };

    for (scenario, measure, limit, peer) in AGAINST_PEERS {
        let theirs = figures.median(scenario.label(), measure, peer);
        row(scenario.label(), measure, limit, &format!("{}'s", peer.name()), theirs);
    }
    for scenario in [Body, Turns] {
        let base = figures.median(&scenario.scaled_label(1), Measure::Cpu, Plantail);
        row(&scenario.scaled_label(10), Measure::Cpu, Limit::Times(10.0), "that at ×1", base);
    }
    let [few, many] = CROWDS.map(crowd_label);
    for (scenario, plain) in [(Kind::NamedAndKeyed.label(), Kind::Plain.label()), (&many, &few)] {
        let base = figures.median(plain, Measure::Cpu, Plantail);
        row(scenario, Measure::Cpu, Limit::Times(1.25), "the plain turn's", base);
    }
    row(Kind::Postgres.label(), Measure::RoundTrips, Limit::Count, "3", Some(3.0));
    let warm = figures.median(SOAK, Measure::SoakMemory(2), Plantail);
    row(SOAK, Measure::SoakMemory(4), Limit::Times(FLAT), "that in quarter 2", warm);
    table
}

impl Limit {
    fn allows(self, ratio: f64) -> bool {
        match self {
            Self::Times(most) => ratio <= most,
            Self::Below => ratio < 1.0,
            Self::Count => ratio < 1.01,
        }
    }
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Times(most) => write!(f, "at most {most} times"),
            Self::Below => f.write_str("below"),
            Self::Count => f.write_str("at most"),
        }
    }
}
