//! Namespaces and mounts. Whatever changes them runs in a process of its own, which has one thread.

use std::ffi::CString;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use nix::errno::Errno;
use nix::libc;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, clone, setns, unshare};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::wait::waitpid;
use nix::unistd::{chdir, getegid, geteuid};
use rustix::fs::CWD;
use rustix::mount::{
    FsPickFlags, MoveMountFlags, OpenTreeFlags, fsconfig_reconfigure, fspick, move_mount, open_tree,
};

use super::Mount;

const STACK_BYTES: usize = 256 << 10;

/// Gives this process mounts of its own, and the namespaces in `more`. Only an ordinary user needs
/// a user namespace.
pub(super) fn leave_namespaces(more: CloneFlags) -> io::Result<()> {
    let user = geteuid();
    let group = getegid();
    if !user.is_root() || unshare(CloneFlags::CLONE_NEWNS | more).is_err() {
        let enter = || {
            unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS | more)?;
            fs::write("/proc/self/setgroups", "deny")?;
            fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
            fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
        };
        // The system's own words mislead: a limit of none gives "no space left on device".
        enter().map_err(|_| io::Error::other("user namespaces are refused"))?;
    }
    Ok(mount(
        None::<&str>,
        "/",
        None::<&str>,
        MsFlags::MS_REC | MsFlags::MS_SLAVE,
        None::<&str>,
    )?)
}

/// What is at a path now, with the mounts below it, to be put elsewhere whatever has covered it by
/// then.
pub(super) struct Tree(OwnedFd);

impl Tree {
    pub(super) fn at(path: &Path) -> io::Result<Self> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_RECURSIVE;
        Ok(Self(open_tree(CWD, path, flags)?))
    }

    pub(super) fn mount_on(self, path: &Path) -> io::Result<()> {
        let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
        Ok(move_mount(&self.0, "", CWD, path, flags)?)
    }
}

/// Sets attributes on the mount at `path`, and with `AT_RECURSIVE` on those below it.
pub(super) fn restrict(path: &Path, attributes: u64, flags: i32) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let change = libc::mount_attr {
        attr_set: attributes,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the call only reads the path and the struct, whose size it is given. No library wraps
    // it.
    let status = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &change,
            size_of_val(&change),
        )
    };
    Ok(Errno::result(status).map(drop)?)
}

pub(super) fn mount_new(kind: &str, path: &Path, flags: MsFlags, options: &str) -> io::Result<()> {
    Ok(mount(
        Some(kind),
        path,
        Some(kind),
        MsFlags::MS_NOSUID | flags,
        Some(options),
    )?)
}

fn mount_view(
    root: &Path,
    layer: &Path,
    work: Option<&Path>,
    mounts: &[(Mount, PathBuf)],
) -> io::Result<()> {
    leave_namespaces(CloneFlags::empty())?;
    let take =
        |(how, path): &(Mount, PathBuf)| (*how != Mount::Empty).then(|| Tree::at(path)).transpose();
    let trees = mounts.iter().map(take).collect::<io::Result<Vec<_>>>()?;
    if let Some(work) = work {
        // Named by descriptor, since a path may hold the commas and colons that separate the
        // options.
        let handles = [File::open(root)?, File::open(layer)?, File::open(work)?];
        let [lower, upper, work] = handles
            .each_ref()
            .map(|file| format!("/proc/self/fd/{}", file.as_raw_fd()));
        // Without `volatile`, unmounting would sync the whole disk.
        let options =
            format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile");
        mount(
            Some("overlay"),
            root,
            Some("overlay"),
            MsFlags::empty(),
            Some(options.as_str()),
        )?;
    } else {
        Tree::at(layer)?.mount_on(root)?;
    }
    for ((how, path), tree) in mounts.iter().zip(trees) {
        match tree {
            Some(tree) => tree.mount_on(path)?,
            None => mount_new("tmpfs", path, MsFlags::MS_NODEV, "mode=755")?,
        }
        if *how == Mount::ReadOnly {
            restrict(path, libc::MOUNT_ATTR_RDONLY, 0)?;
        }
    }
    Ok(())
}

