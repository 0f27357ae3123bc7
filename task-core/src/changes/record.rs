//! The record of one attempt's changes, and the files that are kept beside it.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::change::{Change, FileState};
use super::finished::Finished;
use crate::error::{Context, Result};
use crate::project::Project;
use crate::task::Task;
use crate::{files, invalid, text};

/// Only text up to this size is copied, for diffs and merges, and only so much of it.
const MAX_TEXT_BYTES: u64 = 1 << 20;
const MAX_COPIED_BYTES: usize = 64 << 20;
const RECORD_FILE: &str = "record.json";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// The attempt did not pass, so the project never got them.
    Aside,
    Landing,
    Landed,
    Undoing,
    Undone,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Side {
    Before,
    After,
}

#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Changes {
    #[serde(skip)]
    pub(super) folder: PathBuf,
    pub stage: Stage,
    /// In the order in which they are made.
    pub list: Vec<Change>,
    /// What a person should know, such as a commit that failed.
    pub warnings: Vec<String>,
    /// The message of the git commit to make once they are in place.
    pub commit: Option<String>,
    pub(super) reversal: Vec<Change>,
    pub(super) finished: Option<Finished>,
}

impl Changes {
    /// The name of the folder that holds all this, in an attempt's.
    pub const FOLDER: &str = "changes";

    /// `None` for an attempt that had no view, or changed nothing.
    pub fn load(attempt: &Path) -> Result<Option<Self>> {
        let folder = attempt.join(Self::FOLDER);
        let path = folder.join(RECORD_FILE);
        let Some(bytes) = files::optional(fs::read(&path).at("read", &path))? else { return Ok(None) };
        let record =
            serde_json::from_slice(&bytes).map_err(|error| invalid!("{} is spoilt: {error}", path.display()))?;
        Ok(Some(Self { folder, ..record }))
    }

    /// Those of the task's latest attempt.
    pub fn of(project: &Project, task: &Task) -> Result<Option<Self>> {
        task.progress.meta.folder.as_ref().map_or(Ok(None), |folder| Self::load(&project.path(folder)))
    }

    /// Starts a record, with copies of the text on both sides. `layer` holds the new files, each at its own path.
    pub fn new(project: &Project, attempt: &Path, layer: &Path, mut list: Vec<Change>) -> Result<Self> {
        for (slot, change) in list.iter_mut().enumerate() {
            change.slot = slot;
        }
        let changes = Self {
            folder: attempt.join(Self::FOLDER),
            stage: Stage::Aside,
            list,
            warnings: Vec::new(),
            commit: None,
            reversal: Vec::new(),
            finished: None,
        };
        let mut room = MAX_COPIED_BYTES;
        for change in &changes.list {
            for (side, state, top) in [(Side::Before, change.old, project.root()), (Side::After, change.new, layer)] {
                let is_wanted = room > 0 && state.is_some_and(|state| !state.is_folder());
                if let Some(text) = is_wanted.then(|| Self::read_text(&top.join(&change.path))).flatten() {
                    room = room.saturating_sub(text.len().max(4096));
                    files::patiently(|| files::write(&changes.text_path(change, side), &text))?;
                }
            }
        }
        Ok(changes)
    }

    /// The content of a small text file, or where a link leads.
    pub fn read_text(path: &Path) -> Option<Vec<u8>> {
        match path.read_link() {
            Ok(target) => Some(format!("a link to {}\n", target.display()).into_bytes()),
            Err(_) => files::read(path, MAX_TEXT_BYTES).ok().filter(|bytes| !bytes.contains(&0)),
        }
    }

    /// Keeps the new files under their own names in [`Changes::kept_files`], and leaves the project alone.
    pub fn set_aside(self, layer: &Path) -> Result<()> {
        for change in self.list.iter().filter(|change| change.new.is_some() && !change.is_of_folder()) {
            let (from, to) = (layer.join(&change.path), self.kept_files().join(&change.path));
            to.parent().map_or(Ok(()), files::make_folder)?;
            fs::rename(&from, &to).at("keep", &from)?;
        }
        self.save()
    }

    pub fn kept_files(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Holds the files that the landing replaced or deleted.
    pub fn undo_data(&self) -> PathBuf {
        self.folder.join("undo")
    }

    pub(super) fn slot(&self, change: &Change) -> PathBuf {
        self.undo_data().join(change.slot.to_string())
    }

    fn text_path(&self, change: &Change, side: Side) -> PathBuf {
        self.folder.join(format!("text/{}.{}", change.slot, if matches!(side, Side::Before) { "old" } else { "new" }))
    }

    /// `None` for a file that is large or no text.
    pub fn text(&self, change: &Change, side: Side) -> Option<Vec<u8>> {
        fs::read(self.text_path(change, side)).ok()
    }

    /// Whether the project holds what this change left there.
    pub(super) fn is_in_place(&self, project: &Project, change: &Change) -> bool {
        let Some((now, new)) = FileState::within(project.root(), &change.path).zip(change.new) else { return false };
        match self.text(change, Side::After) {
            Some(text) => now.mode == new.mode && Self::read_text(&project.path(&change.path)) == Some(text),
            None => now.looks_like(&new),
        }
    }

    /// The files that differ, deletions first, each with `deleted`, `changed` or `added`.
    pub fn files(&self) -> Vec<(&'static str, &Change)> {
        let shown = self.list.iter().filter(|change| !change.is_touch && !change.is_left_out && !change.is_of_folder());
        let rank = |change: &Change| usize::from(change.new.is_some()) + usize::from(change.old.is_none());
        let mut shown: Vec<&Change> = shown.collect();
        shown.sort_by_key(|change| (rank(change), &change.path));
        shown.into_iter().map(|change| (["deleted", "changed", "added"][rank(change)], change)).collect()
    }

    /// One line, such as `deleted notes.txt; changed a.py, b.py and 3 more`.
    pub fn summary(&self, most: usize) -> String {
        let files = self.files();
        let group = |group: &[(&str, &Change)]| {
            let names = text::join(group.iter().take(most).map(|(_, change)| change.path.display()), ", ");
            let more = if group.len() > most { format!(" and {} more", group.len() - most) } else { String::new() };
            format!("{} {names}{more}", group[0].0)
        };
        text::line(&text::join(files.chunk_by(|one, other| one.0 == other.0).map(group), "; "))
    }

    pub(super) fn save(&self) -> Result<()> {
        files::patiently(|| files::replace(&self.folder.join(RECORD_FILE), files::to_json(self).as_bytes()))
    }
}
