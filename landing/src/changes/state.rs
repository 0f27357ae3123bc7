//! A file as it was at one moment, by which a later change to it is told.

use std::fs::Metadata;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::{fs, io};

use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use serde::{Deserialize, Serialize};

/// A file, link or folder as it was at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileState {
    pub inode: u64,
    pub bytes: u64,
    pub mode: u32,
    /// In nanoseconds, as is `changed`, which no program can set and every write, rename or `chmod`
    /// moves.
    pub modified: i64,
    pub changed: i64,
}

impl From<&Metadata> for FileState {
    fn from(about: &Metadata) -> Self {
        let nanos =
            |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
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
        let mut folders = path
            .ancestors()
            .skip(1)
            .filter(|folder| !folder.as_os_str().is_empty());
        let is_reached = folders
            .all(|folder| Self::of(&root.join(folder)).is_some_and(|state| state.is_folder()));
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

    /// A socket or a pipe, which has no content, and may have a program behind it.
    pub fn is_special(&self) -> bool {
        !self.is_file() && !self.is_folder() && !self.is_link()
    }

    /// Gives `path` this mode and time. Only its owner may, so that is an error only if the mode
    /// must change.
    pub fn impose(&self, path: &Path) -> io::Result<()> {
        if !self.is_link() && Self::of(path).is_some_and(|now| now.mode != self.mode) {
            fs::set_permissions(path, fs::Permissions::from_mode(self.mode))?;
        }
        let set = |accessed: &TimeSpec, modified: &TimeSpec| {
            utimensat(
                nix::fcntl::AT_FDCWD,
                path,
                accessed,
                modified,
                UtimensatFlags::NoFollowSymlink,
            )
        };
        let time = TimeSpec::new(
            self.modified.div_euclid(1_000_000_000),
            self.modified.rem_euclid(1_000_000_000),
        );
        if !self.is_folder() {
            let _ = set(&TimeSpec::UTIME_OMIT, &time)
                .or_else(|_| set(&TimeSpec::UTIME_NOW, &TimeSpec::UTIME_NOW));
        }
        Ok(())
    }

    /// Holds after a rename, and in a copy of the project that kept times.
    pub fn looks_like(&self, other: &Self) -> bool {
        let looks = |state: &Self| (state.bytes, state.mode, state.modified);
        (self.is_folder() && other.is_folder()) || looks(self) == looks(other)
    }
}
