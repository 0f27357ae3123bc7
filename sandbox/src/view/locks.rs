//! Making `flock` in a view exclude other views and the programs outside, each of which has another
//! file of that name.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc;
use system::Project;
use system::os::{Answer, Caller, Hold};

use super::turn::Turn;

/// What is held outside the view for as long as something in it holds the lock.
struct Mirror {
    hold: Hold,
    /// The view's file, by which the lock's end is noticed.
    own: File,
    _real: Option<File>,
    /// For other views, since the file may be in none but theirs.
    _name: Turn,
}

pub(super) struct Locks {
    project: Project,
    /// By the real file's path.
    mirrors: HashMap<PathBuf, Mirror>,
}

/// False if another holds it. Where locks do not work at all, nothing is excluded in a plain shell
/// either.
fn try_lock(file: &File, hold: Hold) -> bool {
    let tried = if hold == Hold::Shared {
        file.try_lock_shared()
    } else {
        file.try_lock()
    };
    !matches!(tried, Err(TryLockError::WouldBlock))
}

impl Locks {
    pub(super) fn new(project: &Project) -> Self {
        Self {
            project: project.clone(),
            mirrors: HashMap::new(),
        }
    }

    /// Takes the lock for the caller, so that no lock is on its way while another is looked for.
    pub(super) fn take(
        &mut self,
        real: &Path,
        caller: Caller,
        descriptor: i32,
        operation: i32,
    ) -> Answer {
        let hold = match operation & !libc::LOCK_NB {
            libc::LOCK_EX => Hold::Exclusive,
            libc::LOCK_SH => Hold::Shared,
            _ => return Answer::Proceed,
        };
        let Ok(file) = caller.file(descriptor) else {
            return Answer::Proceed;
        };
        let reopened = || File::open(format!("/proc/self/fd/{}", file.as_raw_fd()));
        let is_lockable = file
            .metadata()
            .is_ok_and(|about| about.is_file() || about.is_dir());
        let Some(Ok(own)) = is_lockable.then(reopened) else {
            return Answer::Proceed;
        };
        if self.mirror(real, own, hold) && try_lock(&file, hold) {
            Answer::Done
        } else if operation & libc::LOCK_NB != 0 {
            Answer::Fail(Errno::EWOULDBLOCK)
        } else {
            Answer::Later
        }
    }

    fn mirror(&mut self, real: &Path, own: File, hold: Hold) -> bool {
        if let Some(mirror) = self
            .mirrors
            .get_mut(real)
            .filter(|it| it.hold == Hold::Exclusive || it.hold == hold)
        {
            mirror.own = own;
            return true;
        }
        // The kernel too gives up a shared lock before it tries for an exclusive one.
        self.mirrors.remove(real);
        let Ok(name) = Turn::try_name(&self.project, real, hold) else {
            return true;
        };
        let file = real
            .metadata()
            .is_ok_and(|it| it.is_file() || it.is_dir())
            .then(|| File::open(real).ok())
            .flatten();
        let Some(name) = name.filter(|_| file.as_ref().is_none_or(|file| try_lock(file, hold)))
        else {
            return false;
        };
        self.mirrors.insert(
            real.to_owned(),
            Mirror {
                hold,
                own,
                _real: file,
                _name: name,
            },
        );
        true
    }

    /// Returns whether any is still held.
    pub(super) fn release_unused(&mut self) -> bool {
        self.mirrors.retain(|_, mirror| {
            !try_lock(&mirror.own, Hold::Exclusive) || mirror.own.unlock().is_err()
        });
        !self.mirrors.is_empty()
    }
}
