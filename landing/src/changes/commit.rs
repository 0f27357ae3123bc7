//! Making a git commit of a landing, or of its undoing.

use std::fs;

use system::{Context, Project, Result, files, invalid};

use super::change::{Change, Way};
use super::record::{Changes, Stage};
use super::state::FileState;
use crate::git;
use crate::git::{Committed, Edit, Kind};

impl Changes {
    /// Whatever keeps it from committing becomes a warning.
    pub(super) fn commit_to_git(&mut self, project: &Project, is_repeated: bool) {
        let Some(message) = self.commit.take() else {
            return;
        };
        let committed = if self.stage == Stage::Undone {
            git::revert(project, &message, is_repeated)
        } else {
            let is_of_work_tree = |step: &&Change| {
                !step.is_touch && !step.is_of_folder() && git::folder_of(&step.path).is_none()
            };
            let edits = self
                .list
                .iter()
                .filter(is_of_work_tree)
                .map(|step| self.edit(project, step));
            edits
                .collect::<Result<_>>()
                .and_then(|edits| git::commit(project, edits, &message, is_repeated))
        };
        match committed {
            Ok(Committed { is_made, notes }) => {
                self.commit = is_made.then_some(message);
                self.warnings.extend(notes);
            }
            Err(why) => self.warnings.push(format!("no commit was made: {why}")),
        }
    }

    fn edit(&self, project: &Project, step: &Change) -> Result<Edit> {
        let now = FileState::within(project.root(), &step.path);
        let slot = self.slot(step);
        let is_as_left = match (now, step.new) {
            (Some(now), Some(new)) => now.looks_like(&new),
            (now, new) => now.is_none_or(|now| now.is_folder()) && new.is_none(),
        };
        let is_replaced = step.new.is_none() && now.is_some();
        if !is_as_left && !is_replaced && step.way != Way::Append {
            return Err(invalid!(
                "{} was edited just after it landed",
                step.path.display()
            ));
        }
        let kind = match (step.way, step.old, step.new) {
            (_, _, None) => Kind::Deleted,
            (Way::Append, Some(old), _) => {
                let real = project.path(&step.path);
                let mut before = files::read(&real, u64::MAX)?;
                before.truncate(old.bytes as usize);
                Kind::Appended {
                    before,
                    added: fs::read(&slot).at("read", &slot)?,
                }
            }
            (Way::Attributes, ..) => Kind::Mode,
            (_, Some(old), Some(new)) if old.is_file() && new.is_file() && !step.is_whole => {
                Kind::Edited { before: slot }
            }
            _ => Kind::Written,
        };
        Ok(Edit {
            path: step.path.clone(),
            kind,
        })
    }
}
