//! The folder that holds what a view has changed, and keeping the rest of the view abreast of the
//! project.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use landing::{FileState, git};
use system::os::Namespace;
use system::{Context, Result, files, locked, os};
use walkdir::WalkDir;

use super::copy;
use super::copy::{Stamps, copy_file, shared_by};
use crate::confine::Paths;
use crate::trace::is_cache;

/// With more files than this, one sync of the whole disk is quicker.
const MOST_SYNCS: usize = 32;

/// A path that differs in the view. It comes after its folder.
pub struct Entry {
    pub path: PathBuf,
    /// `None` if it was deleted.
    pub new: Option<FileState>,
    /// A folder of an overlay that hides whatever the project has under its name.
    pub(super) is_opaque: bool,
}

pub(super) enum Kind {
    /// The layer holds only what differs.
    Overlay(Arc<Namespace>),
    /// The layer holds every file, and the stamps say which are untouched.
    Copy(Mutex<Stamps>),
}

/// Its methods take paths from the root.
pub(super) struct Layer {
    pub path: PathBuf,
    pub paths: Arc<Paths>,
    kind: Kind,
    /// The true mode of each folder that had to be opened up for its files to be taken out.
    opened: Mutex<HashMap<PathBuf, u32>>,
}

impl Layer {
    pub(super) fn new(path: PathBuf, paths: Arc<Paths>, kind: Kind) -> Self {
        Self {
            path,
            paths,
            kind,
            opened: Mutex::default(),
        }
    }

    pub(super) fn is_overlay(&self) -> bool {
        matches!(self.kind, Kind::Overlay(_))
    }

    pub(super) fn real(&self, path: &Path) -> PathBuf {
        self.paths.root.join(path)
    }

    /// Where this process finds the file as commands see it.
    pub(super) fn shown(&self, path: &Path) -> PathBuf {
        self.paths.top.join(path)
    }

    /// Whether the project's file has a hard link.
    pub(super) fn has_other_names(&self, path: &Path) -> bool {
        self.real(path)
            .symlink_metadata()
            .is_ok_and(|about| about.nlink() > 1)
    }

