//! The folder that holds what a view has changed, and the changes that this comes to in the project.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use task_core::changes::{Change, FileState};
use task_core::{Context, Result, files, os};
use walkdir::WalkDir;

use super::copy::{Stamps, copy_file, shared_by};
use super::tree::Tree;
use crate::sandbox::Paths;

/// Programs write these by themselves. Landing them would make every two tasks conflict.
const CACHES: [&str; 5] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"];
/// With more files than this, one sync of the whole disk is quicker.
const MOST_SYNCS: usize = 32;

pub(super) fn is_cache(path: &Path) -> bool {
    path.iter().any(|part| CACHES.iter().any(|cache| part == *cache))
}

/// A path that differs in the view. It comes after its folder.
pub(crate) struct Entry {
    pub path: PathBuf,
    /// `None` if it was deleted.
    pub new: Option<FileState>,
    /// A folder that was deleted and made anew.
    is_remade: bool,
}

pub(super) struct Layer {
    pub path: PathBuf,
    /// A copy holds every file, and these say which are untouched. An overlay's layer holds only what differs.
    pub stamps: Option<Stamps>,
}

impl Layer {
    pub(super) fn entries(&self, paths: &Paths, tree: &Tree) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let mut present = HashSet::new();
        let mut open = vec![(PathBuf::new(), false)];
        while let Some((folder, is_in_remade)) = open.pop() {
            let full = self.path.join(&folder);
            for item in fs::read_dir(&full).at("list", &full)?.flatten() {
                let path = folder.join(item.file_name());
                let Ok(about) = item.metadata() else { continue };
                if self.stamps.is_some() {
                    present.insert(path.clone());
                }
                if !is_in_remade && is_left_out(paths, &path) {
                    continue;
                }
                let (new, then) = (FileState::from(&about), self.stamps.as_ref().and_then(|stamps| stamps.get(&path)));
                if about.is_dir() {
                    if about.mode() & 0o700 != 0o700 {
                        fs::set_permissions(item.path(), fs::Permissions::from_mode(about.mode() | 0o700))
                            .at("open", &path)?;
                    }
                    let is_remade = tree.folders.contains_key(&path)
                        && self.stamps.is_none()
                        && (is_in_remade || os::is_opaque(&item.path()));
                    open.push((path.clone(), is_remade));
                    if !then.is_some_and(FileState::is_folder) {
                        entries.push(Entry { path, new: Some(new), is_remade });
                    }
                } else if about.file_type().is_char_device() && about.rdev() == 0 {
                    entries.push(Entry { path, new: None, is_remade: false });
                } else if (about.is_file() || about.is_symlink()) && then != Some(&new) {
                    entries.push(Entry {
                        new: Some(self.own_file(paths, &path)?.unwrap_or(new)),
                        path,
                        is_remade: false,
                    });
                }
            }
        }
        for path in self.stamps.iter().flat_map(Stamps::keys).filter(|path| !present.contains(*path)) {
            let is_topmost =
                path.parent().is_some_and(|up| FileState::within(&self.path, up).is_some_and(|up| up.is_folder()));
            if is_topmost && !path.ancestors().any(|path| is_left_out(paths, path)) {
                entries.push(Entry { path: path.clone(), new: None, is_remade: false });
            }
        }
        entries.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(entries)
    }

    /// Where a command has moved or copied a link that shares a large file, it meant the file.
    fn own_file(&self, paths: &Paths, path: &Path) -> Result<Option<FileState>> {
        let link = self.path.join(path);
        let Some(real) = shared_by(paths, &link).filter(|real| real.is_file()) else { return Ok(None) };
        fs::remove_file(&link).and_then(|()| copy_file(&real, &link, &real.metadata()?)).at("copy", &real)?;
        Ok(FileState::of(&link))
    }

    /// Whether anything at or under `path` has been written.
    pub(super) fn has_written(&self, path: &Path) -> bool {
        let Some(stamps) = &self.stamps else { return FileState::within(&self.path, path).is_some() };
        WalkDir::new(self.path.join(path)).follow_root_links(false).into_iter().flatten().any(|item| {
            let then = item.path().strip_prefix(&self.path).ok().and_then(|inside| stamps.get(inside));
            then != FileState::of(item.path()).as_ref()
        })
    }

    /// What it would take to make the project, as it is now, hold these entries. In the order to make them.
    pub(super) fn changes(&self, root: &Path, entries: &[Entry]) -> Vec<Change> {
        let mut list = Vec::new();
        for Entry { path, new, is_remade } in entries {
            let old = FileState::within(root, path);
            match (old, new) {
                (Some(old), Some(new)) if old.is_folder() && new.is_folder() => {
                    let items = is_remade.then(|| fs::read_dir(root.join(path)).ok()).flatten();
                    for inner in items.into_iter().flatten().flatten().map(|item| path.join(item.file_name())) {
                        if FileState::of(&self.path.join(&inner)).is_none() {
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
        list
    }

    /// Drops what would change nothing, and marks what changes only a time.
    pub(super) fn drop_unchanged(&self, root: &Path, list: &mut Vec<Change>) {
        list.retain_mut(|change| {
            let Some((old, new)) = change.old.zip(change.new) else { return true };
            let (real, own) = (root.join(&change.path), self.path.join(&change.path));
            let is_alike = old.mode == new.mode && old.bytes == new.bytes;
            if is_alike && new.is_link() {
                return real.read_link().ok() != own.read_link().ok();
            }
            change.is_touch = is_alike && has_same_bytes(&real, &own).unwrap_or(false);
            !change.is_touch || old.modified != new.modified
        });
    }

    /// Makes the new files fit to land: on the disk, and with no mark of the overlay's.
    pub(super) fn sync(&self, entries: &[Entry]) -> Result<()> {
        let written = entries.iter().filter(|entry| entry.new.is_some_and(|new| new.is_file()));
        let written: Vec<PathBuf> = written.map(|entry| self.path.join(&entry.path)).collect();
        let is_synced = written.len() <= MOST_SYNCS && written.iter().all(|path| files::sync(path).is_ok());
        if is_synced { Ok(()) } else { os::sync_all(&self.path).at("sync", &self.path) }
    }
}

/// A repository that is there already is git's to change, with its own locks.
fn is_left_out(paths: &Paths, path: &Path) -> bool {
    let real = || paths.root.join(path);
    path.file_name().is_some_and(|name| is_cache(name.as_ref()) || (name == ".git" && real().exists()))
        || paths.real.iter().any(|whole| whole.ends_with(path) && *whole == real())
}

/// The deletions of a path and all that is under it, contents first.
fn removals(root: &Path, path: &Path) -> Vec<Change> {
    // To stay on one disk the walk would follow a link, and give up on one that leads nowhere.
    let is_folder = FileState::of(&root.join(path)).is_some_and(|state| state.is_folder());
    let items = WalkDir::new(root.join(path)).follow_root_links(false).same_file_system(is_folder).contents_first(true);
    let removal = |item: walkdir::DirEntry| {
        Some(Change::new(item.path().strip_prefix(root).ok()?, Some(FileState::of(item.path())?), None))
    };
    items.into_iter().flatten().filter_map(removal).collect()
}

fn has_same_bytes(one: &Path, other: &Path) -> io::Result<bool> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(1 << 16, file));
    let (mut one, mut other) = (open(one)?, open(other)?);
    loop {
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
