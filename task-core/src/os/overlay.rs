//! A view of a folder whose changes are thrown away, seen by this process and its children alone.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::fcntl::{OFlag, open};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::Mode;
use nix::unistd::{getegid, geteuid, write};

static HAS_OWN_MOUNTS: AtomicBool = AtomicBool::new(false);

/// It allocates nothing, so it is safe between fork and exec.
fn leave_shared_mounts(users: &str, groups: &str) -> io::Result<()> {
    if unshare(CloneFlags::CLONE_NEWNS).is_err() {
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
        for (file, text) in
            [(c"/proc/self/setgroups", "deny"), (c"/proc/self/uid_map", users), (c"/proc/self/gid_map", groups)]
        {
            write(open(file, OFlag::O_WRONLY, Mode::empty())?, text.as_bytes())?;
        }
    }
    Ok(mount(None::<&str>, c"/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_SLAVE, None::<&str>)?)
}

/// Gives this process mounts of its own, as [`Overlay`] needs. Call it while no other thread runs.
/// False, with nothing changed, where the system forbids it.
pub fn take_own_mounts() -> bool {
    let users = format!("{0} {0} 1", geteuid());
    let groups = format!("{0} {0} 1", getegid());
    // Some systems refuse only half way, and there is no way back, so a child tries first.
    let mut trial = Command::new("/bin/sh");
    let maps = (users.clone(), groups.clone());
    // SAFETY: it makes bare system calls only.
    unsafe { trial.pre_exec(move || leave_shared_mounts(&maps.0, &maps.1)) };
    let has_own = trial.args(["-c", ":"]).status().is_ok() && leave_shared_mounts(&users, &groups).is_ok();
    HAS_OWN_MOUNTS.store(has_own, Ordering::Relaxed);
    has_own
}

/// While this lives, whatever is written in the folder goes elsewhere.
pub struct Overlay(PathBuf);

/// An overlay would show an empty folder where another disk is mounted.
fn has_mounts_below(folder: &Path) -> bool {
    let below = format!("{}/", folder.display()).replace('\\', r"\134").replace(' ', r"\040").replace('\t', r"\011");
    let mounts = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    String::from_utf8_lossy(&mounts).lines().filter_map(|line| line.split(' ').nth(4)).any(|at| at.starts_with(&below))
}

impl Overlay {
    /// `kept` is a folder inside `folder` that stays real, and `layer` an unused path inside that. `written` are the
    /// paths known to be written. `None` where the system or the disk cannot do it.
    pub fn cover(folder: &Path, kept: &Path, layer: &Path, written: &[PathBuf]) -> Option<Self> {
        // An ordinary user's overlay cannot copy what belongs to another user or group.
        let is_foreign = |path: &Path| {
            path.metadata().is_ok_and(|about| (about.uid(), about.gid()) != (geteuid().as_raw(), getegid().as_raw()))
        };
        let mut copied = written.iter().flat_map(|path| path.ancestors()).filter(|path| path.starts_with(folder));
        let is_shared = !geteuid().is_root() && (is_foreign(folder) || copied.any(is_foreign));
        if !HAS_OWN_MOUNTS.load(Ordering::Relaxed) || is_shared || has_mounts_below(folder) {
            return None;
        }
        let make =
            |name: &str| std::fs::create_dir_all(layer.join(name)).and_then(|()| File::open(layer.join(name))).ok();
        let handles = [File::open(folder).ok()?, make("upper")?, make("work")?, File::open(kept).ok()?];
        // Named by descriptor, since a path may hold the commas and colons that separate the options.
        let [lower, upper, work, real] = handles.each_ref().map(|file| format!("/proc/self/fd/{}", file.as_raw_fd()));
        let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr");
        mount(Some("overlay"), folder, Some("overlay"), MsFlags::empty(), Some(options.as_str())).ok()?;
        let overlay = Self(folder.to_owned());
        mount(Some(real.as_str()), kept, None::<&str>, MsFlags::MS_BIND, None::<&str>).ok()?;
        Some(overlay)
    }
}

impl Drop for Overlay {
    fn drop(&mut self) {
        let _ = umount2(&self.0, MntFlags::MNT_DETACH);
    }
}
