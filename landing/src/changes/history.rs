//! The list of every landing, by which one task's change to a file is told from a person's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use system::{Project, Result, files};

use super::change::{Change, Way};
use super::record::{Changes, Stage};
use super::state::FileState;

/// Names every attempt that has begun to land, one a line.
pub(super) fn index_path(project: &Project) -> PathBuf {
    project.runs().join("landings.jsonl")
}

/// Empty unless the attempt's record can be read, and says that its changes are in the project.
fn landed_by(project: &Project, attempt: &str) -> Vec<Change> {
    match Changes::load(&project.path(attempt)) {
        Ok(Some(changes)) if changes.stage == Stage::Landed => changes.list,
        _ => Vec::new(),
    }
}

/// The changes that have landed on each path, oldest first.
#[derive(Default)]
pub struct History(HashMap<PathBuf, Vec<Change>>);

impl History {
    /// Where the list ends now.
    pub fn position(project: &Project) -> u64 {
        index_path(project)
            .metadata()
            .map_or(0, |about| about.len())
    }

    /// The folders of the attempts that have begun to land since then, oldest first, each with the
    /// position after it.
    pub fn attempts_since(project: &Project, position: u64) -> Result<Vec<(String, u64)>> {
        Ok(files::lines_from(&index_path(project), position)?.collect())
    }

    pub fn since(project: &Project, position: u64) -> Result<Self> {
        let mut history = Self::default();
        for (attempt, _) in Self::attempts_since(project, position)? {
            for change in landed_by(project, &attempt) {
                history
                    .0
                    .entry(change.path.clone())
                    .or_default()
                    .push(change);
            }
        }
        Ok(history)
    }

    /// Whether the file at this path from the root is as the latest landing on it left it.
    pub fn has_left(project: &Project, path: &Path) -> bool {
        let attempts = Self::attempts_since(project, 0).unwrap_or_default();
        let mut changes = attempts
            .iter()
            .rev()
            .flat_map(|(attempt, _)| landed_by(project, attempt).into_iter().rev());
        let left = changes.find(|change| change.path == path);
        let is_as_left = |(change, now): (Change, FileState)| match change.way {
            Way::Append => change.new.is_some_and(|new| new.bytes == now.bytes),
            _ => change.new.is_some_and(|new| new.looks_like(&now)),
        };
        left.zip(FileState::of(&project.path(path)))
            .is_some_and(is_as_left)
    }

    fn of(&self, path: &Path) -> impl Iterator<Item = &Change> {
        self.0.get(path).into_iter().flatten()
    }

    /// Whether a task left this version of the file as a by-product.
    pub fn is_by_product(&self, path: &Path, version: &FileState) -> bool {
        self.of(path).any(|change| {
            change.is_by_product && change.new.is_some_and(|new| new.looks_like(version))
        })
    }

    /// Whether all that has happened to the file is that tasks wrote the same bytes again.
    pub fn has_only_touched(&self, path: &Path, then: &FileState, now: &FileState) -> bool {
        let touch = |version: FileState, change: &Change| {
            change
                .new
                .filter(|_| change.is_touch && change.old.is_some_and(|old| old == version))
        };
        self.of(path).fold(*then, |version, change| {
            touch(version, change).unwrap_or(version)
        }) == *now
    }
}
