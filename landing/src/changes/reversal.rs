//! The steps that take a landing back. They are made as a landing's are, so that too is all or
//! nothing.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use system::os::Openers;
use system::{Context, Project, Result, files, invalid, os};

use super::change::{Change, Way};
use super::delta;
use super::history::History;
use super::record::Changes;
use super::state::FileState;
use crate::git;

#[derive(Default)]
pub(super) struct Reversal {
    pub steps: Vec<Change>,
    /// The paths that have changed since, so that no step could be found for them.
    pub in_the_way: Vec<PathBuf>,
}

enum Back {
    By(Change),
    /// There is nothing to take back, or nothing that anybody would miss.
    Needless,
    Blocked,
}

impl Back {
    /// By a step like the change, from `old` to `new`.
    fn between(change: &Change, old: Option<FileState>, new: Option<FileState>) -> Self {
        Self::By(Change {
            old,
            new,
            ..change.clone()
        })
    }
}

struct Planner<'a> {
    project: &'a Project,
    changes: &'a Changes,
    /// What the landing added or replaced.
    added: HashSet<&'a Path>,
    history: Option<History>,
}

impl Reversal {
    pub(super) fn of(project: &Project, changes: &Changes) -> Result<Self> {
        let made = || changes.list.iter().filter(|change| !change.is_left_out);
        let added = made()
            .filter(|change| change.new.is_some())
            .map(|change| &*change.path)
            .collect();
        let mut planner = Planner {
            project,
            changes,
            added,
            history: None,
        };
        let mut reversal = Self::default();
        for change in made().rev() {
            match planner.back(change)? {
                Back::By(step) => reversal.steps.push(step),
                Back::Blocked if !planner.may_stay(change)? => {
                    reversal.in_the_way.push(change.path.clone())
                }
                _ => {}
            }
        }
        Ok(reversal)
    }
}

impl Planner<'_> {
    fn now(&self, change: &Change) -> Option<FileState> {
        FileState::within(self.project.root(), &change.path)
    }

    fn back(&self, change: &Change) -> Result<Back> {
        let now = self.now(change);
        let is_in_place = || self.changes.is_in_place(self.project, change);
        // Any later commit may need the same object, so those of a repository that stays are never
        // removed.
        let stays = |folder: &Path| !self.added.contains(folder);
        if change.old.is_none()
            && git::is_object(&change.path)
            && git::folder_of(&change.path).is_some_and(stays)
        {
            return Ok(Back::Needless);
        }
        Ok(match (change.way, change.new, now) {
            (Way::Attributes, ..) if change.is_of_folder() => {
                Back::between(change, change.new, change.old)
            }
            (Way::Attributes, Some(new), Some(now)) if now.mode == new.mode => {
                let modified = change
                    .old
                    .filter(|_| now.looks_like(&new))
                    .unwrap_or(now)
                    .modified;
                let back = change.old.map(|old| FileState {
                    mode: old.mode,
                    modified,
                    ..now
                });
                Back::between(change, Some(now), back)
            }
            (Way::Attributes, ..) => Back::Blocked,
            (Way::Append, _, Some(now)) if now.is_file() => self.cut_out(change, now)?,
            (Way::Append, ..) => Back::Blocked,
            (_, Some(new), now) if new.is_folder() => match now.filter(FileState::is_folder) {
                Some(now) => Back::between(change, Some(now), None),
                None => Back::Needless,
            },
            (_, None, _) if !has_room(self.project.root(), change, &self.added) => Back::Blocked,
            (_, None, _) if change.is_of_folder() => Back::between(change, None, change.old),
            (_, None, _) => self.put_back(change, None)?,
            (_, Some(_), None) if change.old.is_none() => Back::Needless,
            (_, Some(_), now) if is_in_place() => self.put_back(change, now)?,
            (_, Some(new), Some(now)) if now.is_file() && new.is_file() && new.bytes > 0 => {
                self.merge_out(change, now)?
            }
            _ => Back::Blocked,
        })
    }

    /// Whether a path that has changed since may be left as it is.
    fn may_stay(&mut self, change: &Change) -> Result<bool> {
        if change.is_touch || (git::is_bookkeeping(&change.path) && !git::is_index(&change.path)) {
            return Ok(true);
        }
        let Some(now) = self.now(change).filter(|_| change.is_by_product) else {
            return Ok(false);
        };
        let history = match &mut self.history {
            Some(history) => history,
            none => none.insert(History::since(self.project, 0)?),
        };
        Ok(change
            .old
            .iter()
            .chain([&now])
            .all(|version| history.is_by_product(&change.path, version)))
    }

    fn put_back(&self, change: &Change, now: Option<FileState>) -> Result<Back> {
        let Some(old) = change.old else {
            return Ok(Back::between(change, now, None));
        };
        if let Some(kept) = FileState::of(&self.changes.slot(change)) {
            let way = if kept.is_file() {
                self.way_over(change, now)
            } else {
                Way::Rename
            };
            return Ok(Back::By(Change {
                old: now,
                new: Some(kept),
                way,
                ..change.clone()
            }));
        }
        let real = self.project.path(&change.path);
        match (now, File::open(self.changes.delta_path(change))) {
            (Some(now), Ok(delta)) => self.rewrite(change, now, old, |to| {
                delta::apply(&delta, &File::open(&real)?, to)
            }),
            // Where both sides are kept as text, the old file's own absence means that it was
            // cleaned away.
            (Some(now), _) if self.changes.undo_data().exists() && old.is_file() => {
                let text = self
                    .changes
                    .text_without(self.project, change)
                    .ok_or_else(|| no_longer_kept(change))?;
                self.rewrite(change, now, old, |to| {
                    to.write_all_at(&text, 0).and(Ok(true))
                })
            }
            _ => Err(no_longer_kept(change)),
        }
    }

    /// Takes the change's lines out of a text that has changed elsewhere.
    fn merge_out(&self, change: &Change, now: FileState) -> Result<Back> {
        let has_same_mode = change.new.is_some_and(|new| new.mode == now.mode);
        let is_text_edit = has_same_mode && change.old.is_none_or(|old| old.is_file());
        let Some(text) = self
            .changes
            .text_without(self.project, change)
            .filter(|_| is_text_edit)
        else {
            return Ok(Back::Blocked);
        };
        let like = FileState {
            mode: change.old.unwrap_or(now).mode,
            modified: present(),
            ..now
        };
        self.rewrite(change, now, like, |to| {
            to.write_all_at(&text, 0).and(Ok(true))
        })
    }

    /// Takes out what the change appended, wherever that is by now.
    fn cut_out(&self, change: &Change, now: FileState) -> Result<Back> {
        let slot = self.changes.slot(change);
        let real = self.project.path(&change.path);
        let added = files::optional(fs::read(&slot).at("read", &slot))?
            .ok_or_else(|| no_longer_kept(change))?;
        let old = change.old.unwrap_or(now);
        let Some(start) = find(&real, &added, old.bytes).at("read", &real)? else {
            return Ok(Back::Blocked);
        };
        // With its old time, the file counts as the one that an earlier landing left.
        let is_as_before = start == old.bytes && now.bytes == start + added.len() as u64;
        let like = FileState {
            modified: if is_as_before {
                old.modified
            } else {
                present()
            },
            ..now
        };
        self.rewrite(change, now, like, |mut to| {
            let mut from = File::open(&real)?;
            io::copy(&mut (&from).take(start), &mut to)?;
            from.seek(SeekFrom::Current(added.len() as i64))?;
            io::copy(&mut from, &mut to).and(Ok(true))
        })
    }

    /// A step to the content that `write` gives, in a slot of its own, with the mode and time of
    /// `like`.
    fn rewrite(
        &self,
        change: &Change,
        now: FileState,
        like: FileState,
        write: impl FnOnce(&File) -> io::Result<bool>,
    ) -> Result<Back> {
        let mut step = Change {
            slot: change.slot + self.changes.list.len(),
            old: Some(now),
            ..change.clone()
        };
        let slot = self.changes.slot(&step);
        let _ = fs::remove_file(&slot);
        let file = files::write(&slot, &[])?;
        file.set_permissions(fs::Permissions::from_mode(0o600))
            .at("write", &slot)?;
        if !write(&file).at("write", &slot)? {
            return Ok(Back::Blocked);
        }
        like.impose(&slot)
            .and_then(|()| file.sync_all())
            .at("write", &slot)?;
        (step.new, step.way) = (FileState::of(&slot), self.way_over(change, Some(now)));
        Ok(Back::By(step))
    }

    /// In place, if the landing wrote it so or a program has it open.
    fn way_over(&self, change: &Change, now: Option<FileState>) -> Way {
        let is_open = || {
            let file = File::open(self.project.path(&change.path));
            file.is_ok_and(|file| os::openers(&file) == Openers::Writers)
        };
        let is_file = now.is_some_and(|now| now.is_file());
        if is_file && (change.way != Way::Rename || is_open()) {
            Way::InPlace
        } else {
            Way::Rename
        }
    }
}

