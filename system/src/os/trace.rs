//! Hearing the calls that commands make on files, through a seccomp filter that holds each until it
//! is answered.

use std::fs::File;
use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::{fs, io};

use nix::errno::Errno;
use nix::libc;
use nix::libc::{seccomp_notif, seccomp_notif_resp, sock_filter};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, Signal, pidfd_getfd, pidfd_open};

use super::call::{Answer, Call, Caller, Observer};
use super::{filter, syscalls};

const SHORTLY_MS: u8 = 5;
/// Has the caller and the tracer hand the processor to each other, which makes a call ten times
/// cheaper.
const SYNC_WAKE_UP: u64 = 1;
/// The kernel's own code for a call that a signal has interrupted, and that its handler may have
/// made again.
const ERESTARTSYS: i32 = 512;

static FILTER: LazyLock<Option<Vec<sock_filter>>> = LazyLock::new(filter::program);

/// Puts the filter on this thread and all that it starts. It makes bare system calls only.
fn install(filter: &[sock_filter]) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_ptr().cast_mut(),
    };
    let with = |flags: libc::c_ulong| {
        let flags =
            flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the call only reads the program, which outlives it. No library that is free of C
        // wraps it.
        Errno::result(unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &program,
            )
        })
    };
    // Linux before 5.19 lacks the flag that keeps signals from a call once it is heard.
    let attempt = || with(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| with(0));
    let listener =
        attempt().or_else(|_| nix::sys::prctl::set_no_new_privs().and_then(|()| attempt()))?;
    // SAFETY: the call has just made this descriptor, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

/// Why commands cannot be traced here, if they cannot.
pub fn tracing_obstacle() -> Option<&'static str> {
    static OBSTACLE: LazyLock<Option<&'static str>> = LazyLock::new(|| {
        let Some(filter) = &*FILTER else {
            return Some("this processor's system calls are not known");
        };
        // The filter ends with the thread.
        let tried = std::thread::Builder::new()
            .spawn(|| install(filter).map(drop))
            .map(|thread| thread.join());
        match tried {
            Ok(Ok(Ok(()))) => None,
            Ok(Ok(Err(error))) if error.raw_os_error() == Some(libc::EBUSY) => {
                Some("another program traces this one")
            }
            _ => Some("this system does not let commands be traced"),
        }
    });
    *OBSTACLE
}

/// Its thread ends once this is dropped and every traced process has ended.
pub struct Tracer(Arc<UnixStream>);

impl Tracer {
    pub fn start(observer: impl Observer) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let server = Server {
            inbox: Some(ours),
            listeners: Vec::new(),
            waiting: Vec::new(),
            observer,
        };
        std::thread::Builder::new()
            .name("tracer".into())
            .spawn(|| server.run())?;
        Ok(Self(theirs.into()))
    }

    /// Traces the command and all that it starts. Call it after anything else that runs before the
    /// command, and start the command from a thread that outlives it.
    pub fn follow(&self, command: &mut Command, is_confined: bool) {
        let Some(filter) = &*FILTER else { return };
        let socket = self.0.clone();
        let worker = rustix::process::getpid();
        let hand_over = move || {
            // Until it starts its program, the child has this process's files, its locks and
            // listeners among them. If this process died just then, the child would hold those for
            // ever, waiting for an answer.
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if rustix::process::getppid() != Some(worker) {
                return Err(Errno::ESRCH.into());
            }
            let listener = install(filter)?;
            let files = [listener.as_fd()];
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut parcel = SendAncillaryBuffer::new(&mut space);
            parcel.push(SendAncillaryMessage::ScmRights(&files));
            rustix::net::sendmsg(
                &*socket,
                &[IoSlice::new(&[is_confined.into()])],
                &mut parcel,
                SendFlags::NOSIGNAL,
            )?;
            Ok(())
        };
        // SAFETY: it makes bare system calls only, which are safe between fork and exec.
        unsafe { command.pre_exec(hand_over) };
    }
}

struct Listener {
    file: OwnedFd,
    is_confined: bool,
}

impl Listener {
    /// `None` once every sender has hung up.
    fn receive(inbox: &UnixStream) -> Option<Self> {
        let mut byte = [0];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut parcel = RecvAncillaryBuffer::new(&mut space);
        rustix::net::recvmsg(
            inbox,
            &mut [IoSliceMut::new(&mut byte)],
            &mut parcel,
            RecvFlags::CMSG_CLOEXEC,
        )
        .ok()?;
        let RecvAncillaryMessage::ScmRights(mut files) = parcel.drain().next()? else {
            return None;
        };
        let file = files.next()?;
        // SAFETY: this request takes a plain number. Linux before 6.6 refuses it, and is only
        // slower.
        unsafe {
            libc::ioctl(
                file.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS,
                SYNC_WAKE_UP,
            )
        };
        Some(Self {
            file,
            is_confined: byte == [1],
        })
    }

