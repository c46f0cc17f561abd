//! Random conversations: what a model might say, round by round, and what must follow from it.

use proptest::{
    collection::vec,
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::support::{AndPlan, Reply, TOOL, json};

#[derive(Clone, Debug)]
pub enum Piece {
    Reasoning(String),
    Text(String),
    Plan(Vec<String>),
    /// A call of ours that is rejected.
    BadPlan,
    Work,
}

#[derive(Clone, Debug)]
pub struct Round(pub Vec<Piece>);

/// Hidden rounds, then the one that ends the turn.
#[derive(Clone, Debug)]
pub struct Turn(pub Vec<Round>);

/// The same cases every time. `PROPTEST_RNG_SEED` picks others.
pub fn seeded(cases: u32) -> Config {
    let default = Config::default();
    let rng_seed = if default.rng_seed == RngSeed::Random {
        RngSeed::Fixed(0x7461_696c)
    } else {
        default.rng_seed
    };
    Config { cases, rng_seed, failure_persistence: None, ..default }
}

/// For cases that go through the binary, where shrinking would take too long.
pub fn samples<T: std::fmt::Debug>(strategy: impl Strategy<Value = T>, count: usize) -> Vec<T> {
    let mut runner = TestRunner::new(seeded(1));
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// Never blank, and full of what JSON, SSE and our own joins could trip over.
pub fn text() -> impl Strategy<Value = String> {
    let awkward = vec![
        " ",
        "\n",
        "\n\n",
        "\r\n",
        "\"",
        "\\",
        "\\n",
        "data: [DONE]",
        "é",
        "計画",
        "🦀",
        "\u{2028}",
        "ok",
    ];
    let filler =
        || vec(prop::sample::select(awkward.clone()), 0..3).prop_map(|pieces| pieces.concat());
    (filler(), "[a-z]{1,6}", filler()).prop_map(|(start, word, end)| format!("{start}{word}{end}"))
}

pub fn turn() -> impl Strategy<Value = Turn> {
    let items =
        vec(("(▶ |☑ )?", "[a-z]{3,8}( é| 🦀)?").prop_map(|(status, text)| status + &text), 0..4);
    let ours = prop_oneof![6 => items.prop_map(Piece::Plan), 1 => Just(Piece::BadPlan)].boxed();
    let mixed = (vec(ours.clone(), 0..3), 1..3usize)
        .prop_map(|(ours, theirs)| [ours, vec![Piece::Work; theirs]].concat())
        .prop_shuffle();
    let last =
        prop_oneof![4 => round(mixed), 2 => round(text().prop_map(|text| vec![Piece::Text(text)]))];
    let hidden = prop_oneof![Just(Vec::new()), vec(round(vec(ours, 1..3)), 1..3)];
    (hidden, last, 0..10).prop_map(|(mut rounds, last, die)| {
        // A model that has answered beside its write may have nothing to add.
        let has_spoken = rounds.iter().any(|round| !round.text().is_empty());
        rounds.push(if has_spoken && die == 0 { Round(Vec::new()) } else { last });
        Turn(rounds)
    })
}

/// Perhaps reasoning, perhaps text, then `ending`, perhaps with more reasoning before its last piece.
fn round(ending: impl Strategy<Value = Vec<Piece>>) -> impl Strategy<Value = Round> {
    let maybe =
        |weight, piece: fn(String) -> Piece| prop::option::weighted(weight, text().prop_map(piece));
    let parts = (
        maybe(0.5, Piece::Reasoning),
        maybe(0.4, Piece::Text),
        ending,
        maybe(0.2, Piece::Reasoning),
    );
    parts.prop_map(|(reasoning, text, mut ending, interleaved)| {
        let text = text.filter(|_| !matches!(ending[0], Piece::Text(_)));
        if let Some(interleaved) = interleaved.filter(|_| ending.len() > 1 || text.is_some()) {
            ending.insert(ending.len() - 1, interleaved);
        }
        Round(reasoning.into_iter().chain(text).chain(ending).collect())
    })
}

impl Round {
    pub fn reply(&self) -> Reply {
        self.0.iter().fold(Reply::empty(), |reply, piece| match piece {
            Piece::Reasoning(text) => reply.and_reasoning(text),
            Piece::Text(text) => reply.and_text(text),
            Piece::Plan(items) => {
                reply.and_plan(&items.iter().map(String::as_str).collect::<Vec<_>>())
            }
            Piece::BadPlan => reply.and_call(TOOL, json!({"todos": 1})),
            Piece::Work => reply.and_work(),
        })
    }

    pub fn text(&self) -> String {
        self.0
            .iter()
            .filter_map(|piece| if let Piece::Text(text) = piece { Some(&**text) } else { None })
            .collect()
    }

    pub fn reasoning(&self) -> String {
        self.0
            .iter()
            .filter_map(
                |piece| if let Piece::Reasoning(text) = piece { Some(&**text) } else { None },
            )
            .collect()
    }

    pub fn call_names(&self) -> Vec<&'static str> {
        let name = |piece: &Piece| match piece {
            Piece::Plan(_) | Piece::BadPlan => Some(TOOL),
            Piece::Work => Some("shell"),
            _ => None,
        };
        self.0.iter().filter_map(name).collect()
    }

    /// The plan after this round, if it wrote one.
    pub fn plan(&self) -> Option<&[String]> {
        self.0
            .iter()
            .rev()
            .find_map(|piece| if let Piece::Plan(items) = piece { Some(&items[..]) } else { None })
    }
}

impl Turn {
    /// The text, the reasoning and the calls that the client must get.
    pub fn shown(&self) -> (String, String, Vec<&'static str>) {
        let texts: Vec<_> =
            self.0.iter().map(Round::text).filter(|text| !text.is_empty()).collect();
        let calls = self.0.iter().flat_map(Round::call_names).filter(|name| *name != TOOL);
        (texts.join("\n\n"), self.0.iter().map(Round::reasoning).collect(), calls.collect())
    }
}
