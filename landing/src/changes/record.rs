//! The record of one attempt's changes.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use system::{Context, Project, Result, files, invalid, text};
use task_core::Task;

use super::change::{Change, Way};
use super::finished::Finished;
use crate::git;

const RECORD_FILE: &str = "record.json";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The project does not have them: the attempt did not pass, or they could not all be made.
    Aside,
    /// They wait for review. This is never stored, since only their task knows it.
    Proposed,
    Landing,
    Landed,
    Undoing,
    Undone,
}

/// Why a change could not be made.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// Somebody changed the file of this name at the last moment.
    Edited(String),
    Error(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Changes {
    #[serde(skip)]
    pub(super) folder: PathBuf,
    pub stage: Stage,
    /// In the order in which they are made.
    pub list: Vec<Change>,
    /// What a person should know, such as a commit that failed.
    pub warnings: Vec<String>,
    /// The message of the git commit to make once they are in place, and afterwards of the one that
    /// was made.
    pub commit: Option<String>,
    pub(super) reversal: Vec<Change>,
    /// Why the landing is taken back, if a change could not be made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) refusal: Option<Refusal>,
    pub(super) finished: Option<Finished>,
}

impl Changes {
    /// The name of the folder that holds all this, in an attempt's.
    pub const FOLDER: &str = "changes";

    /// `None` for an attempt that had no view, or changed nothing.
    pub fn load(attempt: &Path) -> Result<Option<Self>> {
        let folder = attempt.join(Self::FOLDER);
        let path = folder.join(RECORD_FILE);
        let Some(bytes) = files::optional(fs::read(&path).at("read", &path))? else {
            return Ok(None);
        };
        let record = serde_json::from_slice(&bytes)
            .map_err(|error| invalid!("{} is spoilt: {error}", path.display()))?;
        Ok(Some(Self { folder, ..record }))
    }

    /// Those of the task's latest attempt.
    pub fn of(project: &Project, task: &Task) -> Result<Option<Self>> {
        task.progress
            .meta
            .folder
            .as_ref()
            .map_or(Ok(None), |folder| Self::load(&project.path(folder)))
    }

    /// Those that the task has handed in for review, while they have not landed or been dropped.
    pub fn proposed_by(project: &Project, task: &Task) -> Result<Option<Self>> {
        let proposal = task.progress.meta.proposal.as_ref();
        let changes = proposal.map_or(Ok(None), |it| Self::load(&project.path(&it.folder)))?;
        Ok(changes.map(|changes| Self {
            stage: Stage::Proposed,
            ..changes
        }))
    }

    pub fn new(attempt: &Path, mut list: Vec<Change>) -> Self {
        for (slot, change) in list.iter_mut().enumerate() {
            change.slot = slot;
        }
        Self {
            folder: attempt.join(Self::FOLDER),
            stage: Stage::Aside,
            list,
            warnings: Vec::new(),
            commit: None,
            reversal: Vec::new(),
            refusal: None,
            finished: None,
        }
    }

    /// The new files of an attempt that did not land, under their own names.
    pub fn kept_files(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Holds the files that the landing replaced or deleted.
    pub fn undo_data(&self) -> PathBuf {
        self.folder.join("undo")
    }

    /// Holds the text on both sides of each change, or the lines in which they differ.
    pub fn diff_data(&self) -> PathBuf {
        self.folder.join("text")
    }

    pub(super) fn slot(&self, change: &Change) -> PathBuf {
        self.undo_data().join(change.slot.to_string())
    }

    /// The files that differ, deletions first, each with `deleted`, `changed` or `added`. Of git's
    /// own files, only branches and the like are among them.
    pub fn files(&self) -> Vec<(&'static str, &Change)> {
        let is_shown = |change: &&Change| {
            let is_of_file = !change.is_of_folder() || change.way == Way::Attributes;
            is_of_file
                && !change.is_touch
                && !change.is_left_out
                && !git::is_bookkeeping(&change.path)
        };
        let rank =
            |change: &Change| usize::from(change.new.is_some()) + usize::from(change.old.is_none());
        let mut shown: Vec<&Change> = self.list.iter().filter(is_shown).collect();
        shown.sort_by_key(|change| (rank(change), &change.path));
        shown
            .into_iter()
            .map(|change| (["deleted", "changed", "added"][rank(change)], change))
            .collect()
    }

    /// One line, such as `deleted notes.txt; changed a.py, b.py and 3 more`.
    pub fn summary(&self, most: usize) -> String {
        let files = self.files();
        let group = |group: &[(&str, &Change)]| {
            let names = text::join(
                group
                    .iter()
                    .take(most)
                    .map(|(_, change)| change.path.display()),
                ", ",
            );
            let more = if group.len() > most {
                format!(" and {} more", group.len() - most)
            } else {
                String::new()
            };
            format!("{} {names}{more}", group[0].0)
        };
        text::line(&text::join(
            files.chunk_by(|one, other| one.0 == other.0).map(group),
            "; ",
        ))
    }

    pub(super) fn save(&self) -> Result<()> {
        files::retry_if_disk_full(|| files::replace_json(&self.folder.join(RECORD_FILE), self))
    }
}