/// Where other disks, or other parts of this one, are mounted inside a folder.
pub fn mounts_below(folder: &Path) -> Vec<PathBuf> {
    let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let unescape = |at: &str| {
        at.replace(r"\040", " ")
            .replace(r"\011", "\t")
            .replace(r"\012", "\n")
            .replace(r"\134", "\\")
    };
    table
        .lines()
        .filter_map(|line| line.split(' ').nth(4))
        .map(|at| PathBuf::from(unescape(at)))
        .filter(|at| at.starts_with(folder) && at != folder)
        .collect()
}

/// Does `work` in a child process that has this one's memory and open files, while this thread
/// waits. That costs far less than starting a program.
fn in_child<T>(work: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let mut done = Err(io::ErrorKind::Interrupted.into());
    let mut stack = vec![0; STACK_BYTES];
    let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK | CloneFlags::CLONE_FILES;
    let signals = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let run = Box::new(|| {
        done = work();
        0
    });
    // SAFETY: this thread stands still until the child has exited, and no signal handler can run in
    // the child. So the child acts as this thread would, on a stack of its own; other threads go
    // on, and let go of any lock that it needs.
    let child = unsafe { clone(run, &mut stack, flags, Some(libc::SIGCHLD)) };
    signals.thread_set_mask()?;
    let child = child?;
    while waitpid(child, None) == Err(Errno::EINTR) {}
    done
}

/// Mounts that only some commands see. They last as long as this does, or any process in them.
pub struct Namespace {
    user: Option<File>,
    mounts: File,
    top: File,
}

impl Namespace {
    /// Shows `layer` at `root`: with a `work` folder as an overlay's upper layer, and otherwise
    /// whole. What `mounts` makes writable or read-only shows the real files.
    pub fn with_view(
        root: &Path,
        layer: &Path,
        work: Option<&Path>,
        mounts: &[(Mount, PathBuf)],
    ) -> io::Result<Self> {
        let own_user = fs::metadata("/proc/self/ns/user")?.ino();
        in_child(|| {
            mount_view(root, layer, work, mounts)?;
            let user = File::open("/proc/self/ns/user")?;
            let user = (user.metadata()?.ino() != own_user).then_some(user);
            Ok(Self {
                user,
                mounts: File::open("/proc/self/ns/mnt")?,
                top: File::open(root)?,
            })
        })
    }

    /// A path by which this process reaches the view's root.
    pub fn top(&self) -> PathBuf {
        format!("/proc/self/fd/{}/.", self.top.as_raw_fd()).into()
    }

    /// Has an overlay forget what it has looked up, so that it shows the files that others have
    /// made or replaced since.
    pub fn refresh(&self) -> io::Result<()> {
        in_child(|| {
            self.join()?;
            let system = fspick(
                &self.top,
                "",
                FsPickFlags::FSPICK_CLOEXEC | FsPickFlags::FSPICK_EMPTY_PATH,
            )?;
            Ok(fsconfig_reconfigure(system)?)
        })
    }

    fn join(&self) -> nix::Result<()> {
        if let Some(user) = &self.user {
            setns(user, CloneFlags::CLONE_NEWUSER)?;
        }
        setns(&self.mounts, CloneFlags::CLONE_NEWNS)
    }

    /// Makes a command start in here, in `folder`.
    pub fn enter(self: &Arc<Self>, command: &mut Command, folder: &Path) {
        let namespace = self.clone();
        let folder = CString::new(folder.as_os_str().as_bytes()).unwrap_or_default();
        let enter = move || {
            namespace.join()?;
            Ok(chdir(folder.as_c_str())?)
        };
        // SAFETY: it makes bare system calls only, which are safe between fork and exec.
        unsafe { command.pre_exec(enter) };
    }
}

/// Whether a folder of an upper layer was made anew, and so hides all that the project has under
/// its name.
pub fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value[..]).is_ok() && value == *b"y"
}

/// Whether a file of an upper layer began as a copy of one below.
pub fn is_copied_up(file: &Path) -> bool {
    rustix::fs::lgetxattr(file, "user.overlay.origin", &mut [0; 256][..]).is_ok()
}

/// Gives a new file the blocks of another at no cost. False where the disk cannot.
pub fn clone_file(from: &File, to: &File) -> bool {
    rustix::fs::ioctl_ficlone(to, from).is_ok()
}

/// Takes off what an overlay has noted on a file of its upper layer.
pub fn forget_overlay(file: &Path) {
    let _ = rustix::fs::lremovexattr(file, "user.overlay.origin");
}
