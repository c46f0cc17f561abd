//! What plantail's figures are held to.

use crate::{
    figures::{Figures, Measure, number},
    kind::Kind,
    peer::Peer::{self, Baseline, Nginx, Plantail, VllmRouter},
    scenario::Scenario::{self, *},
};

pub const SOAK: &str = "Soak";

/// How much memory may grow between the soak's second quarter and its last, and still be called flat.
const FLAT: f64 = 1.1;

const HEADING: &str = "| Scenario | Measure | Against | baseline | plantail | Limit | Aim | Result |\n\
                       |---|---|---|--:|--:|--:|--:|---|\n";

/// What a figure is divided by.
#[derive(Clone, Copy)]
enum Against {
    Nothing,
    Peer(Peer),
    /// The same binary on Chat. The figure is that of whichever API or kind of id costs most.
    Chat,
}

/// The last two are the limit, which must hold, and the aim.
const TARGETS: [(Scenario, Measure, Against, f64, Option<f64>); 9] = [
    (Medium, Measure::Cpu, Against::Peer(VllmRouter), 0.6, Some(0.5)),
    (Small, Measure::Cpu, Against::Peer(VllmRouter), 2.2, Some(1.0)),
    (Large, Measure::Cpu, Against::Peer(Nginx), 1.1, Some(1.0)),
    (Ttft, Measure::FirstTokenP50, Against::Peer(Nginx), 2.0, Some(1.5)),
    (Turn40, Measure::Cpu, Against::Chat, 1.3, Some(1.1)),
    (Turn400, Measure::Cpu, Against::Chat, 1.3, Some(1.1)),
    (Pages, Measure::Pages, Against::Nothing, 2.0, Some(1.5)),
    (Start, Measure::IdleMemory, Against::Peer(Baseline), 1.0, None),
    (Open, Measure::StreamMemory, Against::Peer(Baseline), 1.0, None),
];

pub fn scenarios() -> Vec<Scenario> {
    TARGETS.map(|(scenario, ..)| scenario).into()
}

/// A row for each target whose scenario ran.
pub fn table(figures: &Figures, ran: &[Scenario]) -> String {
    let mut table = String::new();
    for (scenario, measure, against, limit, aim) in TARGETS {
        if !ran.contains(&scenario) {
            continue;
        }
        let [before, now] =
            [Baseline, Plantail].map(|peer| against.ratio(figures, scenario, measure, peer));
        let result = verdict(now.as_ref().map(|(ratio, _)| *ratio), limit, aim);
        let [before, now] = [before, now].map(|cell| cell.unwrap_or_default().1);
        let aim = aim.map(|aim| aim.to_string()).unwrap_or_default();
        let (scenario, measure, against) = (scenario.label(), measure.label(), against.label());
        table += &format!(
            "| {scenario} | {measure} | {against} | {before} | {now} | {limit} | {aim} | {result} |\n"
        );
    }
    let memory = |quarter| figures.median(SOAK, Measure::SoakMemory(quarter), Plantail);
    if let Some((warm, last)) = memory(2).zip(memory(4)) {
        let (measure, ratio) = (Measure::SoakMemory(4).label(), last / warm);
        let result = verdict(Some(ratio), FLAT, None);
        table +=
            &format!("| {SOAK} | {measure} | quarter 2 | | {ratio:.2} | {FLAT} | | {result} |\n");
    }
    if !table.is_empty() {
        table.insert_str(0, HEADING);
    }
    table
}

fn verdict(ratio: Option<f64>, limit: f64, aim: Option<f64>) -> &'static str {
    match ratio {
        None => "not measured",
        Some(ratio) if ratio > limit => "**missed**",
        Some(ratio) if aim.is_some_and(|aim| ratio <= aim) => "aim met",
        Some(_) => "limit met",
    }
}

impl Against {
    fn label(self) -> &'static str {
        match self {
            Self::Nothing => "",
            Self::Peer(peer) => peer.name(),
            Self::Chat => "Chat, by the costliest API or kind of id",
        }
    }

    /// The ratio of the medians, and its cell. `None` if any figure that it needs is missing.
    fn ratio(
        self,
        figures: &Figures,
        scenario: Scenario,
        measure: Measure,
        whose: Peer,
    ) -> Option<(f64, String)> {
        let of_peer = |peer| figures.median(scenario.label(), measure, peer);
        let of_kind = |kind| figures.median(&scenario.label_of(kind), measure, whose);
        let (name, ours, theirs) = match self {
            Self::Nothing => return of_peer(whose).map(|ours| (ours, format!("{ours:.2}"))),
            Self::Peer(peer) => (String::new(), of_peer(whose)?, of_peer(peer)?),
            Self::Chat => {
                let costs: Option<Vec<_>> =
                    Kind::LIKE_CHAT.into_iter().map(|kind| Some((of_kind(kind)?, kind))).collect();
                let (most, kind) = costs?.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
                (format!("{}: ", kind.label()), most, of_kind(Kind::Chat)?)
            }
        };
        let ratio = ours / theirs;
        let cell = format!("{ratio:.2} ({name}{} / {})", number(ours), number(theirs));
        (theirs > 0.0).then_some((ratio, cell))
    }
}
