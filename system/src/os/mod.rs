//! Every system call that is unsafe or not portable. Other Unix systems get `portable`, with weaker
//! promises.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::errno::Errno;
use nix::libc;
use rustix::process::Signal;

#[cfg_attr(all(target_os = "linux", not(dawnboard_portable)), path = "linux.rs")]
#[cfg_attr(
    any(not(target_os = "linux"), dawnboard_portable),
    path = "portable.rs"
)]
mod system;
pub use system::*;
mod call;
pub use call::{Answer, Call, Caller, Named, Observer, Renaming};
#[cfg(all(target_os = "linux", not(dawnboard_portable)))]
mod confine;
#[cfg(all(target_os = "linux", not(dawnboard_portable)))]
mod filter;
#[cfg(all(target_os = "linux", not(dawnboard_portable)))]
mod landlock;
#[cfg(all(target_os = "linux", not(dawnboard_portable)))]
mod mounts;
#[cfg(all(target_os = "linux", not(dawnboard_portable)))]
mod syscalls;
#[cfg(all(target_os = "linux", not(dawnboard_portable)))]
mod trace;
#[cfg(all(target_os = "linux", not(dawnboard_portable)))]
use trace::file_of;

#[cfg(all(target_os = "linux", not(dawnboard_portable)))]
pub use self::{
    confine::confine,
    landlock::landlock,
    mounts::{Namespace, clone_file, forget_overlay, is_copied_up, is_opaque, mounts_below},
    trace::{Tracer, tracing_obstacle},
};

pub(crate) const TAG_VARIABLE: &str = "DAWNBOARD_TAG";

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    /// A zombie, which runs nothing and only waits to be reaped.
    pub ended: bool,
    /// With `pid`, this names one process for good.
    pub started: u64,
}

pub(crate) fn kill(victim: &Process) {
    send(victim, Signal::KILL);
}

/// `members` and all their descendants.
pub(crate) fn descendants(table: &[Process], mut members: HashSet<u32>) -> HashSet<u32> {
    loop {
        let before = members.len();
        for process in table {
            if members.contains(&process.parent) {
                members.insert(process.pid);
            }
        }
        if members.len() == before {
            return members;
        }
    }
}

/// A child of this process and its descendants, whatever group or session they have moved to.
pub struct Family(Vec<Process>);

impl Family {
    pub fn of(child: u32) -> Self {
        let table: Vec<_> = pids().into_iter().filter_map(process).collect();
        let members = descendants(&table, HashSet::from([child]));
        Self(
            table
                .into_iter()
                .filter(|process| members.contains(&process.pid))
                .collect(),
        )
    }

    pub fn kill(&self) {
        self.0.iter().for_each(kill);
    }

    /// Sends SIGTERM to all but one.
    pub fn ask_to_end(&self, spared: u32) {
        self.0
            .iter()
            .filter(|member| member.pid != spared)
            .for_each(|member| send(member, Signal::TERM));
    }
}

/// What a [`Watcher`] saw: a name that changed in its nth folder, or that it lost track.
#[derive(Debug)]
pub enum Change {
    Name(usize, String),
    Unknown,
}

/// What a sandbox makes of a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mount {
    Writable,
    ReadOnly,
    /// A folder is empty, and a file cannot be opened.
    Hidden,
    /// A new folder in memory.
    Empty,
}

/// Who else has a file open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Openers {
    Nobody,
    Readers,
    Writers,
    /// The system does not say, as of another user's file.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    Exclusive,
    Shared,
    None,
}

fn byte_range(byte: u32, hold: Hold) -> libc::flock {
    let kind = match hold {
        Hold::Exclusive => libc::F_WRLCK,
        Hold::Shared => libc::F_RDLCK,
        Hold::None => libc::F_UNLCK,
    };
    libc::flock {
        l_type: kind as _,
        l_whence: libc::SEEK_SET as _,
        l_start: byte.into(),
        l_len: 1,
        l_pid: 0,
    }
}

/// macOS has these commands too, but `nix` offers them only on Linux.
fn lock_command(
    file: &File,
    command: libc::c_int,
    range: &mut libc::flock,
) -> nix::Result<libc::c_int> {
    // SAFETY: the descriptor is open, and both commands take a pointer to one `flock`, which
    // outlives the call.
    Errno::result(unsafe { libc::fcntl(file.as_raw_fd(), command, std::ptr::from_mut(range)) })
}

