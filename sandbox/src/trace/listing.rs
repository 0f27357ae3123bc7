//! Which of a listed folder's names a result rests on.
//!
//! No call shows the pattern that a program matched the names against. In a folder of data every
//! name counts. Where scripts, data and outputs lie together, that would make each new file spoil
//! every result, so the pattern is inferred from the files that were then used.

use std::collections::{BTreeMap, BTreeSet};

use results::ending_of;
use serde::{Deserialize, Serialize};

const SCRIPTS: [&str; 6] = ["py", "r", "do", "sh", "jl", "ipynb"];
/// A search for something else goes on with many calls before any data is used.
const SOON: u64 = 4;
/// Fewer files of one kind may well have been opened by their names.
const MANY: usize = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Listed {
    pub names: BTreeSet<String>,
    /// How many calls had been heard before it.
    pub turn: u64,
    /// Whether the folder has more than data in it.
    pub is_mixed: bool,
    /// Whether it looked like a search for modules, or for the project's root.
    pub is_search: bool,
    /// When it was last listed, and the endings of the files that were used straight after.
    pub last_turn: u64,
    pub next_used: BTreeSet<String>,
}

pub(super) fn has_script(names: &BTreeSet<String>) -> bool {
    names
        .iter()
        .any(|name| SCRIPTS.contains(&ending_of(name).as_str()))
}

impl Listed {
    pub(super) fn note_use(&mut self, name: &str, turn: u64) {
        if turn <= self.last_turn + SOON {
            self.next_used.insert(ending_of(name));
        }
    }

    /// The endings of the names that count, which are none if all do. `None` if no name counts.
    pub(super) fn endings(&self, was_used: impl Fn(&str) -> bool) -> Option<BTreeSet<String>> {
        if !self.is_mixed {
            return Some(BTreeSet::new());
        }
        let mut kinds = BTreeMap::<String, Vec<&str>>::new();
        for name in &self.names {
            kinds.entry(ending_of(name)).or_default().push(name);
        }
        kinds.retain(|ending, names| {
            let is_telling = match self.is_search {
                true => {
                    let is_data = !ending.is_empty() && !SCRIPTS.contains(&ending.as_str());
                    is_data && (names.len() >= MANY || self.next_used.contains(ending))
                }
                false => names.len() > 1 || !ending.is_empty(),
            };
            is_telling && names.iter().all(|name| was_used(name))
        });
        (!self.is_search || !kinds.is_empty()).then(|| kinds.into_keys().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The files in `used` are used from the turn `from` on.
    fn endings(is_mixed: bool, is_search: bool, used: &str, from: u64) -> Option<String> {
        let names = ["fit.py", "util.py", "a.csv", "b.csv", "c.txt"]
            .map(String::from)
            .into();
        let mut listed = Listed {
            names,
            turn: 0,
            is_mixed,
            is_search,
            last_turn: 0,
            next_used: BTreeSet::new(),
        };
        for (name, turn) in used.split(' ').zip((from..).step_by(5)) {
            listed.note_use(name, turn);
        }
        listed
            .endings(|name| used.contains(name))
            .map(|endings| system::text::join(endings, " "))
    }

    #[test]
    fn a_pattern_is_inferred_only_among_scripts_and_only_from_a_whole_kind() {
        assert_eq!(endings(false, false, "a.csv b.csv", 1).unwrap(), "");
        assert_eq!(
            endings(true, false, "a.csv b.csv util.py", 99).unwrap(),
            "csv"
        );
        assert_eq!(endings(true, false, "a.csv", 1).unwrap(), "");
    }

    #[test]
    fn a_search_counts_only_for_data_that_was_used_straight_after() {
        assert_eq!(endings(true, true, "a.csv b.csv c.txt", 1).unwrap(), "csv");
        assert_eq!(endings(true, true, "a.csv b.csv", 99), None);
        assert_eq!(endings(true, true, "util.py fit.py c.txt", 1), None);
    }
}
