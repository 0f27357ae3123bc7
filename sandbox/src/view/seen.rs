//! What is known of an attempt's dealings with the project's files. Paths are from the root.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use landing::FileState;
use serde::{Deserialize, Serialize};

use crate::trace::{Reader, is_data};

/// How a file's content came about.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Writing {
    /// It was opened as `touch` does.
    Touched,
    /// Only bytes from this place on are the attempt's.
    Appended(u64),
    /// It was opened to be changed anywhere.
    Edited,
    /// Nothing of what was there is left in it.
    Whole,
    /// It may be any of these.
    Unknown,
}

/// What the attempt did with one path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Use {
    /// The project's file when the attempt first relied on it.
    pub found: Option<FileState>,
    /// Who read the content that was found.
    pub reader: Option<Reader>,
    pub writing: Option<Writing>,
    /// Before writing it, the attempt saw that it was missing or empty, and may have acted on that.
    pub was_missed: bool,
    /// The name was removed, or given to another file.
    pub is_replaced: bool,
    /// The file that was found was itself written, or given another mode, whatever became of its
    /// name afterwards.
    pub was_written_in_place: bool,
    pub has_new_mode_or_time: bool,
    pub has_new_owner: bool,
    /// The project's file that was moved or linked here.
    pub source: Option<PathBuf>,
    /// Of a database's log, that a transaction was written to it. Of git's index, that more than a
    /// refresh was.
    pub has_substance: bool,
    /// The text that was found, if it was read and then written. A merge starts from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Arc<[u8]>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Seen {
    #[serde(with = "crate::pairs")]
    pub(super) uses: BTreeMap<PathBuf, Use>,
    /// Why there may be more reads.
    pub gap: Option<String>,
    /// What a command was refused, or could not have got right, only because it ran in a view.
    pub obstacles: BTreeSet<String>,
    /// The same, where programs have another way, so that it matters only if the work fails.
    pub hindrances: BTreeSet<String>,
    /// An earlier run's products, which were taken out of sight. Those marked true stay in the
    /// project unless they are written again.
    #[serde(default, with = "crate::pairs")]
    pub(super) hidden: BTreeMap<PathBuf, bool>,
    /// What was missing or empty at the last look, with the thread that looked if it was only one.
    #[serde(skip)]
    pub(super) missed: HashMap<PathBuf, Option<u32>>,
    #[serde(skip)]
    pub(super) reader: Reader,
}

impl Seen {
    /// For a path whose change was given up.
    pub fn forget(&mut self, path: &Path) {
        self.uses.remove(path);
        self.hidden.remove(path);
    }

    /// The project's data that was read.
    pub fn reads(&self) -> impl Iterator<Item = (&Path, Reader)> {
        self.uses
            .iter()
            .filter(|(path, used)| used.found.is_some() && is_data(path))
            .filter_map(|(path, used)| Some((path.as_path(), used.reader?)))
    }
}
