//! Confinement by bubblewrap: everything is readable, and only what `Rights` lists is writable.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::SystemTime;

use task_core::files::Stamp;
use task_core::text;

use super::rights::Rights;
use crate::process::on_path;

static BWRAP: LazyLock<Option<PathBuf>> = LazyLock::new(|| on_path("bwrap"));
/// Its own process namespace hides the worker, and with it the keys, and lets nothing outlive the sandbox.
const BASE: &str = "--die-with-parent --unshare-pid --unshare-ipc --cap-drop ALL --ro-bind / / --dev /dev --proc /proc";

pub(crate) fn probe_sandbox() -> Result<(), String> {
    let program =
        BWRAP.as_ref().ok_or("bubblewrap (`bwrap`) is not installed; install it with your package manager")?;
    let tried = Command::new(program).args(BASE.split(' ')).args(["/bin/sh", "-c", ":"]).stdin(Stdio::null()).output();
    match tried {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(format!("bubblewrap fails here ({})", text::line(&String::from_utf8_lossy(&output.stderr)))),
        Err(error) => Err(format!("bubblewrap does not start ({error})")),
    }
}

/// What a sandbox made now would look like. Two are equal only if a sandbox made for the earlier one is still whole:
/// replacing a file takes its mount away, and a disk that is mounted later comes in writable.
#[derive(PartialEq)]
pub(crate) struct Layout {
    options: Vec<OsString>,
    mounted_on: Vec<Option<Identity>>,
    system_mounts: Vec<u8>,
}

/// Tells a file from a later one of the same name, which may well have the same inode number.
#[derive(PartialEq)]
enum Identity {
    /// Its stamp would change with every file that is made in it.
    Folder {
        inode: u64,
        born: SystemTime,
    },
    Other(Stamp),
}

impl Identity {
    fn of(path: &Path) -> Option<Self> {
        let about = path.metadata().ok()?;
        Some(match about.created() {
            Ok(born) if about.is_dir() => Self::Folder { inode: about.ino(), born },
            _ => Self::Other(Stamp::from(&about)),
        })
    }
}

impl Layout {
    /// Later mounts lie over earlier ones.
    pub(crate) fn new(rights: &Rights) -> Self {
        let mut options: Vec<OsString> = BASE.split(' ').map(Into::into).collect();
        options.extend((!rights.network).then(|| "--unshare-net".into()));
        // A file moved onto `/dev/stdout` would swallow the output of later commands.
        options.extend(["--tmpfs", "/dev/shm", "--remount-ro", "/dev"].map(Into::into));
        let mut mounted_on = Vec::new();
        let mut mount = |how: &str, source: Option<&Path>, path: &Path| {
            options.extend([how.as_ref()].into_iter().chain(source).chain([path]).map(Into::into));
            mounted_on.push(Identity::of(path));
        };
        // A read-only mount does not stop a connection, and these services run commands on request.
        let session = PathBuf::from(format!("/run/user/{}", nix::unistd::getuid()));
        for folder in [session.as_path(), Path::new("/run/dbus")].into_iter().filter(|folder| folder.is_dir()) {
            mount("--tmpfs", None, folder);
        }
        for socket in ["/run/docker.sock", "/run/systemd/private"].map(Path::new).into_iter().filter(|at| at.exists()) {
            mount("--ro-bind", Some("/dev/null".as_ref()), socket);
        }
        rights.writable.iter().for_each(|path| mount("--bind-try", Some(path), path));
        // A mount point cannot be renamed, so this keeps `mv data other` from freeing the path of `data/raw`.
        let is_inside = |folder: &&Path| rights.writable.iter().any(|top| folder.starts_with(top) && folder != top);
        let parents = rights.protected.iter().flat_map(|path| path.ancestors().skip(1)).filter(is_inside);
        for parent in parents.filter(|path| path.is_dir()).collect::<BTreeSet<_>>() {
            mount("--bind", Some(parent), parent);
        }
        rights.protected.iter().filter(|path| path.exists()).for_each(|path| mount("--ro-bind-try", Some(path), path));
        rights.scratch.iter().for_each(|path| mount("--bind-try", Some(path), path));
        options.extend(["--chdir".into(), rights.root.clone().into()]);
        Self { options, mounted_on, system_mounts: std::fs::read("/proc/self/mountinfo").unwrap_or_default() }
    }

    /// The words to put before a command.
    pub(crate) fn words(&self, more: &[&str]) -> Vec<OsString> {
        let program = BWRAP.as_deref().unwrap_or("bwrap".as_ref()).into();
        [program].into_iter().chain(self.options.clone()).chain(more.iter().chain(&["--"]).map(Into::into)).collect()
    }
}