/// Sets an open-file-description lock without waiting. False if another holds the byte.
pub fn lock(file: &File, byte: u32, hold: Hold) -> io::Result<bool> {
    match lock_command(file, libc::F_OFD_SETLK, &mut byte_range(byte, hold)) {
        Ok(_) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        Err(errno) => Err(errno.into()),
    }
}

/// Whether another open file holds a lock in this range.
fn is_taken(file: &File, mut range: libc::flock) -> bool {
    lock_command(file, libc::F_OFD_GETLK, &mut range).is_ok()
        && range.l_type != byte_range(0, Hold::None).l_type
}

pub(crate) fn is_locked(file: &File) -> bool {
    is_taken(file, byte_range(0, Hold::Exclusive))
}

/// Whether another open file holds a lock of either kind on any part of this one.
pub fn is_locked_elsewhere(file: &File) -> bool {
    let whole = libc::flock {
        l_len: 0,
        ..byte_range(0, Hold::Exclusive)
    };
    is_taken(file, whole)
        || matches!(
            file.try_lock().map(|()| file.unlock()),
            Err(std::fs::TryLockError::WouldBlock)
        )
}

/// For file systems without a no-replace rename; safe only while the caller holds the name's lock.
fn rename_if_absent(from: &Path, to: &Path) -> io::Result<()> {
    if to.symlink_metadata().is_ok() {
        Err(io::ErrorKind::AlreadyExists.into())
    } else {
        std::fs::rename(from, to)
    }
}

/// Makes a command outlive this process and its terminal: a session of its own, and no tag.
pub fn detach(command: &mut Command) {
    command.env_remove(TAG_VARIABLE);
    // SAFETY: both calls are bare system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            set_mark(None);
            nix::unistd::setsid().map(drop).map_err(io::Error::from)
        });
    }
}

/// Gives a command a process group of its own and no terminal, so that it can neither prompt nor
/// get Ctrl-C.
pub fn isolate(command: &mut Command) {
    static HAS_TERMINAL: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| File::open("/dev/tty").is_ok());
    if *HAS_TERMINAL {
        // SAFETY: a bare system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| nix::unistd::setsid().map(drop).map_err(io::Error::from)) };
    } else {
        // With no terminal to shed, a group is enough, and it keeps the quicker `posix_spawn`.
        command.process_group(0);
    }
}

/// Removes a variable from this process, wiping the copy that `/proc/PID/environ` shows.
/// Call it before any thread starts.
pub fn take_variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let c_name = CString::new(name).ok()?;
    // SAFETY: no other thread reads the environment yet, and `getenv` points at `value.len()`
    // writable bytes.
    unsafe {
        let stored = libc::getenv(c_name.as_ptr());
        if !stored.is_null() {
            std::ptr::write_bytes(stored, 0, value.len());
        }
        std::env::remove_var(name);
    }
    Some(value)
}

/// A static C library would load the system's own modules to find a host or a user, and they may be
/// of another version. This keeps it to what it has built in. Call it before any thread starts.
pub fn keep_lookups_built_in() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(
                database: *const libc::c_char,
                services: *const libc::c_char,
            ) -> libc::c_int;
        }
        for (database, services) in [
            (c"hosts", c"files dns"),
            (c"passwd", c"files"),
            (c"group", c"files"),
        ] {
            // SAFETY: both are C strings that last for good, and no lookup is under way.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
    }
}

/// Lifts the soft limit on open files, since a wide pool holds several for each subagent.
/// Returns the limit now in force.
pub fn raise_file_limit(wanted: u64) -> u64 {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else {
        return wanted;
    };
    let raised = wanted.min(hard).max(soft);
    setrlimit(Resource::RLIMIT_NOFILE, raised, hard).map_or(soft, |()| raised)
}

/// Whether a signal was ignored at start, as `nohup` does for SIGHUP.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, `sigaction` only fills in the old one.
    unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut old) == 0
            && old.sa_sigaction == libc::SIG_IGN
    }
}
