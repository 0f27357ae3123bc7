//! A sandbox from namespaces alone, which needs no other program.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::errno::Errno;
use nix::libc;
use nix::libc::{AT_RECURSIVE, MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use nix::mount::MsFlags;
use nix::sched::CloneFlags;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork, geteuid};
use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};

use super::Mount;
use super::mounts::{Tree, leave_namespaces, mount_new, restrict};

const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];
const LINKS: [(&str, &str); 5] = [
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/ptmx", "pts/ptmx"),
];
/// Root may write these without any capability.
const KERNEL_SETTINGS: [&str; 4] = ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"];

/// Makes everything read-only, then makes the mounts in order. Call it while no other thread runs.
///
/// It returns in a new process, the first of its namespace, which has no capability left. The
/// caller's own process waits for that one and exits with it, and its death ends everything inside.
pub fn confine(mounts: &[(Mount, PathBuf)], network: bool, folder: &Path) -> io::Result<()> {
    let own_network = if network {
        CloneFlags::empty()
    } else {
        CloneFlags::CLONE_NEWNET
    };
    set_parent_process_death_signal(Some(Signal::KILL))?;
    leave_namespaces(CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC | own_network)?;
    // SAFETY: there is one thread, so the child finds no lock held.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        let ended = std::iter::repeat_with(|| waitpid(child, None))
            .find(|ended| *ended != Err(Errno::EINTR));
        std::process::exit(if let Some(Ok(WaitStatus::Exited(_, code))) = ended {
            code
        } else {
            137
        });
    }
    set_parent_process_death_signal(Some(Signal::KILL))?;
    if !network {
        raise_loopback()?;
    }
    lay_out(mounts)?;
    std::env::set_current_dir(folder)?;
    // With this set, not even root's `exec` gives a capability back.
    set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    Ok(set_capabilities(
        None,
        CapabilitySets {
            effective: none,
            permitted: none,
            inheritable: none,
        },
    )?)
}

fn make_read_only(path: &Path) -> io::Result<()> {
    Tree::at(path)?.mount_on(path)?;
    restrict(path, MOUNT_ATTR_RDONLY, AT_RECURSIVE)
}

/// A path may be gone by now, and then needs no mount.
fn unless_gone<T>(done: io::Result<T>) -> io::Result<Option<T>> {
    match done {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        done => done.map(Some),
    }
}

fn lay_out(mounts: &[(Mount, PathBuf)]) -> io::Result<()> {
    let take = |(how, path): &(Mount, PathBuf)| {
        if *how == Mount::Writable {
            unless_gone(Tree::at(path))
        } else {
            Ok(None)
        }
    };
    let writable = mounts.iter().map(take).collect::<io::Result<Vec<_>>>()?;
    let devices = DEVICES.map(PathBuf::from).into_iter().chain(gpus());
    let devices = Vec::from_iter(devices.map(|path| (Tree::at(&path), path)));
    restrict(
        "/".as_ref(),
        MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
        AT_RECURSIVE,
    )?;
    mount_new(
        "proc",
        "/proc".as_ref(),
        MsFlags::MS_NODEV | MsFlags::MS_NOEXEC,
        "",
    )?;
    for path in KERNEL_SETTINGS.iter().filter(|_| geteuid().is_root()) {
        unless_gone(make_read_only(path.as_ref()))?;
    }
    make_devices(devices)?;
    for ((how, path), tree) in mounts.iter().zip(writable) {
        let made = match (how, tree) {
            (Mount::Writable, None) => Ok(()),
            // Inside a folder that has been emptied, there is nothing to mount on yet.
            (Mount::Writable, Some(tree)) if !path.exists() => {
                fs::create_dir_all(path).and_then(|()| tree.mount_on(path))
            }
            (Mount::Writable, Some(tree)) => tree.mount_on(path),
            (Mount::ReadOnly, _) => make_read_only(path),
            (Mount::Empty, _) => mount_new("tmpfs", path, MsFlags::MS_NODEV, "mode=755"),
            (Mount::Hidden, _) if path.is_dir() => {
                mount_new("tmpfs", path, MsFlags::MS_RDONLY, "mode=755")
            }
            (Mount::Hidden, _) => Tree::at("/dev/null".as_ref())
                .and_then(|null| null.mount_on(path))
                .and_then(|()| restrict(path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV, 0)),
        };
        unless_gone(made).map_err(|error| {
            io::Error::other(format!("cannot mount {}: {error}", path.display()))
        })?;
    }
    Ok(())
}

/// The devices through which programs compute on a graphics card. None of them shows the screen.
pub(super) fn gpus() -> impl Iterator<Item = PathBuf> {
    let entries = ["/dev", "/dev/dri"]
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten();
    let computes = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_named = ["nvidia", "renderD", "kfd", "dxg"]
            .iter()
            .any(|start| name.starts_with(start));
        is_named && name != "nvidia-modeset" && entry.file_type().is_ok_and(|kind| !kind.is_dir())
    };
    entries.filter(computes).map(|entry| entry.path())
}

fn make_devices(devices: Vec<(io::Result<Tree>, PathBuf)>) -> io::Result<()> {
    mount_new("tmpfs", "/dev".as_ref(), MsFlags::MS_NODEV, "mode=755")?;
    for (device, path) in devices {
        if let Some(device) = unless_gone(device)? {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            File::create(&path)?;
            device.mount_on(&path)?;
        }
    }
    LINKS
        .iter()
        .try_for_each(|(link, target)| symlink(target, link))?;
    ["/dev/pts", "/dev/shm"]
        .iter()
        .try_for_each(fs::create_dir)?;
    mount_new(
        "devpts",
        "/dev/pts".as_ref(),
        MsFlags::MS_NOEXEC,
        "newinstance,ptmxmode=0666,mode=620",
    )?;
    mount_new("tmpfs", "/dev/shm".as_ref(), MsFlags::MS_NODEV, "")?;
    // A file moved onto `/dev/stdout` would swallow the output of later commands.
    restrict("/dev".as_ref(), MOUNT_ATTR_RDONLY, 0)
}

/// Programs that talk to themselves over a port still work without a network.
fn raise_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    // SAFETY: an `ifreq` of zeros is valid, and the call only reads it.
    let status = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    Ok(Errno::result(status).map(drop)?)
}
