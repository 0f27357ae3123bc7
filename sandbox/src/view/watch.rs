//! Hearing what an attempt's commands do with files. Where the view would make a call end otherwise
//! than in the project itself, the call is made on the command's behalf, or else noted as an
//! obstacle.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use landing::FileState;
use landing::git::Repository;
use nix::errno::Errno;
use nix::libc;
use nix::unistd::{AccessFlags, access, getegid, geteuid};
use system::os::{Answer, Call, Caller, Named, Observer, Renaming};
use system::{Project, locked, os};

use super::copy::LARGE_BYTES;
use super::layer::Layer;
use super::locks::Locks;
use super::moves;
use super::notes::{Notes, only_looks};
use super::seen::Seen;
use super::tree::Tree;
use crate::confine::{Paths, Place};

/// The servers behind these start programs that see the real project.
const CONTAINER_SOCKETS: [&str; 2] = ["docker.sock", "podman.sock"];

pub(super) struct Watch {
    pub layer: Layer,
    pub seen: Mutex<Seen>,
    /// The folders of a repository that the view does not hold, so that its changes could not land
    /// with the rest.
    outside_git: Vec<PathBuf>,
    /// Whether a copy at another path keeps commands from writing the real project.
    is_guarded: bool,
}

/// The tracer's end of a watch. It lets calls pass once the view is gone.
pub struct Listener {
    pub(super) watch: Weak<Watch>,
    pub(super) locks: Locks,
}

impl Observer for Listener {
    fn hear(&mut self, call: &Call, caller: Caller) -> Answer {
        let Some(watch) = self.watch.upgrade() else {
            return Answer::Proceed;
        };
        match call {
            Call::Lock(file, descriptor, operation) => {
                match watch
                    .resolve(file)
                    .as_deref()
                    .and_then(|it| watch.inside(it))
                {
                    Some(path) => {
                        self.locks
                            .take(&watch.layer.real(path), caller, *descriptor, *operation)
                    }
                    None => Answer::Proceed,
                }
            }
            call => watch.hear(call, Some(caller)),
        }
    }

    fn tend(&mut self) -> bool {
        self.locks.release_unused()
    }
}

impl Watch {
    pub(super) fn new(project: &Project, layer: Layer, is_guarded: bool) -> Arc<Self> {
        let outside_git = Repository::of(project)
            .into_iter()
            .flat_map(|repository| [repository.own, repository.common])
            .filter_map(|folder| folder.canonicalize().ok())
            .filter(|folder| !folder.starts_with(project.root()))
            .collect();
        Arc::new(Self {
            layer,
            seen: Mutex::default(),
            outside_git,
            is_guarded,
        })
    }

    pub(super) fn has_outside_git(&self) -> bool {
        !self.outside_git.is_empty()
    }

    fn paths(&self) -> &Paths {
        &self.layer.paths
    }

    fn resolve(&self, named: &Named) -> Option<PathBuf> {
        self.paths().resolve_call(named)
    }

    fn inside<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        self.paths().inside(path)
    }

    /// `caller` is `None` for a file tool.
    pub(super) fn hear(&self, call: &Call, caller: Option<Caller>) -> Answer {
        let mut seen = locked(&self.seen);
        let mut hearing = Hearing {
            watch: self,
            notes: Notes {
                layer: &self.layer,
                seen: &mut seen,
                caller,
            },
        };
        hearing.hear(call).unwrap_or(Answer::Proceed)
    }
}

struct Hearing<'a> {
    watch: &'a Watch,
    notes: Notes<'a>,
}

