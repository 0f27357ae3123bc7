use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use nix::libc;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rustix::fs::{CWD, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};

use super::{Change, Openers, Process};

/// False where the file system lacks the flag.
fn rename_with(from: &Path, to: &Path, flag: RenameFlags) -> io::Result<bool> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, flag) {
        Ok(()) => Ok(true),
        Err(Errno::INVAL | Errno::NOSYS) => Ok(false),
        Err(errno) => Err(errno.into()),
    }
}

/// Renames, and never replaces.
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    if rename_with(from, to, RenameFlags::NOREPLACE)? {
        Ok(())
    } else {
        super::rename_if_absent(from, to)
    }
}

/// Swaps two files atomically. False, with nothing done, where that is not possible.
pub fn exchange(one: &Path, other: &Path) -> io::Result<bool> {
    rename_with(one, other, RenameFlags::EXCHANGE)
}

/// Asks for a lease, which the kernel grants only on a file that nobody else has open. `file` is
/// open for reading.
pub fn openers(file: &File) -> Openers {
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: the descriptor is open, and both commands take a plain number.
    let control = |command, value: libc::c_int| {
        nix::Error::result(unsafe { libc::fcntl(file.as_raw_fd(), command, value) })
    };
    let lease = |kind| {
        // Opening a leased file signals its holder. The usual signal would end this process, and
        // this one is ignored.
        control(F_SETSIG, libc::SIGURG)?;
        control(libc::F_SETLEASE, kind).and_then(|_| control(libc::F_SETLEASE, libc::F_UNLCK))
    };
    match lease(libc::F_WRLCK) {
        Ok(_) => Openers::Nobody,
        Err(nix::Error::EAGAIN) if lease(libc::F_RDLCK).is_ok() => Openers::Readers,
        Err(nix::Error::EAGAIN) => Openers::Writers,
        Err(_) => Openers::Unknown,
    }
}

/// Connects a Unix socket to the one at `path`, which may be longer than an address can hold.
pub fn connect(socket: &File, path: &Path) -> io::Result<()> {
    let place = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let address = rustix::net::SocketAddrUnix::new(format!("/proc/self/fd/{}", place.as_raw_fd()))?;
    Ok(rustix::net::connect(socket, &address)?)
}

/// Makes everything on the folder's file system durable: one wait instead of one for each file.
pub fn sync_all(folder: &Path) -> io::Result<()> {
    Ok(nix::unistd::syncfs(File::open(folder)?)?)
}

/// The kind of network or user-space file system that holds `folder`, if it is one.
pub fn network_file_system(folder: &Path) -> Option<&'static str> {
    Some(
        match nix::sys::statfs::statfs(folder).ok()?.filesystem_type().0 as u32 {
            0x6969 => "NFS",
            0x517b | 0xfe53_4d42 | 0xff53_4d42 => "SMB",
            0x0102_1997 => "9p",
            0x6573_5546 => "FUSE",
            0x0bd0_0bd0 => "Lustre",
            0x4750_4653 => "GPFS",
            0x00c3_6400 => "Ceph",
            0x5346_414f | 0x6b41_4653 => "AFS",
            0x1983_0326 => "BeeGFS",
            _ => return None,
        },
    )
}

/// Differs after every start of the machine.
pub fn boot() -> &'static str {
    static BOOT: OnceLock<String> = OnceLock::new();
    BOOT.get_or_init(|| {
        fs::read_to_string("/proc/sys/kernel/random/boot_id")
            .unwrap_or_default()
            .chars()
            .take(8)
            .collect()
    })
}

/// This program, even if its file has been replaced since it started.
pub fn own_executable() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Marks this process and all that it starts. The mark is the soft `RLIMIT_LOCKS`: Linux has not
/// enforced that limit since 2.4, every child inherits it, and one cheap call reads it from
/// outside. False if the hard limit forbids it.
pub fn set_mark(mark: Option<u64>) -> bool {
    getrlimit(Resource::RLIMIT_LOCKS)
        .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_LOCKS, mark.unwrap_or(hard), hard))
        .is_ok()
}

