//! One path's change, and making it in the project so that a second try after a crash does no harm.
//!
//! Each change has a slot: a name beside the record. The new file waits there, and the old one ends up there. What the
//! slot holds says whether the change has been made, whatever has happened to the project since.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::os;

/// A file, link or folder as it was at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileState {
    pub inode: u64,
    pub bytes: u64,
    pub mode: u32,
    /// In nanoseconds, as is `changed`, which no program can set and every write, rename or `chmod` moves.
    pub modified: i64,
    pub changed: i64,
}

impl From<&Metadata> for FileState {
    fn from(about: &Metadata) -> Self {
        let nanos = |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
        Self {
            inode: about.ino(),
            bytes: about.len(),
            mode: about.mode(),
            modified: nanos(about.mtime(), about.mtime_nsec()),
            changed: nanos(about.ctime(), about.ctime_nsec()),
        }
    }
}

impl FileState {
    const KIND: u32 = 0o170_000;

    /// A link is not followed.
    pub fn of(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::from)
    }

    /// The same for a path in `root`, which counts as absent if a link lies on the way.
    pub fn within(root: &Path, path: &Path) -> Option<Self> {
        let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        let is_reached = folders.all(|folder| Self::of(&root.join(folder)).is_some_and(|state| state.is_folder()));
        is_reached.then(|| Self::of(&root.join(path))).flatten()
    }

    pub fn is_folder(&self) -> bool {
        self.mode & Self::KIND == 0o040_000
    }

    pub fn is_link(&self) -> bool {
        self.mode & Self::KIND == 0o120_000
    }

    pub fn is_file(&self) -> bool {
        self.mode & Self::KIND == 0o100_000
    }

    /// Holds after a rename, and in a copy of the project that kept times.
    pub fn looks_like(&self, other: &Self) -> bool {
        let looks = |state: &Self| (state.bytes, state.mode, state.modified);
        (self.is_folder() && other.is_folder()) || looks(self) == looks(other)
    }
}

/// A folder is only ever added or removed, so one that replaces a file is two changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// From the project's root.
    #[serde(with = "any_name")]
    pub path: PathBuf,
    pub old: Option<FileState>,
    pub new: Option<FileState>,
    /// Only its time differs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_touch: bool,
    /// It was not made, since somebody else changed the path at the last moment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_left_out: bool,
    pub(super) slot: usize,
}

impl Change {
    pub fn new(path: &Path, old: Option<FileState>, new: Option<FileState>) -> Self {
        Self { path: path.to_owned(), old, new, is_touch: false, is_left_out: false, slot: 0 }
    }

    pub fn is_of_folder(&self) -> bool {
        self.old.or(self.new).is_some_and(|state| state.is_folder())
    }

    /// False if something else is in the way. That then stays, and so does the slot.
    pub(super) fn make(&self, root: &Path, slot: &Path) -> io::Result<bool> {
        let target = root.join(&self.path);
        let spare = slot.with_extension("old");
        if FileState::of(&spare).is_some() {
            finish_swap(slot, &spare, &target)?;
        }
        let is_there = |state: &FileState| FileState::within(root, &self.path).is_some_and(|now| now.looks_like(state));
        match (&self.old, &self.new, FileState::of(slot)) {
            (None, Some(new), _) if new.is_folder() => {
                if !is_there(new) {
                    make_folders(root, &self.path)?;
                    fs::set_permissions(&target, fs::Permissions::from_mode(new.mode | 0o700))?;
                }
                Ok(true)
            }
            (Some(old), None, _) if old.is_folder() => {
                // One that somebody has put a file in stays.
                let _ = is_there(old).then(|| fs::remove_dir(&target));
                Ok(true)
            }
            (None, _, None) => Ok(true),
            (None, _, Some(_)) => {
                make_folders(root, self.path.parent().unwrap_or(Path::new("")))?;
                os::rename_new(slot, &target).and(Ok(true))
            }
            (Some(old), None, in_slot) => {
                if in_slot.is_none() && !is_there(old) {
                    return Ok(FileState::within(root, &self.path).is_none());
                }
                if in_slot.is_none() {
                    os::rename_new(&target, slot)?;
                }
                // An edit may have slipped in between the look and the rename.
                let is_intact = FileState::of(slot).is_some_and(|taken| taken.looks_like(old));
                Ok(is_intact || os::rename_new(slot, &target).map(|()| false)?)
            }
            (Some(old), Some(new), in_slot) => {
                let is_new =
                    |state: FileState| state.inode == new.inode || (state.looks_like(new) && !old.looks_like(new));
                if in_slot.is_some_and(is_new) {
                    if !is_there(old) {
                        return Ok(false);
                    }
                    swap(slot, &spare, &target)?;
                }
                let is_intact = FileState::of(slot).is_some_and(|taken| taken.looks_like(old));
                if !is_intact && is_there(new) {
                    swap(slot, &spare, &target)?;
                }
                Ok(is_intact)
            }
        }
    }
}