impl Hearing<'_> {
    fn is_unconfined(&self) -> bool {
        self.notes.caller.is_some_and(|caller| !caller.is_confined)
    }

    fn obstacle(&mut self, words: String) {
        self.notes.seen.obstacles.insert(words);
    }

    /// `None` lets the call proceed.
    fn hear(&mut self, call: &Call) -> Option<Answer> {
        let watch = self.watch;
        let (named, changes) = match call {
            Call::Unknown(why) => return self.notes.seen.gap.replace((*why).to_owned()).and(None),
            Call::Rename { from, to, how } => return self.rename(call, from, to, *how),
            Call::Connect(socket, descriptor) => {
                return self.connect(&watch.resolve(socket)?, *descriptor);
            }
            Call::Open(named, flags) => (named, flags & (libc::O_ACCMODE | libc::O_CREAT) != 0),
            Call::List(_) => return None,
            Call::Look(named) | Call::Lock(named, ..) => (named, false),
            Call::Make(named)
            | Call::Remove(named)
            | Call::SetModeOrTime(named)
            | Call::SetOwner(named) => (named, true),
            Call::Link { to, .. } => (to, true),
        };
        let resolved = watch.resolve(named)?;
        if changes && let Some(refusal) = self.refuse_change(named, &resolved, call) {
            return Some(refusal);
        }
        let path = watch.inside(&resolved)?;
        match call {
            Call::Open(..) if self.is_others_pipe(path) => {
                self.obstacle(format!(
                    "the pipe {} leads nowhere from there",
                    path.display()
                ));
                return Some(Answer::Fail(Errno::ENXIO));
            }
            Call::Open(_, flags) => self.notes.open(path, *flags),
            Call::Make(_) => self.notes.make(path),
            Call::Remove(_) => self.notes.remove(path),
            Call::SetModeOrTime(_) => self.notes.attributes(path)?.has_new_mode_or_time = true,
            Call::SetOwner(_) => self.notes.attributes(path)?.has_new_owner = true,
            Call::Link { from, .. } => {
                let from = watch.resolve(from);
                if from
                    .as_ref()
                    .is_some_and(|from| watch.inside(from).is_none())
                {
                    self.notes
                        .seen
                        .hindrances
                        .insert("no hard link can lead into it from outside".to_owned());
                }
                self.notes
                    .link(from.as_deref().and_then(|from| watch.inside(from)), path);
            }
            _ => drop(self.notes.look(path)),
        }
        None
    }

    fn is_others_pipe(&self, path: &Path) -> bool {
        use std::os::unix::fs::FileTypeExt;
        let layer = self.notes.layer;
        layer
            .real(path)
            .symlink_metadata()
            .is_ok_and(|about| about.file_type().is_fifo())
            && !layer.is_own(path)
    }

    /// Notes a change that the view cannot hold. Most fail by themselves, and git's is made to.
    fn refuse_change(&mut self, named: &Named, resolved: &Path, call: &Call) -> Option<Answer> {
        let watch = self.watch;
        let paths = self.watch.paths();
        if let Some(folder) = watch
            .outside_git
            .iter()
            .find(|folder| resolved.starts_with(folder))
        {
            let is_there = matches!(call, Call::Make(_)) && resolved.exists();
            if is_there
                || resolved
                    .iter()
                    .any(|part| part == "objects" || part == "lfs")
            {
                return None;
            }
            if !only_looks(self.notes.caller) {
                self.obstacle(format!(
                    "git cannot change {}, which lies outside the project",
                    folder.display()
                ));
            }
            return Some(Answer::Fail(Errno::EROFS));
        }
        let path = watch.inside(resolved)?;
        let about = resolved.symlink_metadata().ok();
        let name = path.display();
        let is_removal = matches!(call, Call::Remove(_) | Call::Rename { .. });
        let is_foreign = |about: &std::fs::Metadata| {
            (about.uid(), about.gid()) != (geteuid().as_raw(), getegid().as_raw())
        };
        let words = if paths.is_shared(resolved) && !(is_removal && paths.place == Place::Elsewhere)
        {
            format!(
                "{name} is read-only there, since it is above {} MB and not in `outputs`",
                LARGE_BYTES >> 20
            )
        } else if watch.is_guarded
            && self.notes.caller.is_some()
            && !named.path.starts_with(&paths.top)
        {
            format!(
                "{name} cannot be written by the project's absolute path, since the view is a \
                 copy elsewhere"
            )
        } else if watch.layer.is_overlay()
            && !geteuid().is_root()
            && !is_removal
            && about.as_ref().is_some_and(is_foreign)
        {
            access(resolved, AccessFlags::W_OK)
                .ok()
                .filter(|()| !watch.layer.is_own(path))?;
            format!("{name} cannot be changed there, since it belongs to another user or group")
        } else if watch.layer.is_overlay()
            && !geteuid().is_root()
            && let Some(folder) = resolved
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != paths.root)
                .find(|folder| folder.metadata().is_ok_and(|about| is_foreign(&about)))
        {
            access(folder, AccessFlags::W_OK).ok()?;
            Tree::forget(&paths.root);
            format!(
                "{name} cannot be changed there, since its folder has just come to belong to another user or group"
            )
        } else {
            return None;
        };
        let falls_back = match call {
            // A database is opened so by those who only read it, and they then open it for reading.
            Call::Open(_, flags) => {
                flags & (libc::O_ACCMODE | libc::O_TRUNC | libc::O_APPEND) == libc::O_RDWR
            }
            Call::Make(_) => about.is_some(),
            _ => false,
        };
        let is_no_loss = crate::trace::is_cache(path) || landing::git::is_object(path);
        let seen = &mut *self.notes.seen;
        if falls_back || is_no_loss {
            &mut seen.hindrances
        } else {
            &mut seen.obstacles
        }
        .insert(words);
        None
    }

    fn rename(&mut self, call: &Call, from: &Named, to: &Named, how: Renaming) -> Option<Answer> {
        let watch = self.watch;
        let layer = self.notes.layer;
        let ends = [from, to].map(|end| watch.resolve(end).unwrap_or_else(|| end.path.clone()));
        for (named, resolved) in [from, to].into_iter().zip(&ends) {
            if let Some(refusal) = self.refuse_change(named, resolved, call) {
                return Some(refusal);
            }
        }
        let [from, to] = ends.each_ref().map(|end| watch.inside(end));
        from.or(to)?;
        if let Some(from) = from {
            self.notes.look(from);
        }
        if let Some(to) = to.filter(|to| !layer.is_own(to)) {
            layer.catch_up(to, true);
        }
        let [source, target] = ends
            .each_ref()
            .map(|end| watch.inside(end).map_or(end.clone(), |it| layer.shown(it)));
        let moved = FileState::of(&source).filter(|_| source != target)?;
        let is_taken = |there: FileState| {
            how == Renaming::NoReplace
                || (there.is_folder() != moved.is_folder() && how == Renaming::Replace)
        };
        if FileState::of(&target).is_some_and(is_taken)
            || (ends[1].starts_with(&ends[0]) || !target.parent()?.is_dir())
        {
            return None;
        }
        let paths = watch.paths();
        let mut mounts = paths.real.iter().chain(
            paths
                .shared
                .iter()
                .filter(|_| paths.place != Place::Elsewhere),
        );
        if let Some(mount) = mounts.find(|mount| moved.is_folder() && mount.starts_with(&ends[0])) {
            let name = mount.strip_prefix(&paths.root).unwrap_or(mount).display();
            self.obstacle(format!(
                "the folder that holds {name} cannot be moved, since the view only shares that"
            ));
            return Some(Answer::Fail(Errno::EBUSY));
        }
        if how == Renaming::Exchange {
            from.into_iter()
                .chain(to)
                .for_each(|end| self.notes.doubt(end));
            return None;
        }
        if moved.is_folder()
            && target
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_some())
        {
            return Some(Answer::Fail(Errno::ENOTEMPTY));
        }
        let is_crossing = from.zip(to).is_none()
            && paths.place != Place::Elsewhere
            && moves::are_on_one_disk(&ends);
        let is_rooted = moved.is_folder()
            && layer.is_overlay()
            && from.zip(to).is_some_and(|(from, _)| !layer.is_own(from));
        if (is_crossing || is_rooted) && !self.is_unconfined() {
            // `mv` then copies, and those calls are heard in turn.
            self.notes.seen.hindrances.insert(
                "a folder, or a file from outside, cannot be renamed there, but `mv` copies it"
                    .to_owned(),
            );
            return None;
        }
        if is_crossing && moves::has_writer(&source) {
            self.obstacle(format!(
                "{} cannot be moved into or out of it while it is being written",
                ends[0].display()
            ));
            return None;
        }
        self.notes.rename(from, to, &source);
        (is_crossing || is_rooted).then(|| answer(moves::move_tree(&source, &target)))
    }

    fn connect(&mut self, socket: &Path, descriptor: i32) -> Option<Answer> {
        let layer = self.notes.layer;
        if CONTAINER_SOCKETS.iter().any(|name| socket.ends_with(name)) {
            let has_content = |path: &&PathBuf| {
                layer.is_own(path)
                    && layer
                        .shown(path)
                        .metadata()
                        .is_ok_and(|it| it.is_file() && it.len() > 0)
            };
            let written = self
                .notes
                .seen
                .uses
                .keys()
                .filter(|path| crate::trace::is_data(path))
                .find(has_content)?;
            self.obstacle(format!(
                "a container does not see {}, which the task wrote there",
                written.display()
            ));
            return None;
        }
        let path = self
            .watch
            .inside(socket)
            .filter(|path| !layer.is_own(path))?;
        FileState::of(socket).filter(FileState::is_special)?;
        match self
            .notes
            .caller
            .filter(|caller| !caller.is_confined)
            .map(|caller| caller.file(descriptor))
        {
            Some(Ok(own)) => Some(answer(os::connect(&own, socket))),
            _ => {
                self.obstacle(format!(
                    "the socket {} cannot be reached from there",
                    path.display()
                ));
                None
            }
        }
    }
}

fn answer(done: std::io::Result<()>) -> Answer {
    done.map_or_else(
        |error| Answer::Fail(error.raw_os_error().map_or(Errno::EIO, Errno::from_raw)),
        |()| Answer::Done,
    )
}