pub(crate) fn mark(pid: u32) -> Option<u64> {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: with no new limit, `prlimit` only fills in the old one. Neither nix nor rustix can
    // leave it out.
    let read = unsafe { libc::prlimit(pid as _, libc::RLIMIT_LOCKS, std::ptr::null(), &mut limit) };
    (read == 0).then_some(limit.rlim_cur)
}

pub(crate) fn variable(pid: u32, name: &str) -> Option<String> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let value = environment
        .split(|byte| *byte == 0)
        .find_map(|pair| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    value.map(|value| String::from_utf8_lossy(value).into_owned())
}

pub fn pids() -> Vec<u32> {
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// The id given to the newest process.
pub fn last_pid() -> Option<u32> {
    use std::os::unix::fs::FileExt;
    static LOAD: OnceLock<Option<File>> = OnceLock::new();
    let mut line = [0; 128];
    let length = LOAD
        .get_or_init(|| File::open("/proc/loadavg").ok())
        .as_ref()?
        .read_at(&mut line, 0)
        .ok()?;
    str::from_utf8(&line[..length])
        .ok()?
        .split_whitespace()
        .nth(4)?
        .parse()
        .ok()
}

pub(crate) fn process(pid: u32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The command's name comes in brackets, and may itself hold brackets and spaces.
    let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
    let fields: Vec<&str> = after_name.split_whitespace().collect();
    let ended = matches!(*fields.first()?, "Z" | "X") && matches!(*fields.get(17)?, "0" | "1");
    Some(Process {
        pid,
        parent: fields.get(1)?.parse().ok()?,
        ended,
        started: fields.get(19)?.parse().ok()?,
    })
}

/// Signals this very process, and not a later one that was given its id.
pub(super) fn send(victim: &Process, signal: Signal) {
    let Some(pid) = Pid::from_raw(victim.pid.cast_signed()) else {
        return;
    };
    let handle = pidfd_open(pid, PidfdFlags::empty());
    if process(victim.pid).is_some_and(|now| now.started == victim.started) {
        let _ = handle.map_or_else(
            |_| kill_process(pid, signal),
            |handle| pidfd_send_signal(handle, signal),
        );
    }
}

/// Asks for SIGTERM when the thread that started this process ends.
pub fn end_with_parent() {
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::TERM));
}

/// Keeps the user's other processes from tracing this one, and from its memory and open files.
pub fn forbid_inspection() -> io::Result<()> {
    Ok(nix::sys::prctl::set_dumpable(false)?)
}

/// Hands freed memory back to the system, after a burst of work.
pub fn trim_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// File events in a few folders. They queue in the kernel, so a busy process is not woken for them.
pub struct Watcher {
    inotify: Inotify,
    folders: Vec<WatchDescriptor>,
}

impl Watcher {
    pub fn new(folders: &[&Path]) -> Option<Self> {
        use AddWatchFlags as On;
        let events =
            On::IN_CLOSE_WRITE | On::IN_MOVE | On::IN_CREATE | On::IN_DELETE | On::IN_MOVE_SELF;
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?;
        let folders = folders
            .iter()
            .map(|folder| inotify.add_watch(*folder, events).ok())
            .collect::<Option<_>>()?;
        Some(Self { inotify, folders })
    }

    pub fn drain(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        while let Ok(events) = self.inotify.read_events() {
            changes.extend(events.into_iter().map(|event| {
                match (
                    self.folders.iter().position(|folder| *folder == event.wd),
                    event.name,
                ) {
                    (Some(folder), Some(name)) => {
                        Change::Name(folder, name.to_string_lossy().into_owned())
                    }
                    _ => Change::Unknown,
                }
            }));
        }
        changes
    }
}

impl AsFd for Watcher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}
