//! Confinement by bubblewrap: everything is readable, and only what `Rights` lists is writable.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use task_core::os::{self, Hold};
use task_core::{Context, Project, Result, files, invalid, text};

use super::{Rights, on_path};

static BWRAP: LazyLock<Option<PathBuf>> = LazyLock::new(|| on_path("bwrap"));
/// Its own process namespace hides the worker, and with it the keys, and ends every descendant with the command.
const BASE: &str = "--die-with-parent --unshare-pid --unshare-ipc --cap-drop ALL --ro-bind / / --dev /dev --proc /proc";
/// A placeholder is an empty file with this time, which no editor would give it.
const PLACEHOLDER_TIME: Duration = Duration::from_secs(1);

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

/// The words to put before a command. Later mounts lie over earlier ones.
pub(super) fn arguments(rights: &Rights, network: bool) -> Vec<OsString> {
    let mut words: Vec<OsString> = BWRAP.iter().map(Into::into).chain(BASE.split(' ').map(Into::into)).collect();
    words.extend((!network).then(|| "--unshare-net".into()));
    // A read-only mount does not stop a connection, and these services run commands on request.
    let session = PathBuf::from(format!("/run/user/{}", nix::unistd::getuid()));
    for folder in [session.as_path(), Path::new("/run/dbus")].into_iter().filter(|folder| folder.is_dir()) {
        words.extend(["--tmpfs".into(), folder.into()]);
    }
    for socket in ["/run/docker.sock", "/run/systemd/private"].into_iter().filter(|socket| Path::new(socket).exists()) {
        words.extend(["--ro-bind", "/dev/null", socket].map(Into::into));
    }
    let mut mount = |how: &str, path: &Path| words.extend([how.into(), path.into(), path.into()]);
    rights.writable.iter().for_each(|path| mount("--bind-try", path));
    // A mount point cannot be renamed, so this keeps `mv data other` from freeing the path of `data/raw`.
    let is_inside = |folder: &&Path| rights.writable.iter().any(|top| folder.starts_with(top) && folder != top);
    let parents = rights.protected.iter().flat_map(|path| path.ancestors().skip(1)).filter(is_inside);
    parents
        .filter(|path| path.is_dir())
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .for_each(|path| mount("--bind", path));
    rights.protected.iter().filter(|path| path.exists()).for_each(|path| mount("--ro-bind-try", path));
    rights.scratch.iter().for_each(|path| mount("--bind-try", path));
    words.extend(["--chdir".into(), rights.root.clone().into(), "--".into()]);
    words
}

/// Only an existing path can be mounted read-only, so while confined commands may run, each protected path that
/// is missing is filled with an empty one. The last holder to leave clears them away.
pub(crate) struct Placeholders(Project, Option<File>);

impl Placeholders {
    fn lock_path(project: &Project) -> PathBuf {
        project.runs().join("sandbox.lock")
    }

    pub fn hold(project: &Project) -> Result<Self> {
        let (path, start) = (Self::lock_path(project), Instant::now());
        let file = files::open_to_append(&path)?;
        while !os::lock(&file, 0, Hold::Shared).at("lock", &path)? {
            if start.elapsed() > Duration::from_secs(30) {
                return Err(invalid!("a stopped process is holding {}; resume or end it", path.display()));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(Self(project.clone(), Some(file)))
    }

    /// Called before each command, since a person may have deleted a file meanwhile.
    pub fn fill(&self) -> Result<()> {
        let missing = |name: &'static str| Some(self.0.path(name)).filter(|path| path.symlink_metadata().is_err());
        let old = SystemTime::UNIX_EPOCH + PLACEHOLDER_TIME;
        let folders =
            Project::PROTECTED_FOLDERS.into_iter().filter_map(missing).map(|path| (fs::create_dir(&path), path));
        let plain = Project::PROTECTED_FILES
            .into_iter()
            .filter_map(missing)
            .map(|path| (File::create_new(&path).map(drop), path));
        for (made, path) in folders.chain(plain) {
            match made {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                made => made.and_then(|()| File::open(&path)?.set_modified(old)).at("create", &path)?,
            }
        }
        Ok(())
    }

    pub fn clear(project: &Project) {
        let Ok(file) = File::options().read(true).write(true).open(Self::lock_path(project)) else { return };
        if !os::lock(&file, 0, Hold::Exclusive).unwrap_or(false) {
            return;
        }
        for path in
            Project::PROTECTED_FOLDERS.into_iter().chain(Project::PROTECTED_FILES).map(|name| project.path(name))
        {
            if let Ok(about) = path.symlink_metadata()
                && about.modified().is_ok_and(|time| time == SystemTime::UNIX_EPOCH + PLACEHOLDER_TIME)
                && (about.is_dir() || about.len() == 0)
            {
                let _ = if about.is_dir() { fs::remove_dir(&path) } else { fs::remove_file(&path) };
            }
        }
        let _ = os::lock(&file, 0, Hold::None);
    }
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        if let Some(file) = self.1.take() {
            let _ = os::lock(&file, 0, Hold::None);
        }
        Self::clear(&self.0);
    }
}
