//! Learning what an attempt reads, from the file events of its own view, which no other process's mix with.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, PipeWriter};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::{Deserialize, Serialize};
use task_core::changes::{Changes, FileState};
use task_core::os::{Access, Accesses};
use task_core::{Project, locked};

use super::layer::is_cache;

/// Installed packages are thousands of files that are no data.
const UNWATCHED: [&str; 4] = [".git", "node_modules", "site-packages", "renv"];
const MOST_BASE_BYTES: usize = 16 << 20;
/// The kernel joins like events that wait, so a pause saves a wake-up for each block that is read.
const PAUSE: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reader {
    #[default]
    Work,
    /// The task's check, and nothing else.
    Check,
}

/// What is known of an attempt's dealings with the project's files. Paths are from the root.
#[derive(Clone, Default)]
pub(crate) struct Seen {
    pub read: BTreeMap<PathBuf, Reader>,
    /// Files that an earlier view of this attempt found there, and changed.
    pub existed: HashSet<PathBuf>,
    /// Why there may be more reads.
    pub gap: Option<String>,
    /// Names that the attempt made, so that what it reads under them is its own.
    pub(super) made: HashSet<PathBuf>,
    /// The text that it started from, for each file that it wrote.
    pub(super) bases: HashMap<PathBuf, Arc<[u8]>>,
    base_bytes: usize,
    reader: Reader,
}

struct Shared {
    root: PathBuf,
    since: i64,
    accesses: Option<Accesses>,
    seen: Mutex<Seen>,
}

pub(super) struct Watch {
    shared: Arc<Shared>,
    /// Closing it ends the thread. It goes last, so that the thread bears the wait that closing the watches takes.
    _stop: Option<PipeWriter>,
}

impl Seen {
    pub(crate) fn earlier(read: BTreeMap<PathBuf, Reader>, gap: Option<String>) -> Self {
        Self { read, gap, ..Self::default() }
    }

    pub(super) fn has_made(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.made.contains(path))
    }
}

/// Python reads a module's compiled form, and only looks at the time of its source.
fn source_of(root: &Path, cached: &Path) -> Option<PathBuf> {
    let folder = cached.parent().filter(|folder| folder.ends_with("__pycache__"))?.parent()?;
    let source = folder.join(format!("{}.py", cached.file_name()?.to_str()?.split('.').next()?));
    root.join(&source).is_file().then_some(source)
}

impl Shared {
    fn drain(&self) -> std::sync::MutexGuard<'_, Seen> {
        let mut seen = locked(&self.seen);
        if let Some(accesses) = &self.accesses {
            accesses.drain(|access| self.note(&mut seen, access));
        }
        seen
    }

    fn note(&self, seen: &mut Seen, access: Access) {
        match access {
            Access::Read(path) => {
                let path = if is_cache(&path) { source_of(&self.root, &path) } else { Some(path) };
                // The settings and rules are no data, and their stand-ins come and go.
                let is_data = |path: &PathBuf| !Project::PROTECTED_FILES.iter().any(|name| path == Path::new(name));
                if let Some(path) = path.filter(|path| is_data(path) && !seen.has_made(path)) {
                    let known = seen.read.entry(path).or_insert(seen.reader);
                    if seen.reader == Reader::Work {
                        *known = Reader::Work;
                    }
                }
            }
            Access::Made(path) => {
                self.keep_base(seen, &path);
                seen.made.insert(path);
            }
            Access::Written(path) => self.keep_base(seen, &path),
            _ => seen.gap = Some("it opened files faster than they could be noted".to_owned()),
        }
    }

    /// Once a person has saved over a file, nothing else has the text that a merge must start from.
    fn keep_base(&self, seen: &mut Seen, path: &Path) {
        let real = self.root.join(path);
        let is_as_it_was = || FileState::of(&real).is_some_and(|now| now.is_file() && now.changed < self.since);
        if seen.base_bytes < MOST_BASE_BYTES
            && !seen.bases.contains_key(path)
            && is_as_it_was()
            && let Some(text) = Changes::read_text(&real).filter(|_| is_as_it_was())
        {
            seen.base_bytes += text.len();
            seen.bases.insert(path.to_owned(), text.into());
        }
    }
}

fn why_unwatched(error: &io::Error) -> String {
    let limit = match error.raw_os_error() {
        Some(nix::libc::EMFILE) => "max_user_instances",
        Some(nix::libc::ENOSPC) => "max_user_watches",
        _ => return "this system does not report them".to_owned(),
    };
    format!("the system's limit on watches was reached; raise `fs.inotify.{limit}` with sysctl")
}

impl Watch {
    /// `top` is the view of `root`. Where it cannot be watched, what is seen says so.
    pub(super) fn start<'a>(root: &Path, top: &Path, folders: impl Iterator<Item = &'a Path>, since: i64) -> Self {
        let folders = folders.filter(|folder| !folder.iter().any(|part| UNWATCHED.iter().any(|name| part == *name)));
        let accesses = Accesses::watch(top, folders);
        let seen = Seen { gap: accesses.as_ref().err().map(why_unwatched), ..Seen::default() };
        let shared = Arc::new(Shared { root: root.to_owned(), since, accesses: accesses.ok(), seen: seen.into() });
        // With no thread the events wait in the kernel, which says so if there are too many.
        let stop = shared.accesses.as_ref().and_then(|_| io::pipe().ok()).map(|(stopped, stop)| {
            let shared = shared.clone();
            let _ = std::thread::Builder::new().spawn(move || {
                while let Some(accesses) = &shared.accesses {
                    let mut files =
                        [stopped.as_fd(), accesses.as_fd()].map(|file| PollFd::new(file, PollFlags::POLLIN));
                    if poll(&mut files, PollTimeout::NONE).is_ok() && files[0].any() != Some(false) {
                        return;
                    }
                    drop(shared.drain());
                    std::thread::sleep(PAUSE);
                }
            });
            stop
        });
        Self { shared, _stop: stop }
    }

    pub(super) fn seen(&self) -> Seen {
        self.shared.drain().clone()
    }

    pub(super) fn set_reader(&self, reader: Reader) {
        self.shared.drain().reader = reader;
    }

    /// Takes over what an earlier view of the same attempt had seen.
    pub(super) fn carry_over(&self, earlier: Seen) {
        let mut seen = self.shared.drain();
        seen.read = earlier.read;
        seen.existed.extend(earlier.existed);
        seen.gap = seen.gap.take().or(earlier.gap);
    }
}
