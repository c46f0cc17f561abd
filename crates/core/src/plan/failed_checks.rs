//! What a model is told of its checks.

use super::{
    CheckFailure, CheckState, Item, Plan,
    checks::MAX_FAILURES,
    quoting::{inert, quoted_list},
};

const FAILED: &str = "Check failed for ";
const OUTPUT: &str = "│ ";
const MEND: &str = "Not done: mend what failed, and then tick it again.\n";
const STOP: &str = "It has failed too often, and is blocked until a person looks. Tell the user.\n";
pub(super) const LINE_STARTS: [&str; 4] = [FAILED, OUTPUT, "Not done: ", "It has failed too often"];

/// Each is long. The lines of the other items still say that theirs have failed.
const MAX_TOLD: usize = 3;

impl Plan {
    /// The failures of its open items, with their output. It is empty if there are none.
    pub(super) fn failed_checks(&self) -> String {
        let mut groups: Vec<(&CheckFailure, u32, Vec<&str>)> = Vec::new();
        for item in self.open_items() {
            let Some(check) = &item.check else { continue };
            let Some(failure) = &check.failure else { continue };
            match groups.iter_mut().find(|group| (group.0, group.1) == (failure, check.failures)) {
                Some((.., texts)) => texts.push(&item.content),
                None => groups.push((failure, check.failures, vec![&item.content])),
            }
        }
        // One that the model can still mend comes first.
        groups.sort_by_key(|(_, failures, _)| *failures >= MAX_FAILURES);
        let told = groups.iter().take(MAX_TOLD);
        told.map(|(failure, failures, texts)| paragraph(failure, *failures, texts)).collect()
    }
}

fn paragraph(failure: &CheckFailure, failures: u32, texts: &[&str]) -> String {
    let lines = failure.output.lines().map(inert).filter(|line| !line.is_empty());
    let output: String = lines.map(|line| format!("{OUTPUT}{line}\n")).collect();
    format!(
        "{FAILED}{} ({failures} of {MAX_FAILURES} tries): `{}` {}. {}\n{output}{}",
        quoted_list(texts),
        inert(&failure.command),
        inert(&failure.ending),
        if output.is_empty() { "It printed nothing." } else { "The end of its output:" },
        if failures < MAX_FAILURES { MEND } else { STOP },
    )
}

impl Item {
    /// What follows its text in a listing.
    pub(super) fn check_remark(&self) -> &'static str {
        match self.check_state() {
            Some(CheckState::Claimed | CheckState::Running) => " (ticked; being checked)",
            Some(CheckState::Failed) => " (its check failed)",
            _ => "",
        }
    }
}
