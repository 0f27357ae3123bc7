//! The changes that a view's entries come to in the project as it is now, and the way to make each.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use landing::{Change, FileState, Way, git};
use system::os::Openers;
use system::{files, os};
use walkdir::WalkDir;

use super::database;
use super::layer::{Entry, Layer};
use super::seen::{Seen, Use, Writing};
use crate::trace::Reader;

pub(super) struct Draft<'a> {
    pub layer: &'a Layer,
    pub seen: &'a Seen,
    /// The times that a change since the view began can bear.
    pub since: Range<i64>,
}

pub(super) fn is_same(then: Option<FileState>, now: Option<FileState>) -> bool {
    match (then, now) {
        (Some(then), Some(now)) if then.is_folder() && now.is_folder() => then.inode == now.inode,
        _ => then == now,
    }
}

impl Draft<'_> {
    /// What is known of a changed path. Where its calls were not heard, it counts as read.
    pub(super) fn used(&self, path: &Path) -> Use {
        let layer = self.layer;
        let unheard = (Some(Reader::Work), Some(Writing::Unknown));
        let mut used = self.seen.uses.get(path).cloned().unwrap_or_else(|| {
            let found = if layer.is_overlay() {
                self.likely_origin(path)
            } else {
                layer.origin(path)
            };
            Use {
                found,
                reader: unheard.0,
                writing: unheard.1,
                is_replaced: layer.is_other_file(path),
                has_new_mode_or_time: !layer.is_overlay(),
                ..Use::default()
            }
        });
        if self.seen.gap.is_some() {
            (used.reader, used.writing) = unheard;
        }
        used
    }

    /// What an overlay showed at a path that no call was heard for. A state that no file has stands
    /// for one that is gone.
    fn likely_origin(&self, path: &Path) -> Option<FileState> {
        let own = self.layer.path.join(path);
        match FileState::within(&self.layer.paths.root, path) {
            Some(now) if !self.since.contains(&now.changed) => Some(now),
            Some(now) if now.is_folder() && own.is_dir() => Some(now),
            _ => FileState::of(&own)
                .filter(|_| os::is_copied_up(&own))
                .map(|own| FileState { inode: 0, ..own }),
        }
    }

    /// What it would take to make the project hold these entries, in the order to do it. Folders'
    /// modes are not in it.
    pub(super) fn changes(&self, entries: &[Entry]) -> Vec<Change> {
        let root = &self.layer.paths.root;
        let mut list = Vec::new();
        for Entry {
            path,
            new,
            is_opaque,
        } in entries
        {
            match (FileState::within(root, path), new) {
                (Some(old), Some(new)) if old.is_folder() && new.is_folder() => {
                    // A folder that the attempt made hides one that somebody else has made since,
                    // and removes nothing.
                    let is_remade = *is_opaque && self.used(path).found.is_some();
                    let items = is_remade
                        .then(|| fs::read_dir(root.join(path)).ok())
                        .flatten();
                    for inner in items
                        .into_iter()
                        .flatten()
                        .flatten()
                        .map(|item| path.join(item.file_name()))
                    {
                        if FileState::of(&self.layer.path.join(&inner)).is_none() {
                            list.extend(removals(root, &inner));
                        }
                    }
                }
                (Some(old), Some(new)) if !old.is_folder() && !new.is_folder() => {
                    list.push(Change::new(path, Some(old), Some(*new)));
                }
                (old, new) => {
                    list.extend(old.map(|_| removals(root, path)).unwrap_or_default());
                    list.extend(new.map(|new| Change::new(path, None, Some(new))));
                }
            }
        }
        list.retain(|change| !self.is_needless(change));
        self.drop_queries(&mut list);
        self.drop_refreshes(&mut list);
        // No branch may name an object that is not there yet.
        let is_object = |it: &mut Change| {
            it.new.is_some() && it.path.parent().is_some_and(|up| is_in_objects(root, up))
        };
        let first: Vec<Change> = list.extract_if(.., is_object).collect();
        first.into_iter().chain(list).collect()
    }

    /// An object that the repository has by now, or a file that was opened for writing and only
    /// read.
    fn is_needless(&self, change: &Change) -> bool {
        let Some(new) = change.new.filter(|new| new.is_file()) else {
            return false;
        };
        let used = self.used(&change.path);
        let is_unwritten = used.found.is_some_and(|found| new.looks_like(&found))
            && matches!(used.writing, Some(Writing::Edited | Writing::Appended(_)))
            && !used.has_new_mode_or_time;
        (git::is_object(&change.path)
            && change.old.is_some()
            && self.names_of_own(&change.path) == 1)
            || (is_unwritten && !is_same(used.found, change.old))
    }

    /// SQLite's last reader moves the log into the database, which changes its bytes and none of
    /// its rows.
    fn drop_queries(&self, list: &mut Vec<Change>) {
        for (log, used) in &self.seen.uses {
            let Some(main) = database::of_log(log).filter(|_| used.found.is_some()) else {
                continue;
            };
            let [_, memory, journal] = database::companions(main);
            let writing = |path: &Path| self.seen.uses.get(path).and_then(|used| used.writing);
            let is_filled = used.has_substance
                || database::is_filled_log(log, FileState::of(&self.layer.shown(log)), used.found);
            if !is_filled && writing(main) == Some(Writing::Edited) && writing(&journal).is_none() {
                list.retain(|change| ![main, log, &memory].contains(&change.path.as_path()));
            }
        }
    }

    /// Git refreshes its index whenever it looks at the files. That alone is no change.
    fn drop_refreshes(&self, list: &mut Vec<Change>) {
        let is_refresh = |change: &Change| {
            let real = self.layer.real(&change.path);
            let own = self.layer.path.join(&change.path);
            let is_heard = self
                .seen
                .uses
                .get(&change.path)
                .is_some_and(|used| !used.has_substance);
            let stages_the_same = || {
                git::staged_digest(&own, &real)
                    .is_some_and(|it| Some(it) == git::staged_digest(&real, &real))
            };
            git::is_index(&change.path)
                && change.old.zip(change.new).is_some()
                && (is_heard || stages_the_same())
        };
        let changed: HashSet<_> = list
            .iter()
            .filter(|change| !is_refresh(change))
            .filter_map(|it| Some(git::folder_of(&it.path)?.to_owned()))
            .collect();
        list.retain(|change| {
            git::folder_of(&change.path).is_none_or(|folder| changed.contains(folder))
        });
    }

    /// Where the bytes start that the attempt added, if that is all that it did to the file.
    pub(super) fn appended_from(&self, change: &Change, used: &Use) -> Option<u64> {
        let (Some(Writing::Appended(start)), Some(new)) = (used.writing, change.new) else {
            return None;
        };
        let is_plain =
            !used.is_replaced && !used.has_new_owner && self.names_of_own(&change.path) == 1;
        let is_same_mode = used.found.is_none_or(|found| found.mode == new.mode);
        (is_plain
            && is_same_mode
            && new.is_file()
            && new.bytes >= start
            && change.old.is_none_or(|old| old.is_file()))
        .then_some(start)
    }

    fn names_of_own(&self, path: &Path) -> u64 {
        self.layer
            .path
            .join(path)
            .symlink_metadata()
            .map_or(1, |about| about.nlink())
    }

    /// Whether the project's file has other names, or a program that has it open, which a new file
    /// would not reach.
    pub(super) fn is_shared(&self, path: &Path, matters: impl Fn(Openers) -> bool) -> bool {
        let real = self.layer.real(path);
        real.symlink_metadata().is_ok_and(|about| {
            about.is_file()
                && (about.nlink() > 1
                    || File::open(&real).is_ok_and(|file| matters(os::openers(&file))))
        })
    }

    /// Chooses the way for a change that has none yet. False if it would change nothing.
    pub(super) fn choose_way(&self, change: &mut Change) -> bool {
        let Some((old, new)) = change
            .old
            .zip(change.new)
            .filter(|_| change.way == Way::Rename)
        else {
            return true;
        };
        let real = self.layer.real(&change.path);
        let own = self.layer.path.join(&change.path);
        let used = self.used(&change.path);
        if new.is_link() && old.is_link() {
            return real.read_link().ok() != own.read_link().ok();
        }
        if !old.is_file() || !new.is_file() {
            return true;
        }
        let is_equal = old.bytes == new.bytes && files::starts_with(&real, &own).unwrap_or(false);
        let is_shared = self.is_shared(&change.path, |openers| openers != Openers::Nobody);
        let is_parted =
            used.is_replaced && self.is_shared(&change.path, |openers| openers == Openers::Writers);
        change.is_touch = is_equal && old.mode == new.mode;
        if is_parted || used.has_new_owner || self.names_of_own(&change.path) > 1 {
            change.is_touch &= !used.has_new_owner;
        } else if is_equal {
            change.way = Way::Attributes;
            return !new.looks_like(&old);
        } else if is_shared && !used.is_replaced && !is_running(&real) {
            change.way = Way::InPlace;
        }
        true
    }

    /// Puts the changes of folders' modes around the list. One that is closed to its owner is
    /// opened for the while.
    pub(super) fn with_modes(&self, entries: &[Entry], list: Vec<Change>) -> Vec<Change> {
        let root = &self.layer.paths.root;
        let is_in_folder =
            |change: &&Change| !matches!(change.way, Way::Append | Way::Attributes | Way::InPlace);
        let entered: BTreeSet<&Path> = list
            .iter()
            .filter(is_in_folder)
            .filter_map(|change| change.path.parent())
            .collect();
        let own: BTreeMap<&Path, FileState> = entries
            .iter()
            .filter_map(|entry| Some((&*entry.path, entry.new.filter(FileState::is_folder)?)))
            .collect();
        let removed: HashSet<&Path> = list
            .iter()
            .filter(|it| it.new.is_none() && it.is_of_folder())
            .map(|it| &*it.path)
            .collect();
        let mut first = Vec::new();
        let mut last = Vec::new();
        for path in entered.iter().chain(own.keys()).collect::<BTreeSet<_>>() {
            let old = FileState::within(root, path).filter(FileState::is_folder);
            let used = self.used(path);
            let is_set = old.is_none()
                || used.has_new_mode_or_time
                || (used.is_replaced && used.found.is_some());
            let Some(wanted) = own.get(path).copied().filter(|_| is_set).or(old) else {
                continue;
            };
            let mut now = old.unwrap_or(FileState {
                mode: wanted.mode | 0o700,
                ..wanted
            });
            let step = |old: FileState, mode: u32, is_touch: bool| {
                let mut change = Change::new(path, Some(old), Some(FileState { mode, ..old }));
                (change.way, change.is_touch) = (Way::Attributes, is_touch);
                change
            };
            let is_ours = root
                .join(path)
                .metadata()
                .is_ok_and(|about| about.uid() == nix::unistd::geteuid().as_raw());
            if now.mode & 0o700 != 0o700 && entered.contains(path) && is_ours {
                first.push(step(now, now.mode | 0o700, true));
                now.mode |= 0o700;
            }
            if now.mode != wanted.mode && !removed.contains(path) {
                last.push(step(
                    now,
                    wanted.mode,
                    old.is_none_or(|old| old.mode == wanted.mode),
                ));
            }
        }
        first
            .into_iter()
            .chain(list)
            .chain(last.into_iter().rev())
            .collect()
    }
}

