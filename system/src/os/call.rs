//! The system calls that a traced command makes on files, and the answers that they can be given.

use std::fs::File;
use std::path::PathBuf;

use nix::errno::Errno;

/// A path as the caller sees it, from its root. Its links are not yet followed.
#[derive(Debug)]
pub struct Named {
    pub path: PathBuf,
    /// Whether the call follows a link in the last place.
    pub follows: bool,
}

#[derive(Debug)]
pub enum Call {
    /// With the flags of `open`. Running a program and truncating a file are told as the like
    /// opening.
    Open(Named, i32),
    /// Asking whether it is there, or how large it is.
    Look(Named),
    /// Reading some of a folder's names.
    List(Named),
    /// Making a folder, a link or a pipe.
    Make(Named),
    Remove(Named),
    Rename {
        from: Named,
        to: Named,
        how: Renaming,
    },
    Link {
        from: Named,
        to: Named,
    },
    SetModeOrTime(Named),
    /// Changing its owner or its extended attributes.
    SetOwner(Named),
    /// To a Unix socket, with the caller's descriptor.
    Connect(Named, i32),
    /// `flock`, with the caller's descriptor and the operation.
    Lock(Named, i32, i32),
    /// One that could not be read, and why.
    Unknown(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Renaming {
    Replace,
    NoReplace,
    Exchange,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    /// The kernel makes the call.
    Proceed,
    /// The observer has done what it asks.
    Done,
    Fail(Errno),
    /// The caller waits, and the observer is asked again shortly.
    Later,
}

/// The thread that has made a call, and now waits for the answer.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub thread: u32,
    /// Whether its command was started in a sandbox, so that nothing may be done on its behalf.
    pub is_confined: bool,
}

impl Caller {
    /// The words that started its program.
    pub fn words(&self) -> Vec<String> {
        let line = std::fs::read(format!("/proc/{}/cmdline", self.thread)).unwrap_or_default();
        String::from_utf8_lossy(&line)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect()
    }

    /// The name of its program's file.
    pub fn program(&self) -> String {
        let path = std::fs::read_link(format!("/proc/{}/exe", self.thread)).unwrap_or_default();
        crate::path::file_name(&path).into_owned()
    }

    /// The folder that it works in.
    pub fn folder(&self) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/{}/cwd", self.thread)).ok()
    }

    /// The process that started it.
    pub fn parent(&self) -> Option<u32> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.thread)).ok()?;
        status
            .lines()
            .find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    }

    /// One of its open files. What is done to this, such as locking or connecting, is done to the
    /// caller's.
    pub fn file(&self, descriptor: i32) -> std::io::Result<File> {
        super::file_of(self.thread, descriptor)
    }
}

/// Hears every call, on a thread of its own.
pub trait Observer: Send + 'static {
    fn hear(&mut self, call: &Call, caller: Caller) -> Answer;

    /// Called between calls. True asks to be called again shortly, even if none comes.
    fn tend(&mut self) -> bool;
}
