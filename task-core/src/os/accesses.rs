//! Which files are read, written and made in some folders.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use nix::libc;
use nix::sys::inotify::{AddWatchFlags as On, InitFlags, Inotify, WatchDescriptor};

use super::Access;

#[non_exhaustive]
pub struct Accesses {
    inotify: Inotify,
    folders: HashMap<WatchDescriptor, PathBuf>,
}

impl Accesses {
    /// `folders` are relative to `top`, as are the paths that come back. One that cannot be entered is passed over.
    pub fn watch<'a>(top: &Path, folders: impl Iterator<Item = &'a Path>) -> io::Result<Self> {
        // Closing covers a file that is mapped or run, and so never read by a call.
        let events = On::IN_ACCESS | On::IN_CLOSE_NOWRITE | On::IN_CLOSE_WRITE | On::IN_CREATE | On::IN_MOVED_TO;
        let events = events | On::from_bits_retain(libc::IN_EXCL_UNLINK);
        let mut accesses =
            Self { inotify: Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?, folders: HashMap::new() };
        for folder in folders {
            match accesses.inotify.add_watch(&top.join(folder), events) {
                Ok(watch) => drop(accesses.folders.insert(watch, folder.to_owned())),
                Err(nix::Error::ENOENT | nix::Error::EACCES | nix::Error::ENOTDIR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(accesses)
    }

    pub fn drain(&self, mut take: impl FnMut(Access)) {
        while let Ok(events) = self.inotify.read_events() {
            for event in events {
                match self.folders.get(&event.wd).zip(event.name).map(|(folder, name)| folder.join(name)) {
                    _ if event.mask.contains(On::IN_Q_OVERFLOW) => take(Access::Missed),
                    Some(path) if event.mask.intersects(On::IN_CREATE | On::IN_MOVED_TO) => take(Access::Made(path)),
                    Some(path) if event.mask.contains(On::IN_CLOSE_WRITE) => take(Access::Written(path)),
                    Some(path) if !event.mask.contains(On::IN_ISDIR) => take(Access::Read(path)),
                    _ => {}
                }
            }
        }
    }
}

impl AsFd for Accesses {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}