    /// `None` if the caller has died or been interrupted meanwhile.
    fn next(&self) -> Option<seccomp_notif> {
        // SAFETY: the struct is all numbers, and the kernel fills in the zeroed one that it asks
        // for.
        unsafe {
            let mut notice: seccomp_notif = std::mem::zeroed();
            (libc::ioctl(
                self.file.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_RECV,
                &mut notice,
            ) == 0)
                .then_some(notice)
        }
    }

    fn is_waiting(&self, id: u64) -> bool {
        // SAFETY: the request only reads the id.
        unsafe {
            libc::ioctl(
                self.file.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_ID_VALID,
                &id,
            ) == 0
        }
    }

    /// With no `error`, the kernel makes the call.
    fn reply(&self, id: u64, error: Option<i32>) {
        let flags = if error.is_none() {
            libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32
        } else {
            0
        };
        let mut reply = seccomp_notif_resp {
            id,
            val: 0,
            error: -error.unwrap_or(0),
            flags,
        };
        // SAFETY: the request only reads the struct. It fails if the caller has died, which needs
        // no answer.
        unsafe {
            libc::ioctl(
                self.file.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &mut reply,
            )
        };
    }
}

/// A call that has been heard and not answered.
struct Held {
    listener: Arc<Listener>,
    id: u64,
    call: Call,
    caller: Caller,
}

struct Server<O> {
    inbox: Option<UnixStream>,
    listeners: Vec<Arc<Listener>>,
    waiting: Vec<Held>,
    observer: O,
}

impl<O: Observer> Server<O> {
    fn run(mut self) {
        while self.inbox.is_some() || !self.listeners.is_empty() {
            let is_busy = self.observer.tend() || !self.waiting.is_empty();
            let mut events = self
                .wait(if is_busy {
                    SHORTLY_MS.into()
                } else {
                    PollTimeout::NONE
                })
                .into_iter();
            for (listener, event) in std::mem::take(&mut self.listeners)
                .into_iter()
                .zip(&mut events)
            {
                if event.contains(PollFlags::POLLIN) {
                    self.hear(&listener);
                }
                self.listeners
                    .extend((!event.contains(PollFlags::POLLHUP)).then_some(listener));
            }
            if events.next().is_some_and(|event| !event.is_empty()) {
                match self.inbox.as_ref().and_then(Listener::receive) {
                    Some(listener) => self.listeners.push(listener.into()),
                    None => self.inbox = None,
                }
            }
            for held in std::mem::take(&mut self.waiting) {
                if has_signal(held.caller.thread) {
                    held.listener.reply(held.id, Some(ERESTARTSYS));
                } else if held.listener.is_waiting(held.id) {
                    self.answer(held);
                }
            }
        }
    }

    /// What has happened to each listener, and then to the inbox.
    fn wait(&self, timeout: PollTimeout) -> Vec<PollFlags> {
        let mut files: Vec<PollFd> = self
            .listeners
            .iter()
            .map(|listener| listener.file.as_fd())
            .chain(self.inbox.iter().map(AsFd::as_fd))
            .map(|file| PollFd::new(file, PollFlags::POLLIN))
            .collect();
        let _ = poll(&mut files, timeout);
        files
            .iter()
            .map(|file| file.revents().unwrap_or(PollFlags::empty()))
            .collect()
    }

    fn hear(&mut self, listener: &Arc<Listener>) {
        let Some(notice) = listener.next() else {
            return;
        };
        match syscalls::read(&notice) {
            // A process that is dying may not be read either.
            Some(Call::Unknown(_)) if !listener.is_waiting(notice.id) => {}
            Some(call) => {
                let caller = Caller {
                    thread: notice.pid,
                    is_confined: listener.is_confined,
                };
                self.answer(Held {
                    listener: listener.clone(),
                    id: notice.id,
                    call,
                    caller,
                });
            }
            None => listener.reply(notice.id, None),
        }
    }

    fn answer(&mut self, held: Held) {
        match self.observer.hear(&held.call, held.caller) {
            Answer::Proceed => held.listener.reply(held.id, None),
            Answer::Done => held.listener.reply(held.id, Some(0)),
            Answer::Fail(errno) => held.listener.reply(held.id, Some(errno as i32)),
            Answer::Later => self.waiting.push(held),
        }
    }
}

fn status_field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status
        .lines()
        .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

/// Whether a signal waits for the thread, as the timer of `flock --timeout` does.
fn has_signal(thread: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{thread}/status")).unwrap_or_default();
    let set = |name| {
        status_field(&status, name)
            .and_then(|bits| u64::from_str_radix(bits, 16).ok())
            .unwrap_or(0)
    };
    let is_first_thread = status_field(&status, "Tgid") == status_field(&status, "Pid");
    (set("SigPnd") | if is_first_thread { set("ShdPnd") } else { 0 }) & !set("SigBlk") != 0
}

pub(super) fn file_of(thread: u32, descriptor: i32) -> io::Result<File> {
    let status = fs::read_to_string(format!("/proc/{thread}/status"))?;
    let process = status_field(&status, "Tgid").and_then(|id| Pid::from_raw(id.parse().ok()?));
    let process = pidfd_open(process.ok_or(io::ErrorKind::NotFound)?, PidfdFlags::empty())?;
    Ok(pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty())?.into())
}