/// Never through a link, which could lead out of the project.
fn make_folders(root: &Path, folder: &Path) -> io::Result<()> {
    let mut path = root.to_owned();
    for part in folder {
        path.push(part);
        if !FileState::of(&path).is_some_and(|state| state.is_folder()) {
            fs::create_dir(&path)?;
        }
    }
    Ok(())
}

fn swap(slot: &Path, spare: &Path, target: &Path) -> io::Result<()> {
    if !os::exchange(slot, target)? {
        fs::rename(target, spare)?;
        finish_swap(slot, spare, target)?;
    }
    Ok(())
}

/// The last two of the three renames that stand in for an exchange.
fn finish_swap(slot: &Path, spare: &Path, target: &Path) -> io::Result<()> {
    if FileState::of(slot).is_some() {
        os::rename_new(slot, target)?;
    }
    fs::rename(spare, slot)
}

/// A path as text, or as bytes where it is not UTF-8.
mod any_name {
    use std::ffi::OsString;
    use std::os::unix::ffi::OsStringExt;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Name {
        Text(String),
        Bytes(Vec<u8>),
    }

    pub(super) fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        let name = path.as_os_str().to_owned().into_string();
        name.map_or_else(|name| Name::Bytes(name.into_vec()), Name::Text).serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(match Name::deserialize(deserializer)? {
            Name::Text(text) => text.into(),
            Name::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A project whose file `a` is about to be replaced from a slot.
    fn replacement() -> (tempfile::TempDir, Change, [PathBuf; 2]) {
        let root = tempfile::tempdir().unwrap();
        let [target, slot] = ["a", "0"].map(|name| root.path().join(name));
        fs::write(&target, "old").and_then(|()| fs::write(&slot, "newer")).unwrap();
        let change = Change::new("a".as_ref(), FileState::of(&target), FileState::of(&slot));
        (root, change, [target, slot])
    }

    #[test]
    fn a_swap_by_three_renames_is_finished_from_any_point() {
        for renames_made in 0..=3 {
            let (root, change, [target, slot]) = replacement();
            let spare = slot.with_extension("old");
            for (from, to) in [(&target, &spare), (&slot, &target), (&spare, &slot)].into_iter().take(renames_made) {
                fs::rename(from, to).unwrap();
            }
            assert!(change.make(root.path(), &slot).unwrap());
            assert_eq!([target, slot].map(|path| fs::read_to_string(path).unwrap()), ["newer", "old"]);
        }
    }

    #[test]
    fn an_edit_that_slips_in_just_before_the_swap_is_put_back() {
        let (root, change, [target, slot]) = replacement();
        fs::write(&target, "a person's").unwrap();
        swap(&slot, &slot.with_extension("old"), &target).unwrap();
        for _ in 0..2 {
            assert!(!change.make(root.path(), &slot).unwrap());
            assert_eq!(fs::read_to_string(&target).unwrap(), "a person's");
            assert_eq!(fs::read_to_string(&slot).unwrap(), "newer");
        }
    }
}