/// Whether the folder is, or lies directly in, the objects of a repository that is there already.
fn is_in_objects(root: &Path, folder: &Path) -> bool {
    let objects = folder
        .ancestors()
        .take(2)
        .find(|up| up.ends_with(".git/objects"));
    objects.is_some_and(|objects| root.join(objects).is_dir())
}

/// The system lets nobody write over a program that runs.
fn is_running(real: &Path) -> bool {
    let is_program = real.metadata().is_ok_and(|about| about.mode() & 0o111 != 0);
    is_program
        && File::options()
            .append(true)
            .open(real)
            .is_err_and(|error| error.kind() == std::io::ErrorKind::ExecutableFileBusy)
}

/// The deletions of a path and all that is under it, contents first.
fn removals(root: &Path, path: &Path) -> Vec<Change> {
    // To stay on one disk the walk would follow a link, and give up on one that leads nowhere.
    let is_folder = FileState::of(&root.join(path)).is_some_and(|state| state.is_folder());
    let items = WalkDir::new(root.join(path))
        .follow_root_links(false)
        .same_file_system(is_folder)
        .contents_first(true);
    let removal = |item: walkdir::DirEntry| {
        Some(Change::new(
            item.path().strip_prefix(root).ok()?,
            Some(FileState::of(item.path())?),
            None,
        ))
    };
    items.into_iter().flatten().filter_map(removal).collect()
}

/// Leaves a file with only its bytes from `start` on.
pub(super) fn keep_end(path: &Path, start: u64) -> io::Result<()> {
    let mut whole = File::open(path)?;
    let mut end = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    whole.seek(SeekFrom::Start(start))?;
    io::copy(&mut whole, end.as_file_mut())?;
    fs::set_permissions(&end, whole.metadata()?.permissions())?;
    end.as_file().sync_data()?;
    Ok(end.persist(path).map(drop)?)
}
