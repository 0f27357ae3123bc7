//! Where a result's values came from, as it is stored. Each is known by its path, such as `ci[0]`
//! or `terms[2].se`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, Source>,
    /// For the fields and terms that code read in an estimation table.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub citations: BTreeMap<String, Citation>,
    /// Those of their numbers that were printed with other digits than their JSON suggests.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub printed: BTreeMap<String, String>,
    /// Which estimation of its log that was, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimation: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pin: Option<Pin>,
    /// The degrees of freedom that the output gave for its tests. A z has the largest number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub df: Option<f64>,
    /// The level of the intervals that it printed, in percent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ci_level: Option<f64>,
    /// The levels of a written table's own stars.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub star_levels: Vec<f64>,
    /// Names the file that holds all that the attempt printed or wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<String>,
}

/// The model that a pick by position meant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    /// The pick, as the task had it.
    pub from: String,
    /// The name that its outcome and specification give it.
    pub made: String,
    /// How many of that name stood before it, and how many there were.
    pub among: (usize, usize),
    /// A digest of the other models' names, which stays if only this one is edited.
    pub others: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "from", rename_all = "snake_case")]
pub enum Source {
    /// A program computed it, and it is used as it is.
    Program,
    /// A model reported it, and it stands in the attempt's log at this line, printed as `text`.
    Log { line: u64, text: String },
    /// A model's words or judgment, which need no evidence.
    Model,
    /// A teammate's `command` wrote it. Its tool calls are not visible here, so nothing was
    /// checked.
    External,
}

impl Source {
    /// The line of the attempt's log that has it, if a model reported it.
    pub fn line(&self) -> Option<u64> {
        match self {
            Self::Log { line, .. } => Some(*line),
            _ => None,
        }
    }
}

/// It quotes the line, since a log in the project may be overwritten.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Citation {
    /// From the project's root.
    pub log: String,
    pub line: u64,
    pub quote: String,
}

impl Provenance {
    /// The sources of one field and of the numbers inside it. A field with none was computed by a
    /// program.
    pub fn sources_of<'a>(
        &'a self,
        field: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a Source)> {
        let is_inside = move |path: &str| {
            path.strip_prefix(field)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '.', '#']))
        };
        self.sources.iter().filter(move |(path, _)| is_inside(path))
    }
}
