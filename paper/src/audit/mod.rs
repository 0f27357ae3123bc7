//! Holds each number of a draft against what programs printed, by code alone.
//!
//! `sources` has what was printed. `column` finds the one estimation behind a group of numbers,
//! `table` forms such groups, and `prose` deals with the numbers in the text.

mod claims;
mod column;
mod implied;
pub mod page;
mod prose;
pub mod sources;
mod stars;
mod table;

use std::ops::Range;

use estimates::Printed;
use serde::Serialize;
use sources::{Origin, Sources};

use crate::manuscript::{Block, Manuscript};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Matches,
    Differs,
    Outdated,
    #[default]
    Unfound,
}

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub status: Status,
    pub origin: Option<Origin>,
    /// What the program printed. For an outdated number it is today's value, if that is known.
    pub found: Option<Printed>,
    /// The stars that its p gives, where the draft has others.
    pub stars: Option<String>,
}

/// One number of the draft.
pub struct Finding {
    pub text: String,
    pub place: String,
    /// Its row, or the words around it.
    pub context: String,
    pub verdict: Verdict,
    /// Its place among the draft's blocks.
    pub block: usize,
    spot: Spot,
}

enum Spot {
    Cell { id: u64, number: Printed },
    Words(Range<usize>),
}

/// Today's results, and those that are stale or have been replaced.
pub struct Evidence {
    pub current: Sources,
    pub outdated: Sources,
}

impl Verdict {
    fn new(status: Status, origin: Origin, found: &Printed) -> Self {
        Self {
            status,
            origin: Some(origin),
            found: Some(found.clone()),
            stars: None,
        }
    }

    /// An older result counts only for a number that today's does not give.
    fn or_outdated(self, evidence: &Evidence, earlier: impl FnOnce() -> Self) -> Self {
        if self.status == Status::Matches {
            return self;
        }
        match earlier() {
            Self {
                status: Status::Matches,
                origin: Some(origin),
                found: Some(old),
                ..
            } => Self {
                status: Status::Outdated,
                found: self.found.or_else(|| {
                    evidence
                        .current
                        .successor(&evidence.outdated, &origin, &old)
                }),
                origin: Some(origin),
                ..self
            },
            _ => self,
        }
    }

    pub fn found_text(&self) -> Option<String> {
        Some(format!(
            "{}{}",
            self.found.as_ref()?.text,
            self.stars.as_deref().unwrap_or_default()
        ))
    }
}

impl Finding {
    pub fn is_in_table(&self) -> bool {
        matches!(self.spot, Spot::Cell { .. })
    }

    pub fn json(&self) -> serde_json::Value {
        let origin = self.verdict.origin.as_ref();
        serde_json::json!({
            "text": self.text, "place": self.place, "in_table": self.is_in_table(), "status": self.verdict.status,
            "source": origin.map(Origin::place), "found": self.verdict.found_text(),
            "model": origin.map(|it| &it.model), "term": origin.map(|it| &it.term), "context": self.context,
        })
    }
}

/// In the order of the draft.
pub fn audit(draft: &Manuscript, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = table::findings(draft, evidence);
    let reader = prose::Reader::new(draft, &findings, evidence);
    let paragraphs = draft
        .blocks
        .iter()
        .enumerate()
        .filter_map(|(at, block)| match block {
            Block::Paragraph(paragraph) if !paragraph.is_heading => {
                Some(reader.findings(at, paragraph))
            }
            _ => None,
        });
    let in_text = Vec::from_iter(paragraphs.flatten());
    findings.extend(in_text);
    findings.sort_by_key(|finding| finding.block);
    findings
}
