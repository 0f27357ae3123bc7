//! Work that has passed its gates and has not landed: it waits for a review, or met a conflict.
//!
//! Taking it up only copies from its folder, so that no crash afterwards can lose it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use system::{Context, Project, Result, files, invalid, os};
use task_core::{Outcome, Reviewed, Status, Task};

use super::record::Changes;

const FILE: &str = "passed.json";

#[derive(Serialize, Deserialize)]
pub struct Shelf {
    /// As it will be once the changes have landed.
    pub outcome: Outcome,
    pub has_model_worked: bool,
    /// Whether it has no result or output that could rest on what it read.
    pub is_only_edits: bool,
    /// How many of the user's answers and notes its agent has been told.
    pub answers: usize,
}

impl Shelf {
    /// Starts the name of each folder, in an attempt's, with changes that were handed in for review.
    pub const PROPOSAL: &str = "proposal-";

    pub fn load(folder: &Path) -> Result<Self> {
        files::read_json(&folder.join(FILE)).ok_or_else(|| {
            invalid!(
                "the changes in {} are gone or spoilt; `task retry` does the work again",
                folder.display()
            )
        })
    }

    /// Call it last. Once its file is there, so is all else in the folder.
    pub fn save(&self, folder: &Path) -> Result<()> {
        os::sync_all(folder).at("sync", folder)?;
        files::retry_if_disk_full(|| files::replace_json(&folder.join(FILE), self))?;
        files::sync(folder)
    }

    /// The outcome with which its task begins to wait for review.
    pub fn proposed(self, project: &Project, folder: &Path) -> Result<Outcome> {
        let files = Changes::load(folder)?.map(|changes| changes.summary(5));
        let mut outcome = Outcome {
            status: Status::Blocked,
            reason: Some(format!(
                "its changes wait for your review: {}",
                files.unwrap_or_default()
            )),
            result: None,
            review: Some(Reviewed::Proposed(project.relative(folder))),
            ..self.outcome
        };
        outcome.record.basis = None;
        outcome.record.finding = None;
        Ok(outcome)
    }

    /// What the task's attempt has proposed, if the board has not heard of that yet.
    pub(super) fn unrecorded(project: &Project, task: &Task) -> Result<Option<Outcome>> {
        let meta = &task.progress.meta;
        let Some(attempt) = meta.folder.as_ref().map(|folder| project.path(folder)) else {
            return Ok(None);
        };
        let known = meta.proposal.as_ref().map(|it| project.path(&it.folder));
        let latest =
            Self::latest_proposal(&attempt).filter(|latest| Some(latest) != known.as_ref());
        latest
            .map(|folder| Self::load(&folder)?.proposed(project, &folder))
            .transpose()
    }

    pub fn latest_proposal(attempt: &Path) -> Option<PathBuf> {
        let names = files::list(attempt)
            .ok()?
            .filter(|name| name.starts_with(Self::PROPOSAL));
        names
            .map(|name| attempt.join(name))
            .filter(|folder| folder.join(FILE).exists())
            .max()
    }

    /// A name that sorts after those of the attempt's other proposals, whatever the clock does.
    pub fn next_proposal(attempt: &Path) -> Result<PathBuf> {
        let count = files::list(attempt)?
            .filter(|name| name.starts_with(Self::PROPOSAL))
            .count();
        Ok(attempt.join(format!("{}{:04}", Self::PROPOSAL, count + 1)))
    }
}
