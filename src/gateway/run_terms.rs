//! What a `plantail run` asks of its agent's turns. Its own proxy is told, and a gateway reads it in the base URL.

use crate::{plan::RunChecks, turn::Options};

#[derive(Clone, Copy, Default)]
pub struct RunTerms {
    pub verify: bool,
    pub item_checks: bool,
    pub stop_guard: bool,
    pub show_plan: bool,
}

impl RunTerms {
    /// The run's segment of a base URL, such as `42.verify.stop-guard`.
    pub fn segment(mut self, run: u64) -> String {
        let words = self.words().into_iter().filter(|(_, is_set)| **is_set);
        words.fold(run.to_string(), |segment, (word, _)| format!("{segment}.{word}"))
    }

    pub fn of_segment(segment: &str) -> Option<(u64, Self)> {
        let (mut words, mut terms) = (segment.split('.'), Self::default());
        let run = words.next()?.parse().ok()?;
        for word in words {
            *terms.words().into_iter().find(|(known, _)| *known == word)?.1 = true;
        }
        Some((run, terms))
    }

    /// A plan knows the run by a part of its number, which any reader of JSON keeps exact.
    pub fn checks(self, run: u64) -> Option<RunChecks> {
        let checks =
            RunChecks { run: run as u32, of_items: self.item_checks, of_finish: self.verify };
        (self.verify || self.item_checks).then_some(checks)
    }

    /// For a plan other than the run's own, such as a sub-agent's.
    pub fn without_checks(self) -> Self {
        Self { verify: false, item_checks: false, ..self }
    }

    pub fn apply_to(self, options: &mut Options, run: u64) {
        options.rules.checks = self.checks(run);
        options.stop_guard |= self.stop_guard || self.verify;
        options.shows_plan |= self.show_plan;
    }

    fn words(&mut self) -> [(&'static str, &mut bool); 4] {
        [
            ("verify", &mut self.verify),
            ("item-checks", &mut self.item_checks),
            ("stop-guard", &mut self.stop_guard),
            ("show-plan", &mut self.show_plan),
        ]
    }
}
