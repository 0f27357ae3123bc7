//! From a path as commands mean it to the place where the worker finds that file. They differ only
//! in a private view.

use std::path::{Component, Path, PathBuf};

use system::os::Named;
use system::{Error, Result, invalid};

const MAX_LINKS: usize = 40;
/// Most calls are for these, and no link in them leads into a project.
const SYSTEM: [&str; 9] = [
    "/usr", "/lib", "/lib64", "/bin", "/sbin", "/etc", "/proc", "/sys", "/dev",
];

/// How commands come to see the files under `Paths::top`.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// They are at the project's path already.
    Own,
    /// Bubblewrap puts them there for each command.
    Bound,
    /// Commands start in `top`.
    Elsewhere,
}

#[derive(Clone)]
pub struct Paths {
    pub root: PathBuf,
    /// What stands for `root`.
    pub top: PathBuf,
    pub place: Place,
    /// Parts of the project that are the real ones even in a view.
    pub real: Vec<PathBuf>,
    /// The same, but read-only: what is too large to copy.
    pub shared: Vec<PathBuf>,
}

impl Paths {
    /// Holds every open view. No view shows it, or a search of the project would run through the
    /// others.
    pub(crate) const VIEWS: &str = ".runs/views";

    pub fn in_place(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            top: root.to_owned(),
            place: Place::Own,
            real: Vec::new(),
            shared: Vec::new(),
        }
    }

    /// The project's root as commands see it.
    pub(crate) fn seen_root(&self) -> &Path {
        if self.place == Place::Elsewhere {
            &self.top
        } else {
            &self.root
        }
    }

    /// The path from the root, if a view covers it.
    pub(crate) fn inside<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let inside = path.strip_prefix(&self.root).ok()?;
        (!self.real.iter().any(|real| path.starts_with(real))).then_some(inside)
    }

    fn under_top(&self, path: &Path) -> Option<PathBuf> {
        Some(self.top.join(path.strip_prefix(&self.root).ok()?))
    }

    pub(crate) fn is_shared(&self, path: &Path) -> bool {
        // Where a link shares it, a command can put a file in its place.
        let still_is = |shared| {
            self.place != Place::Elsewhere
                || self.under_top(shared).is_some_and(|at| at.is_symlink())
        };
        self.shared
            .iter()
            .any(|shared| path.starts_with(shared) && still_is(shared))
    }

    /// `path` must have no link on the way, since one could lead out of a view.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let is_real = self.real.iter().any(|real| path.starts_with(real)) || self.is_shared(path);
        self.under_top(path)
            .filter(|_| !is_real && self.top != self.root)
            .unwrap_or_else(|| path.to_owned())
    }

    /// Follows every link as a command would, also one whose target does not exist yet, which
    /// `canonicalize` cannot.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf> {
        self.follow_all(path, &mut Vec::new())
            .ok_or_else(|| invalid!("{} is a loop of links", path.display()))
    }

    fn follow_all(&self, path: &Path, links: &mut Vec<(PathBuf, PathBuf)>) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        self.follow(&self.root.join(path), &mut real, links)
            .and(Some(real))
    }

    /// The path with no link on the way, unless it is the system's.
    pub fn resolve_call(&self, named: &Named) -> Option<PathBuf> {
        self.resolve_noting(named, &mut Vec::new())
    }

    /// The same, and adds each link that it follows to `links`, with what that says.
    pub(crate) fn resolve_noting(
        &self,
        named: &Named,
        links: &mut Vec<(PathBuf, PathBuf)>,
    ) -> Option<PathBuf> {
        let path = &named.path;
        let climbs = || path.components().any(|part| part == Component::ParentDir);
        if SYSTEM.iter().any(|folder| path.starts_with(folder))
            && !path.starts_with(&self.root)
            && !climbs()
        {
            return None;
        }
        match path
            .parent()
            .zip(path.file_name())
            .filter(|_| !named.follows && *path != self.top)
        {
            Some((folder, name)) => Some(self.follow_all(folder, links)?.join(name)),
            None => self.follow_all(path, links),
        }
    }

    fn follow(
        &self,
        path: &Path,
        real: &mut PathBuf,
        links: &mut Vec<(PathBuf, PathBuf)>,
    ) -> Option<()> {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                part => {
                    real.push(part);
                    if self.place == Place::Elsewhere && *real == self.top {
                        real.clone_from(&self.root);
                    } else if *real != self.root
                        && let Ok(target) = self.locate(real).read_link()
                    {
                        if links.len() == MAX_LINKS {
                            return None;
                        }
                        links.push((real.clone(), target.clone()));
                        real.pop();
                        self.follow(&target, real, links)?;
                    }
                }
            }
        }
        Some(())
    }

    /// Makes an error name a located file as commands know it.
    pub fn reword(&self, error: Error) -> Error {
        match error {
            Error::Io {
                action,
                path,
                cause,
            } => {
                let path = path
                    .strip_prefix(&self.top)
                    .map(|inside| self.root.join(inside))
                    .unwrap_or(path);
                Error::Io {
                    action,
                    path,
                    cause,
                }
            }
            Error::Invalid(words) => Error::Invalid(
                words.replace(&*self.top.to_string_lossy(), &self.root.to_string_lossy()),
            ),
        }
    }
}
