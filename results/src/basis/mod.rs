//! What a result rested on, and what it left behind, as it is stored.

pub(crate) mod looks;
pub(crate) mod reads;
pub(crate) mod staleness;
pub(crate) mod survey;

use std::collections::{BTreeMap, BTreeSet};

use looks::Look;
use reads::Written;
use serde::{Deserialize, Serialize};
use survey::Fingerprint;
use system::{TaskId, files};

/// By each one's name in the task.
type Fingerprints = BTreeMap<String, Fingerprint>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Basis {
    /// A digest of the task's fields that can change a result.
    pub text: String,
    /// The same with its placeholders filled in.
    pub wording: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: Fingerprints,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub dependencies: BTreeMap<TaskId, String>,
    /// For a dependency with neither result nor outputs, the first of its [`effects`](Self::effects).
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub beneath: BTreeMap<TaskId, String>,
    /// The outputs of the tasks that it waited for; `None` for one that was not there.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub upstream: BTreeMap<String, Option<Fingerprint>>,
    /// The project's files that its check names, and where it was not traced, that its `run` does.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub named: Fingerprints,
    /// The other files that it was seen to read.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub read: Fingerprints,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub looks: BTreeMap<String, Look>,
    /// What it was seen to write, declared or not.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub written: BTreeMap<String, Written>,
    /// If its commands were traced: the files that only its check read. No result rests on them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_by_check: Option<BTreeSet<String>>,
    /// Why the attempt may have read more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_reads: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: Fingerprints,
    /// Stands for all that it rested on.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
    /// Where the whole of it is kept, if it is too large for a task's file and has not been read
    /// back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_in: Option<String>,
}

/// A log echoes its script and tells the time, so no two runs write the same.
pub fn is_by_product(name: &str) -> bool {
    ["log", "smcl", "rout", "out"].contains(&looks::ending_of(name).as_str())
        || name.ends_with("Rplots.pdf")
}

impl Basis {
    /// The project's files that the task's commands named or read and did not write, such as its
    /// script.
    pub fn named_files(&self) -> impl Iterator<Item = &str> {
        self.named
            .keys()
            .chain(self.read.keys())
            .map(String::as_str)
    }

    /// Digests of which one stays the same while its effects do: of the files that it made, if
    /// those are all that it wrote, and of all that it rested on.
    pub fn effects(&self) -> Vec<String> {
        let made = Vec::from_iter(
            self.made()
                .filter(|(name, _)| !is_by_product(name))
                .map(|(name, file)| (name, &file.sha256)),
        );
        let is_known = self.unknown_reads.is_none()
            && !made.is_empty()
            && self.written.iter().all(|(name, written)| {
                !matches!(written, Written::Changed | Written::Consumed) || is_by_product(name)
            });
        is_known
            .then(|| files::digest(files::to_json(&made)))
            .into_iter()
            .chain([self.digest.clone()])
            .collect()
    }

    pub fn update_digest(&mut self) {
        let files = self
            .inputs
            .values()
            .chain(self.named.values())
            .chain(self.upstream.values().flatten());
        let hashes: Vec<_> = files
            .chain(self.read.values())
            .map(|file| file.sha256.clone())
            .chain(self.looks.values().map(files::to_json))
            .collect();
        self.digest = files::digest(files::to_json(&(
            &self.text,
            hashes,
            &self.dependencies,
            &self.beneath,
        )));
    }
}