    /// `None` for an overlay.
    fn stamps(&self) -> Option<MutexGuard<'_, Stamps>> {
        match &self.kind {
            Kind::Copy(stamps) => Some(locked(stamps)),
            Kind::Overlay(_) => None,
        }
    }

    /// The project's file that a copy was made from.
    pub(super) fn origin(&self, path: &Path) -> Option<FileState> {
        self.stamps()?.get(path).map(|stamp| stamp.real)
    }

    /// Whether a copy's file is another than the one that was copied there.
    pub(super) fn is_other_file(&self, path: &Path) -> bool {
        self.stamps().is_some_and(|stamps| {
            stamps.get(path).map(|stamp| stamp.own.inode)
                != FileState::of(&self.path.join(path)).map(|it| it.inode)
        })
    }

    /// Whether what the view has at this path, or the lack of it, is the attempt's doing.
    pub(super) fn is_own(&self, path: &Path) -> bool {
        let mut part = PathBuf::new();
        for name in path {
            part.push(name);
            let now = FileState::of(&self.path.join(&part));
            let is_folder = now.is_some_and(|now| now.is_folder());
            match &self.kind {
                Kind::Overlay(_) if now.is_none() => return false,
                Kind::Overlay(_) if !is_folder || os::is_opaque(&self.path.join(&part)) => {
                    return true;
                }
                // One that only the view has is the attempt's, but what the project gains under its
                // name shows.
                Kind::Overlay(_) if part == path => {
                    return FileState::of(&self.real(path)).is_none();
                }
                Kind::Overlay(_) => {}
                Kind::Copy(stamps) => {
                    let then = locked(stamps).get(&part).map(|stamp| stamp.own);
                    if !is_folder || part == path || then.is_some_and(|then| !then.is_folder()) {
                        return now != then
                            && !(is_folder && then.is_some_and(|then| then.is_folder()));
                    }
                }
            }
        }
        false
    }

    /// Has the view show the project's file as it is now, and returns the version that it then
    /// shows. The path is not the attempt's own. One that `is_in_hand` may be open for writing, so
    /// a copy of it stays.
    pub(super) fn catch_up(&self, path: &Path, is_in_hand: bool) -> Option<FileState> {
        let real = FileState::of(&self.real(path));
        let is_real = |shown: Option<FileState>| match (shown, real) {
            (Some(shown), Some(real)) => {
                shown.looks_like(&real) && (real.is_folder() || shown.changed == real.changed)
            }
            (shown, real) => shown == real,
        };
        match &self.kind {
            Kind::Overlay(mounted) => {
                let mut shown = FileState::of(&self.shown(path));
                if !is_real(shown)
                    && shown.map(|it| it.inode) != real.map(|it| it.inode)
                    && mounted.refresh().is_ok()
                {
                    shown = FileState::of(&self.shown(path));
                }
                if is_real(shown) { real } else { shown }
            }
            Kind::Copy(stamps) => {
                let copied = self.origin(path);
                if !is_real(copied)
                    && (!is_in_hand || copied.is_none())
                    && !self.paths.is_shared(&self.real(path))
                {
                    // What cannot be copied stays as it was, and the review then finds it outdated.
                    let _ = copy::renew(&self.paths, path, &mut locked(stamps));
                }
                self.origin(path)
            }
        }
    }

    /// Tells a copy's git that the files which it knows are these, or it would take every one for
    /// changed.
    pub(super) fn refresh_index(&self, index: &Path) {
        let (Kind::Copy(stamps), Some(folder)) = (&self.kind, index.parent()) else {
            return;
        };
        // Git runs what its settings say, and here it runs outside any sandbox.
        let is_untouched = ["index", "config", "config.worktree", "commondir"]
            .iter()
            .all(|name| !self.is_own(&folder.join(name)));
        if is_untouched
            && folder.ends_with(".git")
            && git::refresh_index(&self.path.join(folder)).is_ok()
        {
            let own = FileState::of(&self.path.join(index));
            locked(stamps)
                .entry(index.to_owned())
                .and_modify(|stamp| stamp.own = own.unwrap_or(stamp.own));
        }
    }

    pub(super) fn entries(&self) -> Result<Vec<Entry>> {
        let stamps = self.stamps();
        let is_left_out = |path: &Path| {
            self.paths
                .real
                .iter()
                .any(|whole| whole.ends_with(path) && *whole == self.real(path))
        };
        let mut entries = Vec::new();
        let mut present = HashSet::new();
        let mut open = vec![(PathBuf::new(), false)];
        while let Some((folder, is_in_opaque)) = open.pop() {
            let full = self.path.join(&folder);
            for item in fs::read_dir(&full).at("list", &full)?.flatten() {
                let path = folder.join(item.file_name());
                let Ok(about) = item.metadata() else { continue };
                present.extend(stamps.is_some().then(|| path.clone()));
                let then = stamps
                    .as_ref()
                    .and_then(|stamps| stamps.get(&path))
                    .map(|stamp| stamp.own);
                let new = FileState::from(&about);
                if is_left_out(&path) {
                    continue;
                } else if about.is_dir() {
                    let new = FileState {
                        mode: self.open_up(&path, new.mode)?,
                        ..new
                    };
                    let is_opaque =
                        stamps.is_none() && (is_in_opaque || os::is_opaque(&item.path()));
                    open.push((path.clone(), is_opaque));
                    if then.is_none_or(|then| then.mode != new.mode) && !is_cache(&path) {
                        entries.push(Entry {
                            path,
                            new: Some(new),
                            is_opaque,
                        });
                    }
                } else if about.file_type().is_char_device() && about.rdev() == 0 {
                    entries.push(Entry {
                        path,
                        new: None,
                        is_opaque: false,
                    });
                } else if then != Some(new) && !is_cache(&path) {
                    entries.push(Entry {
                        new: Some(self.own_file(&path)?.unwrap_or(new)),
                        path,
                        is_opaque: false,
                    });
                }
            }
        }
        for path in stamps
            .iter()
            .flat_map(|stamps| stamps.keys())
            .filter(|path| !present.contains(*path))
        {
            let is_topmost = path.parent().is_some_and(|up| {
                FileState::within(&self.path, up).is_some_and(|up| up.is_folder())
            });
            if is_topmost && !path.ancestors().any(is_left_out) {
                entries.push(Entry {
                    path: path.clone(),
                    new: None,
                    is_opaque: false,
                });
            }
        }
        entries.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(entries)
    }

    /// Gives this process every right to a folder. Returns the mode that commands last gave it.
    fn open_up(&self, folder: &Path, mode: u32) -> Result<u32> {
        let mut opened = locked(&self.opened);
        if mode & 0o700 != 0o700 {
            fs::set_permissions(
                self.path.join(folder),
                fs::Permissions::from_mode(mode | 0o700),
            )
            .at("open", folder)?;
            opened.insert(folder.to_owned(), mode);
        }
        Ok(opened
            .get(folder)
            .copied()
            .filter(|closed| closed | 0o700 == mode)
            .unwrap_or(mode))
    }

    /// Where a command has moved or copied a link that shares a large file, it meant the file.
    fn own_file(&self, path: &Path) -> Result<Option<FileState>> {
        let link = self.path.join(path);
        let Some(real) = shared_by(&self.paths, &link).filter(|real| real.is_file()) else {
            return Ok(None);
        };
        fs::remove_file(&link)
            .and_then(|()| copy_file(&real, &link, &real.metadata()?))
            .at("copy", &real)?;
        Ok(FileState::of(&link))
    }

    /// Whether anything at or under `path` has been written.
    pub(super) fn has_written(&self, path: &Path) -> bool {
        let Some(stamps) = self.stamps() else {
            return FileState::within(&self.path, path).is_some();
        };
        WalkDir::new(self.path.join(path))
            .follow_root_links(false)
            .into_iter()
            .flatten()
            .any(|item| {
                let then = item
                    .path()
                    .strip_prefix(&self.path)
                    .ok()
                    .and_then(|inside| stamps.get(inside));
                then.map(|stamp| stamp.own) != FileState::of(item.path())
            })
    }

    /// Makes the new files fit to land: on the disk, and with no mark of the overlay's.
    pub(super) fn sync(&self, entries: &[Entry]) -> Result<()> {
        let written: Vec<PathBuf> = entries
            .iter()
            .filter(|entry| entry.new.is_some_and(|new| new.is_file()))
            .map(|entry| self.path.join(&entry.path))
            .collect();
        let is_synced =
            written.len() <= MOST_SYNCS && written.iter().all(|path| files::sync(path).is_ok());
        if is_synced {
            Ok(())
        } else {
            os::sync_all(&self.path).at("sync", &self.path)
        }
    }
}
