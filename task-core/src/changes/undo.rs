//! Taking a landing back. It is the same steps in reverse, so it too is all or nothing.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::change::{Change, FileState};
use super::landing::Landing;
use super::record::{Changes, Stage};
use crate::error::Result;
use crate::{invalid, text};

impl Landing {
    /// Undoes what the attempt landed. The inner error lists the paths that have changed since, and then nothing is
    /// undone.
    pub fn undo(&self, attempt: &Path) -> Result<Result<Changes, Vec<String>>> {
        let mut changes = Changes::load(attempt)?.ok_or_else(|| invalid!("{} changed no file", attempt.display()))?;
        if changes.stage == Stage::Undoing {
            self.commit(&mut changes, Stage::Undoing)?;
        }
        if changes.stage != Stage::Landed {
            return Ok(Ok(changes));
        }
        let root = self.project.root();
        let made = || changes.list.iter().filter(|change| !change.is_left_out);
        let added: HashSet<&Path> = made().filter(|change| change.new.is_some()).map(|change| &*change.path).collect();
        let mut reversal = Vec::new();
        let mut in_the_way = Vec::new();
        for change in made().rev() {
            let now = FileState::within(root, &change.path);
            let is_clear = match change.new {
                Some(new) if new.is_folder() => true,
                Some(_) => changes.is_in_place(&self.project, change) || (now.is_none() && change.old.is_none()),
                None => has_room(root, change, &added),
            };
            let kept = if change.is_of_folder() { change.old } else { FileState::of(&changes.slot(change)) };
            if change.old.is_some() && kept.is_none() {
                return Err(invalid!(
                    "the old {} is no longer kept, as after `clean`, so nothing was undone",
                    change.path.display()
                ));
            }
            let taken_out = change.new.and(now).filter(|now| now.is_folder() == change.is_of_folder());
            if is_clear && (taken_out.is_some() || kept.is_some()) {
                reversal.push(Change { old: taken_out, new: kept, ..change.clone() });
            } else if !is_clear && !change.is_touch {
                in_the_way.push(text::line(&change.path.to_string_lossy()));
            }
        }
        if !in_the_way.is_empty() {
            in_the_way.sort();
            return Ok(Err(in_the_way));
        }
        changes.reversal = reversal;
        changes.warnings.clear();
        self.commit(&mut changes, Stage::Undoing).and(Ok(Ok(changes)))
    }
}

/// Whether what the change deleted can go back, once what the same landing `added` is taken out.
fn has_room(root: &Path, change: &Change, added: &HashSet<&Path>) -> bool {
    let is_blocked =
        |path: &Path| FileState::within(root, path).is_some_and(|state| !state.is_folder()) && !added.contains(path);
    if change.path.ancestors().any(is_blocked) {
        return false;
    }
    let is_folder_now = FileState::within(root, &change.path).is_some_and(|state| state.is_folder());
    change.is_of_folder() || !is_folder_now || holds_only(root, &change.path, added)
}

fn holds_only(root: &Path, path: &Path, added: &HashSet<&Path>) -> bool {
    let is_folder = FileState::of(&root.join(path)).is_some_and(|state| state.is_folder());
    let mut entries = is_folder.then(|| fs::read_dir(root.join(path)).ok()).flatten().into_iter().flatten().flatten();
    added.contains(path) && entries.all(|entry| holds_only(root, &path.join(entry.file_name()), added))
}
