//! The prose that a recitation begins with. A context is told each part once, and again when it changes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    Focus, Listing, OPENING, Plan, Section, Status,
    checklist::most_that_fit,
    quoting::{excerpt, inert},
    tokens,
};

pub(super) const BRIEF: &str = "Brief: ";
pub(super) const FINDING: &str = "Finding: ";
const ABOUT: &str = "About the section ";
const NOT_SHOWN: &str = "Not shown: ";
const NO_BRIEF: &str = "The brief has been withdrawn.\n";
const NO_TEXT: &str = "its text has been withdrawn.";
const ONLY_THESE: &str = "Only these findings still hold.\n";
const NO_FINDINGS: &str = "The findings have been withdrawn.\n";
pub(super) const LINE_STARTS: [&str; 7] =
    [BRIEF, FINDING, ABOUT, NOT_SHOWN, NO_BRIEF, ONLY_THESE, NO_FINDINGS];

const MAX_SECTIONS: usize = 4;
/// The title and the text of each, the one last at hand first.
type ToldSections = [(u32, u32); MAX_SECTIONS];

/// What a context has been told. Every turn's record has it, so texts are kept as hashes, with 0 for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToldProse {
    brief: u32,
    sections: ToldSections,
    /// How many findings, and their hash.
    findings: (usize, u32),
    #[serde(skip_serializing_if = "is_none")]
    failed_checks: u32,
}

fn is_none(hash: &u32) -> bool {
    *hash == 0
}

pub struct Preface {
    pub text: String,
    /// What the context has been told once it has this.
    pub told: ToldProse,
}

impl ToldProse {
    /// A model that knew the findings of `before` has added the rest itself.
    pub fn after_own_write(self, before: &Plan, after: &Plan) -> Self {
        let knew_all = self.findings == marks_of(&before.prose.findings);
        if knew_all { Self { findings: marks_of(&after.prose.findings), ..self } } else { self }
    }
}

impl Plan {
    /// Whether a check has failed that `told` has not heard of.
    pub fn has_untold_failure(&self, told: ToldProse) -> bool {
        self.untold_failures(told).is_some()
    }

    fn untold_failures(&self, told: ToldProse) -> Option<String> {
        Some(self.failed_checks()).filter(|text| ![0, told.failed_checks].contains(&hash([text])))
    }

    /// What there is to tell after `told`, in about `budget` tokens. A person's words come first, and then the
    /// newest findings. Failed checks come last, and have limits of their own.
    pub fn preface(&self, told: ToldProse, budget: usize, focus: &Focus) -> Option<Preface> {
        let (brief, findings) = (&self.prose.brief, &self.prose.findings);
        let mut now = ToldProse { brief: hash([brief]), findings: marks_of(findings), ..told };
        let sections = self.untold_sections(&mut now.sections, focus);
        let failures = focus.is_checked.then(|| self.untold_failures(told)).flatten();
        now.failed_checks = failures.as_ref().map_or(told.failed_checks, |text| hash([text]));
        if sections.is_empty()
            && failures.is_none()
            && (now.brief, now.findings) == (told.brief, told.findings)
        {
            return None;
        }
        let known =
            findings.get(..told.findings.0).filter(|known| marks_of(known) == told.findings);
        let new_findings = &findings[known.map_or(0, <[_]>::len)..];

        let mut sheet = Sheet { text: String::new(), left_out: Vec::new(), budget };
        if now.brief != told.brief {
            let line =
                if brief.is_empty() { NO_BRIEF.into() } else { format!("{BRIEF}{}", inert(brief)) };
            let is_alone = sections.is_empty() && new_findings.is_empty();
            sheet.add(
                &line,
                if is_alone { budget } else { budget * 3 / 4 },
                "the rest of the brief",
            );
        }
        for section in sections {
            sheet.add(
                &section.line(),
                budget,
                &format!("the rest about \"{}\"", excerpt(&section.title)),
            );
        }
        if known.is_none() {
            sheet.text += if findings.is_empty() { NO_FINDINGS } else { ONLY_THESE };
        }
        sheet.add_findings(new_findings);
        let text = sheet.finish(self.prose.file.as_deref()) + &failures.unwrap_or_default();
        Some(Preface { text, told: now })
    }

