//! What a result rested on, and what it left behind, as it is stored.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::name::TaskId;
use crate::solve_once::{Finding, Part};
use crate::survey::Fingerprint;

/// By each one's name in the task.
pub(crate) type Fingerprints = BTreeMap<String, Fingerprint>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Basis {
    pub(crate) text: String,
    /// Covers the title, and whatever else reaches the work only through a placeholder. The first release had none of
    /// this or what follows `dependencies`, and its results are judged as it judged them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) wording: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) inputs: Fingerprints,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) dependencies: BTreeMap<TaskId, String>,
    /// The answers that it uses as placeholders, by the key of each decision's id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) answers: BTreeMap<String, String>,
    /// For a dependency with neither result nor outputs, whose effects are unknown: what it rested on itself.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) beneath: BTreeMap<TaskId, String>,
    /// The outputs of the tasks that it waited for; `None` for one that was not there.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) upstream: BTreeMap<String, Option<Fingerprint>>,
    /// The project's files that its commands name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) named: Fingerprints,
    /// Named files that its last result shows it not to write. Only on its way from a claim to the attempt's end.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) not_written: BTreeSet<String>,
    /// The other files that it was seen to read, in a view.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) read: Fingerprints,
    /// If its commands were traced: the files that only its check read. No result rests on them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_by_check: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unknown_reads: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) outputs: Fingerprints,
    /// Only on its way from a claim to the attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) part: Option<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) solve_once: Option<Finding>,
}

impl Basis {
    pub fn note_finding(&mut self, finding: Option<Finding>) {
        self.solve_once = finding;
    }

    /// The project's files that the task's commands named or read and did not write, such as its script.
    pub fn named_files(&self) -> impl Iterator<Item = &str> {
        self.named.keys().chain(self.read.keys()).map(String::as_str)
    }
}
