//! The rights as a list of mounts, and that list in the words of each backend.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use system::files::Stamp;
use system::os::Mount;

use super::backend::Backend;
use super::helper::{Helper, Job};
use super::paths::{Paths, Place};
use super::rights::Rights;

/// A read-only mount does not stop a connection, and these services run commands on request.
const SERVICES: [&str; 4] = [
    "/run/dbus",
    "/run/WSL",
    "/run/docker.sock",
    "/run/systemd/private",
];

/// What a sandbox made now would look like. Two are equal only if a sandbox made for the earlier
/// one is still whole: replacing a file takes its mount away, and a disk that is mounted later
/// comes in writable.
#[derive(PartialEq)]
pub struct Layout {
    pub backend: Backend,
    is_confined: bool,
    network: bool,
    folder: PathBuf,
    /// A folder comes before all that is in it.
    mounts: Vec<Entry>,
    system_mounts: Vec<u8>,
}

#[derive(PartialEq)]
struct Entry {
    how: Mount,
    path: PathBuf,
    /// Where its files are when the backend starts.
    source: PathBuf,
    identity: Identity,
}

/// Tells a file from a later one of the same name, which may well have the same inode number.
#[derive(PartialEq)]
enum Identity {
    /// Its stamp would change with every file that is made in it.
    Folder(u64, Option<SystemTime>),
    Other(Stamp),
}

impl Entry {
    /// `None` for a path that does not exist.
    fn new(how: Mount, path: PathBuf, paths: &Paths) -> Option<Self> {
        let located = paths.locate(&path);
        let about = located.metadata().ok()?;
        let identity = match about.created() {
            Ok(born) if about.is_dir() => Identity::Folder(about.ino(), Some(born)),
            _ if about.is_dir() && how != Mount::Writable && how != Mount::ReadOnly => {
                Identity::Folder(about.ino(), None)
            }
            _ => Identity::Other(Stamp::from(&about)),
        };
        Some(Self {
            how,
            source: if paths.place == Place::Own {
                path.clone()
            } else {
                located
            },
            path,
            identity,
        })
    }
}

/// What a copy that is not mounted yet needs besides itself.
fn parts_of_copy(paths: &Paths) -> impl Iterator<Item = &PathBuf> {
    paths
        .real
        .iter()
        .chain(&paths.shared)
        .filter(|_| paths.place != Place::Own)
}

impl Layout {
    pub fn new(backend: Backend, rights: &Rights) -> Self {
        let paths = &*rights.paths;
        let guarded = || {
            rights
                .protected
                .iter()
                .chain(&rights.hidden)
                .filter(|path| paths.locate(path).exists())
        };
        // A mount point cannot be renamed, so this keeps `mv data other` from freeing the path of
        // `data/raw`.
        let parents: BTreeSet<&Path> = guarded()
            .flat_map(|path| path.ancestors().skip(1))
            .collect();
        let parents = parents
            .into_iter()
            .filter(|folder| rights.at(folder) == Mount::Writable);
        let named = rights
            .writable
            .iter()
            .chain(guarded())
            .chain(&rights.scratch)
            .chain(parts_of_copy(paths));
        let mut wanted: BTreeMap<PathBuf, Mount> = named
            .map(PathBuf::as_path)
            .chain(parents)
            .map(|path| (path.to_owned(), rights.at(path)))
            .collect();
        wanted.retain(|path, how| {
            *how != Mount::Hidden
                || path
                    .parent()
                    .is_none_or(|up| rights.at(up) != Mount::Hidden)
        });
        let session = PathBuf::from(format!("/run/user/{}", nix::unistd::getuid()));
        for service in SERVICES
            .map(PathBuf::from)
            .into_iter()
            .chain([session])
            .filter(|_| backend != Backend::Landlock)
        {
            let how = if service.is_dir() {
                Mount::Empty
            } else {
                Mount::Hidden
            };
            wanted.entry(service).or_insert(how);
        }
        let mut layout = Self::of(backend, paths, wanted);
        layout.is_confined = true;
        layout.network = rights.network;
        layout.system_mounts = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
        layout
    }

