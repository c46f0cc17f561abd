//! What a plan says besides its items: the brief, the sections' text and the findings.

use serde::{Deserialize, Serialize};

use super::{Rules, WriteError};
use crate::text::cut;

/// Every revision holds the prose, so it is cut to these. The document that it came from keeps it whole.
const MAX_BRIEF_CHARS: usize = 16_000;
const MAX_SECTION_CHARS: usize = 2_000;
pub const MAX_FINDINGS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Prose {
    /// The title, the goal and the rules.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub brief: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<Section>,
    /// Facts, decisions, dead ends and standing orders, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
    /// The path of the file that the plan was read from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Section {
    /// No other section of the plan has it.
    pub title: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
}

/// The parts that a person's write replaces. What it leaves out stays.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct ProseDraft {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brief: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sections: Option<Vec<Section>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<String>>,
    #[serde(skip)]
    pub file: Option<String>,
}

impl ProseDraft {
    /// For prose that comes without a document, where nothing would keep the part that is cut.
    pub fn require_whole(&self, rules: &Rules) -> Result<(), WriteError> {
        let require = |what, text: &str, limit| match text.trim().chars().nth(limit) {
            Some(_) => Err(WriteError::TooLong { what, limit }),
            None => Ok(()),
        };
        require("the brief", self.brief.as_deref().unwrap_or_default(), MAX_BRIEF_CHARS)?;
        for section in self.sections.iter().flatten() {
            require("a section's title", &section.title, rules.max_item_chars)?;
            require("a section's text", &section.text, MAX_SECTION_CHARS)?;
        }
        let mut findings = self.findings.iter().flatten();
        findings.try_for_each(|finding| require("a finding", finding, rules.max_item_chars))
    }
}

impl Prose {
    pub const NONE: Self =
        Self { brief: String::new(), sections: Vec::new(), findings: Vec::new(), file: None };

    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    /// This prose as a person's `draft` would have it.
    pub(super) fn rewritten(&self, draft: &ProseDraft, rules: &Rules) -> Result<Self, WriteError> {
        let mut prose = self.clone();
        if let Some(brief) = &draft.brief {
            prose.brief = cut(brief, MAX_BRIEF_CHARS);
        }
        if let Some(sections) = &draft.sections {
            if sections.len() > rules.max_items {
                return Err(WriteError::TooMany { what: "sections", limit: rules.max_items });
            }
            let section = |section: &Section| Section {
                title: cut(&section.title, rules.max_item_chars),
                text: cut(&section.text, MAX_SECTION_CHARS),
            };
            prose.sections = sections.iter().map(section).collect();
        }
        prose.file = draft.file.clone().or(prose.file);
        let Some(findings) = &draft.findings else { return Ok(prose) };
        prose.findings.clear();
        match prose.add_findings(findings, rules) {
            0 => Ok(prose),
            _ => Err(WriteError::TooMany { what: "findings", limit: MAX_FINDINGS }),
        }
    }

    /// Gives how many there was no room for. A finding that it has already is not added again.
    pub(super) fn add_findings(&mut self, findings: &[String], rules: &Rules) -> usize {
        let mut left_out = 0;
        for finding in findings {
            let finding = cut(
                &finding.split_whitespace().collect::<Vec<_>>().join(" "),
                rules.max_item_chars,
            );
            if finding.is_empty() || self.findings.contains(&finding) {
                continue;
            }
            if self.findings.len() < MAX_FINDINGS {
                self.findings.push(finding);
            } else {
                left_out += 1;
            }
        }
        left_out
    }

    /// This prose after the change from `before` to `after`, which wins where both have changed a part.
    pub(super) fn following(&self, before: &Self, after: &Self) -> Self {
        fn part<T: Clone + PartialEq>(ours: &T, before: &T, after: &T) -> T {
            if before == after { ours.clone() } else { after.clone() }
        }
        let is_kept = |finding: &&String| {
            self.findings.contains(finding) || !before.findings.contains(finding)
        };
        let is_ours = |finding: &&String| {
            !before.findings.contains(finding) && !after.findings.contains(finding)
        };
        let findings =
            after.findings.iter().filter(is_kept).chain(self.findings.iter().filter(is_ours));
        Self {
            brief: part(&self.brief, &before.brief, &after.brief),
            sections: part(&self.sections, &before.sections, &after.sections),
            findings: findings.cloned().collect(),
            file: part(&self.file, &before.file, &after.file),
        }
    }
}

impl From<Prose> for ProseDraft {
    fn from(Prose { brief, sections, findings, file }: Prose) -> Self {
        Self { brief: Some(brief), sections: Some(sections), findings: Some(findings), file }
    }
}