fn present() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}

fn no_longer_kept(change: &Change) -> system::Error {
    invalid!(
        "the old {} is no longer kept, as after `clean`, so nothing was undone",
        change.path.display()
    )
}

/// Where the file has `added`: at `expected`, or else at the nearest start of a line, since others
/// have been cut out.
fn find(path: &Path, added: &[u8], expected: u64) -> io::Result<Option<u64>> {
    let mut there = vec![0; added.len()];
    if File::open(path)?
        .read_exact_at(&mut there, expected)
        .is_ok()
        && there == added
    {
        return Ok(Some(expected));
    }
    let content = fs::read(path)?;
    let starts = memchr::memmem::find_iter(&content, added)
        .filter(|at| *at == 0 || content[at - 1] == b'\n');
    Ok(starts
        .map(|at| at as u64)
        .min_by_key(|at| at.abs_diff(expected)))
}

/// Whether what the change deleted can go back, once what the same landing `added` is taken out.
fn has_room(root: &Path, change: &Change, added: &HashSet<&Path>) -> bool {
    let is_blocked = |path: &Path| {
        FileState::within(root, path).is_some_and(|state| !state.is_folder())
            && !added.contains(path)
    };
    if change.path.ancestors().any(is_blocked) {
        return false;
    }
    let is_folder_now =
        FileState::within(root, &change.path).is_some_and(|state| state.is_folder());
    change.is_of_folder() || !is_folder_now || holds_only(root, &change.path, added)
}

fn holds_only(root: &Path, path: &Path, added: &HashSet<&Path>) -> bool {
    let is_folder = FileState::of(&root.join(path)).is_some_and(|state| state.is_folder());
    let mut entries = is_folder
        .then(|| fs::read_dir(root.join(path)).ok())
        .flatten()
        .into_iter()
        .flatten()
        .flatten();
    added.contains(path)
        && entries.all(|entry| holds_only(root, &path.join(entry.file_name()), added))
}