    /// The sections at hand whose text is news after `told`, which then has them.
    fn untold_sections(&self, told: &mut ToldSections, focus: &Focus) -> Vec<&Section> {
        let mut untold = Vec::new();
        for section in self.sections_at_hand(focus) {
            let marks = (hash([&section.title]), hash([&section.text]));
            let place = told.iter().position(|(title, _)| *title == marks.0);
            if place.map_or(0, |at| told[at].1) != marks.1 {
                untold.push(section);
            } else if place.is_none() {
                continue;
            }
            told[..=place.unwrap_or(MAX_SECTIONS - 1)].rotate_right(1);
            told[0] = marks;
        }
        untold
    }

    /// The sections of the items in progress, or else that of the next item.
    fn sections_at_hand(&self, focus: &Focus) -> Vec<&Section> {
        let is_free = |id| !focus.taken.contains(id) || focus.unattended.contains(id);
        let free = || self.open_items().filter(|item| is_free(&item.id));
        let next = free()
            .min_by_key(|item| (item.status != Status::InProgress, item.status == Status::Blocked));
        let at_hand = free().filter(|item| item.status == Status::InProgress).chain(next);
        let titles: BTreeSet<_> = at_hand.filter_map(|item| item.section.as_ref()).collect();
        let mut sections: Vec<_> =
            self.prose.sections.iter().filter(|it| titles.contains(&it.title)).collect();
        // More would push each other out of memory, and be told on every turn. Work moves down a plan.
        sections.drain(..sections.len().saturating_sub(MAX_SECTIONS));
        sections
    }
}

impl Section {
    /// Its text, as a model is told it.
    pub(super) fn line(&self) -> String {
        let text = if self.text.is_empty() { NO_TEXT.into() } else { inert(&self.text) };
        format!("{ABOUT}\"{}\": {text}\n", excerpt(&self.title))
    }
}

impl Listing {
    /// This recitation or result, begun with `preface`.
    pub fn with_preface(mut self, Preface { text, told }: Preface) -> Self {
        let at = if self.text.starts_with(OPENING) { OPENING.len() } else { 0 };
        self.tokens += tokens::count(&text);
        self.text.insert_str(at, &text);
        Self { told_prose: Some(told), ..self }
    }
}

struct Sheet {
    text: String,
    left_out: Vec<String>,
    budget: usize,
}

impl Sheet {
    /// Adds as much of `line` as keeps the sheet within `budget`. `rest` names what is cut off.
    fn add(&mut self, line: &str, budget: usize, rest: &str) {
        let line = line.trim_end();
        let start = |bytes| &line[..line.floor_char_boundary(bytes)];
        let bytes = most_that_fit(line.len(), |bytes| {
            tokens::fits(&[&self.text, start(bytes)].concat(), budget)
        });
        if bytes < line.len() {
            self.left_out.push(rest.to_owned());
        }
        if bytes > 0 {
            self.text += start(bytes);
            self.text += if bytes < line.len() { "…\n" } else { "\n" };
        }
    }

    fn add_findings(&mut self, findings: &[String]) {
        let lines: Vec<_> =
            findings.iter().map(|finding| format!("{FINDING}{}\n", inert(finding))).collect();
        let with_newest = |count: usize| self.text.clone() + &lines[lines.len() - count..].concat();
        let count =
            most_that_fit(lines.len(), |count| tokens::fits(&with_newest(count), self.budget));
        self.text = with_newest(count);
        if count < lines.len() {
            self.left_out.push(format!("{} older finding(s)", lines.len() - count));
        }
    }

    fn finish(self, file: Option<&str>) -> String {
        if self.left_out.is_empty() {
            return self.text;
        }
        let source =
            file.map(|path| format!(" The plan's file is {}", inert(path))).unwrap_or_default();
        format!("{}{NOT_SHOWN}{}.{source}\n", self.text, self.left_out.join(", "))
    }
}

fn marks_of(findings: &[String]) -> (usize, u32) {
    (findings.len(), hash(findings))
}

fn hash<'t>(texts: impl IntoIterator<Item = &'t String>) -> u32 {
    let mut hasher = blake3::Hasher::new();
    for text in texts.into_iter().filter(|text| !text.is_empty()) {
        hasher.update(text.as_bytes()).update(b"\0");
    }
    let [a, b, c, d, ..] = *hasher.finalize().as_bytes();
    if hasher.count() == 0 { 0 } else { u32::from_le_bytes([a, b, c, d]) | 1 }
}
