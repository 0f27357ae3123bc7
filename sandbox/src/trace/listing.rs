//! Which of a listed folder's names a result rests on.
//!
//! No call shows the pattern that a program matched the names against. In a folder of data every
//! name counts. Where scripts, data and outputs lie together, that would make each new file spoil
//! every result, so the pattern is inferred from the files that were then used.

use std::collections::{BTreeMap, BTreeSet};

use std::path::Path;

use results::ending_of;
use serde::{Deserialize, Serialize};
use system::path::to_name;

const SCRIPTS: [&str; 6] = ["py", "r", "do", "sh", "jl", "ipynb"];
/// A search for something else goes on with many calls before any data is used.
const SOON: u64 = 4;
/// Fewer files of one kind may well have been opened by their names.
const MANY: usize = 3;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Listed {
    pub names: BTreeSet<String>,
    /// How many calls had been heard before it.
    pub turn: u64,
    /// Whether the folder has more than data in it.
    pub is_mixed: bool,
    /// How often it was listed, besides what looked like a search for modules or the project's root.
    pub times: usize,
    /// Whether a file there has been read since.
    pub has_read: bool,
    /// When it was last listed, until something in it is used.
    pub fresh_since: Option<u64>,
    /// The endings of the names that were used straight after a listing.
    next_used: BTreeSet<String>,
}

fn is_data_ending(ending: &str) -> bool {
    !ending.is_empty() && ending != "so" && !SCRIPTS.contains(&ending)
}

pub(super) fn has_script(names: &BTreeSet<String>) -> bool {
    names
        .iter()
        .any(|name| SCRIPTS.contains(&ending_of(name).as_str()))
}

impl Listed {
    pub(super) fn new(names: BTreeSet<String>, turn: u64, is_mixed: bool) -> Self {
        Self {
            names,
            turn,
            is_mixed,
            ..Self::default()
        }
    }

    /// `inside` is a path from the folder.
    pub(super) fn note_use(&mut self, inside: &Path, turn: u64) {
        let Some(name) = inside.iter().next().map(|name| to_name(name.as_ref())) else {
            return;
        };
        let is_soon = self
            .fresh_since
            .take()
            .is_some_and(|since| turn <= since + SOON);
        if is_soon && self.names.contains(&name) && is_data_ending(&ending_of(&to_name(inside))) {
            self.next_used.insert(ending_of(&name));
        }
    }

    /// The endings of the names that count, which are none if all do. `None` if no name counts.
    pub(super) fn endings(&self, was_used: impl Fn(&str) -> bool) -> Option<BTreeSet<String>> {
        let mut kinds = BTreeMap::<String, Vec<&str>>::new();
        for name in &self.names {
            kinds.entry(ending_of(name)).or_default().push(name);
        }
        kinds.retain(|ending, names| {
            let is_telling = match self.times {
                0 => is_data_ending(ending) && names.len() >= MANY,
                _ => names.len() > 1 || !ending.is_empty(),
            };
            self.next_used.contains(ending)
                || (is_telling && names.iter().all(|name| was_used(name)))
        });
        // A listing that explains no kind had a pattern that matched nothing, or none at all.
        if !self.is_mixed || self.times > kinds.len() {
            return Some(BTreeSet::new());
        }
        (!kinds.is_empty()).then(|| kinds.into_keys().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The files in `used` are used from the turn `from` on.
    fn endings(is_mixed: bool, times: usize, used: &str, from: u64) -> Option<String> {
        let names = ["fit.py", "util.py", "a.csv", "b.csv", "c.txt", "2021"]
            .map(String::from)
            .into();
        let mut listed = Listed {
            times,
            fresh_since: Some(0),
            ..Listed::new(names, 0, is_mixed)
        };
        for name in used.split(' ') {
            listed.note_use(name.as_ref(), from);
        }
        listed
            .endings(|name| used.contains(name))
            .map(|endings| format!("{endings:?}"))
    }

    #[test]
    fn a_pattern_is_inferred_only_among_scripts_and_only_if_each_listing_is_explained() {
        assert_eq!(endings(false, 1, "a.csv b.csv", 1).unwrap(), "{}");
        assert_eq!(
            endings(true, 1, "a.csv b.csv util.py", 99).unwrap(),
            r#"{"csv"}"#
        );
        assert_eq!(endings(true, 1, "a.csv", 99).unwrap(), "{}");
        assert_eq!(endings(true, 2, "a.csv b.csv", 1).unwrap(), "{}");
    }

    #[test]
    fn a_search_counts_only_for_data_that_was_used_straight_after() {
        assert_eq!(endings(true, 0, "a.csv c.txt", 1).unwrap(), r#"{"csv"}"#);
        assert_eq!(endings(true, 0, "2021/d.csv", 1).unwrap(), r#"{""}"#);
        assert_eq!(endings(true, 0, "a.csv b.csv", 99), None);
        assert_eq!(endings(true, 0, "util.py fit.py c.txt", 1), None);
    }
}
