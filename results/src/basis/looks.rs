//! What an attempt learned of a path without reading a file there.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use system::files;
use system::path::{from_name, to_name};

use super::survey::Survey;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Look {
    Absent,
    Present,
    /// With what the link said.
    Link(String),
    Listing(Listing),
}

/// The names in a folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    digest: String,
    /// If there are any, only names with these endings count.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    endings: BTreeSet<String>,
    /// The names that the task itself writes, which do not count.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    own: BTreeSet<String>,
}

/// In lower case, and empty for a name that has none.
pub fn ending_of(name: &str) -> String {
    Path::new(name)
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

/// Leaves out hidden names, and those that come and go as Office or Python has a file open.
pub fn names_in(folder: &Path) -> Option<BTreeSet<String>> {
    let names = folder
        .read_dir()
        .ok()?
        .flatten()
        .map(|entry| to_name(entry.file_name().as_ref()));
    let is_passing =
        |name: &String| name.starts_with('.') || name.starts_with("~$") || name == "__pycache__";
    Some(names.filter(|name| !is_passing(name)).collect())
}

impl Listing {
    pub fn new(names: &BTreeSet<String>, endings: BTreeSet<String>, own: BTreeSet<String>) -> Self {
        let mut listing = Self {
            digest: String::new(),
            endings,
            own,
        };
        listing.digest = listing.digest_of(names);
        listing
    }

    /// Whether a file of this name would count, were it in the folder.
    pub fn counts(&self, name: &str) -> bool {
        !self.own.contains(name)
            && (self.endings.is_empty() || self.endings.contains(&ending_of(name)))
    }

    fn digest_of(&self, names: &BTreeSet<String>) -> String {
        files::digest(files::to_json(&Vec::from_iter(
            names.iter().filter(|name| self.counts(name)),
        )))
    }
}

impl Survey {
    /// Whether a look would still find the same.
    pub fn is_as_seen(&mut self, name: &str, then: &Look) -> bool {
        let path = self.project().path(from_name(name));
        match then {
            Look::Absent => path.symlink_metadata().is_err(),
            Look::Present => path.symlink_metadata().is_ok(),
            Look::Link(target) => path.read_link().is_ok_and(|now| to_name(&now) == *target),
            Look::Listing(listing) => self
                .names_in(path)
                .is_some_and(|now| listing.digest_of(now) == listing.digest),
        }
    }
}
