//! Without `/proc` and inotify, processes are found through `ps` by their environment, and folders
//! are polled.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};

use super::{Change, Mount, Observer, Openers, Process};
use crate::mutex::locked;

/// What `ps` printed at the last call of [`pids`].
static TABLE: Mutex<Vec<(Process, String)>> = Mutex::new(Vec::new());

fn look_up<T>(pid: u32, read: impl Fn(&(Process, String)) -> Option<T>) -> Option<T> {
    locked(&TABLE)
        .iter()
        .find(|row| row.0.pid == pid)
        .and_then(read)
}

pub fn pids() -> Vec<u32> {
    let listing = Command::new("ps")
        .args(["axeww", "-o", "pid=,ppid=,stat=,command="])
        .output();
    let row = |line: &str| {
        let mut words = line.split_whitespace();
        let pid = words.next()?.parse().ok()?;
        let parent = words.next()?.parse().ok()?;
        Some((
            Process {
                pid,
                parent,
                ended: words.next()?.starts_with('Z'),
                started: 0,
            },
            line.to_owned(),
        ))
    };
    let mut table = locked(&TABLE);
    *table = String::from_utf8_lossy(&listing.map(|out| out.stdout).unwrap_or_default())
        .lines()
        .filter_map(row)
        .collect();
    table.iter().map(|row| row.0.pid).collect()
}

pub(crate) fn process(pid: u32) -> Option<Process> {
    look_up(pid, |row| Some(row.0))
}

pub(crate) fn variable(pid: u32, name: &str) -> Option<String> {
    look_up(pid, |(_, line)| {
        let (_, rest) = line.split_once(&format!(" {name}="))?;
        Some(
            rest.split(' ')
                .take_while(|word| !word.contains('='))
                .collect::<Vec<_>>()
                .join(" "),
        )
    })
}

pub(super) fn send(victim: &Process, which: Signal) {
    if let Some(pid) = Pid::from_raw(victim.pid.cast_signed()) {
        let _ = kill_process(pid, which);
    }
}

pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    super::rename_if_absent(from, to)
}

pub fn exchange(_: &Path, _: &Path) -> io::Result<bool> {
    Ok(false)
}

pub fn sync_all(_: &Path) -> io::Result<()> {
    nix::unistd::sync();
    Ok(())
}

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn network_file_system(_: &Path) -> Option<&'static str> {
    None
}

pub fn boot() -> &'static str {
    ""
}

pub fn set_mark(_: Option<u64>) -> bool {
    false
}

pub(crate) fn mark(_: u32) -> Option<u64> {
    None
}

pub fn last_pid() -> Option<u32> {
    None
}

pub fn end_with_parent() {}

pub fn forbid_inspection() -> io::Result<()> {
    unsupported()
}

pub fn trim_memory() {}

pub enum Watcher {}

impl Watcher {
    pub fn new(_: &[&Path]) -> Option<Self> {
        None
    }

    pub fn drain(&self) -> Vec<Change> {
        match *self {}
    }
}

impl AsFd for Watcher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match *self {}
    }
}

fn unsupported<T>() -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn confine(_: &[(Mount, PathBuf)], _: bool, _: &Path) -> io::Result<()> {
    unsupported()
}

pub fn landlock(_: &[(Mount, PathBuf)], _: bool, _: bool) -> io::Result<()> {
    unsupported()
}

pub fn mounts_below(_: &Path) -> Vec<PathBuf> {
    Vec::new()
}

pub fn is_opaque(_: &Path) -> bool {
    false
}

pub fn is_copied_up(_: &Path) -> bool {
    false
}

/// On macOS a plain copy clones where it can.
pub fn clone_file(_: &File, _: &File) -> bool {
    false
}

pub fn forget_overlay(_: &Path) {}

pub struct Namespace;

impl Namespace {
    pub fn with_view(
        _: &Path,
        _: &Path,
        _: Option<&Path>,
        _: &[(Mount, PathBuf)],
    ) -> io::Result<Self> {
        unsupported()
    }

    pub fn top(&self) -> PathBuf {
        PathBuf::new()
    }

    pub fn enter(self: &Arc<Self>, _: &mut Command, _: &Path) {}

    pub fn refresh(&self) -> io::Result<()> {
        unsupported()
    }
}

pub fn openers(_: &File) -> Openers {
    Openers::Unknown
}

pub fn connect(_: &File, _: &Path) -> io::Result<()> {
    unsupported()
}

pub fn tracing_obstacle() -> Option<&'static str> {
    Some("only Linux lets commands be traced")
}

pub(super) fn file_of(_: u32, _: i32) -> io::Result<File> {
    unsupported()
}

pub enum Tracer {}

impl Tracer {
    pub fn start(_: impl Observer) -> io::Result<Self> {
        unsupported()
    }

    pub fn follow(&self, _: &mut Command, _: bool) {}
}