    /// For a command that is not confined, and only has to find its private copy in place of the
    /// project.
    pub(crate) fn around_copy(backend: Backend, paths: &Paths, folder: &Path) -> Self {
        let how = |path: &PathBuf| {
            if paths.shared.contains(path) {
                Mount::ReadOnly
            } else {
                Mount::Writable
            }
        };
        let everything = (backend == Backend::Landlock).then(|| PathBuf::from("/"));
        let named = [&paths.root]
            .into_iter()
            .chain(parts_of_copy(paths))
            .chain(&everything);
        let mut layout = Self::of(
            backend,
            paths,
            named.map(|path| (path.clone(), how(path))).collect(),
        );
        layout.folder = if paths.place == Place::Elsewhere {
            paths.locate(folder)
        } else {
            folder.to_owned()
        };
        layout
    }

    fn of(backend: Backend, paths: &Paths, mut wanted: BTreeMap<PathBuf, Mount>) -> Self {
        if paths.place == Place::Bound {
            wanted.insert(paths.root.join(Paths::VIEWS), Mount::Empty);
        }
        let mut mounts = Vec::from_iter(
            wanted
                .into_iter()
                .filter_map(|(path, how)| Entry::new(how, path, paths)),
        );
        if backend == Backend::Landlock {
            // Holding a path back would keep new files out of every folder above it. Only the real
            // project is worth that.
            mounts.retain(|entry| entry.how != Mount::ReadOnly);
            let real = (paths.place == Place::Elsewhere).then(|| Paths::in_place(&paths.root));
            mounts.extend(
                real.and_then(|real| Entry::new(Mount::ReadOnly, paths.root.clone(), &real)),
            );
        } else {
            // A mount inside a hidden folder needs a place to be made.
            for at in 1..mounts.len() {
                if mounts[at - 1].how == Mount::Hidden
                    && mounts[at].path.starts_with(&mounts[at - 1].path)
                {
                    mounts[at - 1].how = Mount::Empty;
                }
            }
        }
        Self {
            backend,
            is_confined: false,
            network: true,
            folder: paths.seen_root().to_owned(),
            mounts,
            system_mounts: Vec::new(),
        }
    }

    /// The words to put before a command. `program` is this program's path, and `more` are options
    /// of bubblewrap's.
    pub fn words(&self, program: &Path, more: &[&str]) -> Vec<OsString> {
        let job = match self.backend {
            Backend::Namespaces => Job::Namespaces,
            Backend::Landlock if self.is_confined => Job::Landlock,
            Backend::Landlock => Job::LimitWrites,
            Backend::Bubblewrap => return self.bubblewrap_words(more),
        };
        let mount = |entry: &Entry| {
            (
                entry.how,
                if entry.how == Mount::Hidden {
                    &entry.path
                } else {
                    &entry.source
                }
                .clone(),
            )
        };
        let mounts = self.mounts.iter().map(mount).collect();
        Helper {
            job,
            network: self.network,
            folder: self.folder.clone(),
            mounts,
        }
        .words(program)
    }

    fn bubblewrap_words(&self, more: &[&str]) -> Vec<OsString> {
        let mut words = Backend::bubblewrap(self.is_confined);
        words.extend((!self.network).then(|| "--unshare-net".into()));
        for Entry {
            how,
            path,
            source,
            identity,
        } in &self.mounts
        {
            let word = Path::new;
            let option: &[&Path] = match (how, identity) {
                (Mount::Writable, _) => &[word("--bind-try"), source, path],
                (Mount::ReadOnly, _) => &[word("--ro-bind-try"), source, path],
                (Mount::Hidden, Identity::Folder(..)) => {
                    &[word("--tmpfs"), path, word("--remount-ro"), path]
                }
                (Mount::Hidden, _) => &[word("--ro-bind"), word("/dev/null"), path],
                _ => &[word("--tmpfs"), path],
            };
            words.extend(option.iter().map(Into::into));
        }
        words.extend(["--chdir".into(), (&self.folder).into()]);
        words.extend(more.iter().chain(&["--"]).map(Into::into));
        words
    }
}
