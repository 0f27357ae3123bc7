//! A private copy of the project, for where there can be no overlay. Large files are cloned, or
//! else shared read-only.

use std::collections::{HashMap, HashSet};
use std::fs::{File, Metadata};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use landing::FileState;
use system::path::covers;
use system::{Context, Result, files, os};
use walkdir::WalkDir;

use crate::confine::{Paths, Place};

pub(super) const LARGE_BYTES: u64 = 16 << 20;
/// Each is a mount, or a link.
const MOST_SHARED: usize = 500;

/// A path of the copy as it was made, and the project's file that it was made from.
pub(super) struct Stamp {
    pub own: FileState,
    pub real: FileState,
}

pub(super) type Stamps = HashMap<PathBuf, Stamp>;

fn stamp(stamps: &mut Stamps, top: &Path, inside: &Path, real: &Metadata) {
    let made = FileState::of(&top.join(inside)).map(|own| Stamp {
        own,
        real: real.into(),
    });
    stamps.extend(made.map(|stamp| (inside.to_owned(), stamp)));
}

/// What the work is known to need of a view. Paths are from the project's root.
#[derive(Clone, Default)]
pub struct Wants {
    /// A copy, even where there could be an overlay.
    pub is_copy: bool,
    /// Paths and globs that are copied however large.
    pub written: Vec<PathBuf>,
    /// Files whose content is about to be thrown away.
    pub emptied: HashSet<PathBuf>,
}

/// Where a link that shares a file leads. The dot tells it from any link of the user's, wherever it
/// is moved to.
fn shared_target(root: &Path, inside: &Path) -> PathBuf {
    root.join(".").join(inside)
}

/// The file that a link shares, if it is such a link.
pub(super) fn shared_by(paths: &Paths, link: &Path) -> Option<PathBuf> {
    let target = link.read_link().ok()?;
    let inside = target.strip_prefix(&paths.root).ok()?;
    (target.as_os_str() == shared_target(&paths.root, inside).as_os_str()
        && paths.shared.contains(&target))
    .then_some(target)
}

/// Keeps its mode, its owner where that is allowed, and its time, on which tools such as `make`
/// rely.
pub(super) fn copy_file(from: &Path, to: &Path, about: &Metadata) -> io::Result<()> {
    fs::copy(from, to)?;
    finish(&File::open(to)?, to, about)
}

fn finish(file: &File, path: &Path, about: &Metadata) -> io::Result<()> {
    let made = file.metadata()?;
    if (made.uid(), made.gid()) != (about.uid(), about.gid()) {
        let _ = lchown(path, Some(about.uid()), Some(about.gid()))
            .or_else(|_| lchown(path, None, Some(about.gid())));
    }
    let mode = if about.is_dir() {
        about.mode() | 0o700
    } else {
        about.mode()
    };
    if made.mode() != mode {
        file.set_permissions(fs::Permissions::from_mode(mode))?;
    }
    file.set_modified(about.modified()?)
}

struct Copier<'a> {
    paths: &'a mut Paths,
    wants: &'a Wants,
    /// Whether anything keeps commands from writing the real files.
    may_share: bool,
}

/// Fills `paths.top`, and notes in `paths` what is shared.
pub(super) fn make(paths: &mut Paths, wants: &Wants, may_share: bool) -> Result<Stamps> {
    let root = paths.root.clone();
    let top = paths.top.clone();
    let mut copier = Copier {
        paths,
        wants,
        may_share,
    };
    let mut stamps = Stamps::new();
    let mut entries = WalkDir::new(&root).into_iter();
    while let Some(entry) = entries.next() {
        // What is gone by now, or may not be read, commands could not have read either.
        let Some((about, entry)) = entry
            .ok()
            .and_then(|entry| Some((entry.metadata().ok()?, entry)))
        else {
            continue;
        };
        let inside = entry.path().strip_prefix(&root).unwrap_or(entry.path());
        let is_copied = files::retry_if_disk_full(|| match copier.add(inside, &about) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied
                ) =>
            {
                Ok(false)
            }
            added => added.at("make a private copy of", entry.path()),
        })?;
        if about.is_dir() && !is_copied {
            entries.skip_current_dir();
        }
        stamp(&mut stamps, &top, inside, &about);
    }
    // Only now that they are filled can folders be closed as the real ones are.
    for (inside, Stamp { own, real }) in &mut stamps {
        if own.is_folder()
            && own.mode != real.mode
            && real.mode & 0o500 == 0o500
            && real.impose(&top.join(inside)).is_ok()
        {
            own.mode = real.mode;
        }
    }
    if copier.paths.place == Place::Elsewhere {
        link_neighbours(&root, &top);
    }
    Ok(stamps)
}

/// Makes one untouched path of the copy as the project has it now. A folder is only made, and not
/// filled.
pub(super) fn renew(paths: &Paths, inside: &Path, stamps: &mut Stamps) -> io::Result<()> {
    let from = paths.root.join(inside);
    let to = paths.top.join(inside);
    let about = FileState::within(&paths.root, inside).and_then(|_| from.symlink_metadata().ok());
    let is_same_file = |stamp: &Stamp| {
        about
            .as_ref()
            .is_some_and(|it| it.is_file() && it.ino() == stamp.real.inode)
    };
    match stamps.get(inside) {
        Some(stamp) if stamp.own.is_folder() => return Ok(()),
        // A command that has it open then sees the change, as it would in the project.
        Some(stamp) if is_same_file(stamp) && stamp.own.mode & 0o200 != 0 => {}
        Some(_) => fs::remove_file(&to).map(|()| _ = stamps.remove(inside))?,
        None => {}
    }
    let Some(about) = about else { return Ok(()) };
    if let Some(folder) = inside
        .parent()
        .filter(|folder| FileState::of(&paths.top.join(folder)).is_none())
    {
        renew(paths, folder, stamps)?;
    }
    let wants = Wants::default();
    let copied = Copier {
        paths: &mut paths.clone(),
        wants: &wants,
        may_share: false,
    }
    .add(inside, &about);
    // Half a file must pass neither for the project's nor for the attempt's.
    if copied.is_err() && fs::remove_file(&to).is_ok() {
        stamps.remove(inside);
    }
    stamp(stamps, &paths.top, inside, &about);
    copied.map(drop)
}

impl Copier<'_> {
    /// False if something else stands for it, or nothing does.
    fn add(&mut self, inside: &Path, about: &Metadata) -> io::Result<bool> {
        let from = self.paths.root.join(inside);
        let to = self.paths.top.join(inside);
        let may_share = self.may_share && self.paths.shared.len() < MOST_SHARED;
        let is_written = || self.wants.written.iter().any(|name| covers(name, inside));
        if self.paths.real.contains(&from) {
            return self.stand_in(inside).and(Ok(false));
        } else if about.is_dir() {
            fs::create_dir_all(&to)?;
            finish(&File::open(&to)?, &to, about)?;
        } else if about.is_symlink() {
            symlink(self.retarget(inside, from.read_link()?), &to)?;
        } else if !about.is_file() {
            // A pipe stands for a socket too. Nothing is behind it, but commands can see, move and
            // remove it.
            nix::unistd::mkfifo(
                &to,
                nix::sys::stat::Mode::from_bits_truncate(about.mode() as _),
            )?;
        } else if self.wants.emptied.contains(inside) {
            File::create(&to)?;
        } else if about.len() <= LARGE_BYTES || !may_share || is_written() {
            copy_file(&from, &to, about)?;
        } else if let file = File::create(&to)?
            && os::clone_file(&File::open(&from)?, &file)
        {
            finish(&file, &to, about)?;
        } else {
            fs::remove_file(&to)?;
            self.paths.shared.push(from);
            self.stand_in(inside)?;
        }
        Ok(true)
    }

    /// A link to the real thing, or a place to mount it on.
    fn stand_in(&self, inside: &Path) -> io::Result<()> {
        let to = self.paths.top.join(inside);
        match self.paths.place {
            Place::Elsewhere => symlink(shared_target(&self.paths.root, inside), to),
            _ if self.paths.root.join(inside).is_dir() => fs::create_dir(to),
            _ => File::create(to).map(drop),
        }
    }

    /// In a copy at another path, a link must still lead to the same file of the project, or to the
    /// same place outside.
    fn retarget(&self, link: &Path, target: PathBuf) -> PathBuf {
        let Paths {
            root, top, place, ..
        } = &*self.paths;
        let folder = link.parent().unwrap_or(link);
        let climbs = target
            .components()
            .filter(|part| *part == Component::ParentDir)
            .count();
        match target.strip_prefix(root) {
            _ if *place != Place::Elsewhere => target,
            Ok(inside) => top.join(inside),
            Err(_) if climbs > folder.iter().count() => root.join(folder).join(target),
            Err(_) => target,
        }
    }
}

/// Lets `../data` be read from a copy at another path. Nothing can be made beside the copy, where
/// it would be lost.
fn link_neighbours(root: &Path, top: &Path) {
    let Some((real, own)) = root.parent().zip(top.parent()) else {
        return;
    };
    for entry in fs::read_dir(real)
        .into_iter()
        .flatten()
        .flatten()
        .take(MOST_SHARED)
    {
        let _ = symlink(entry.path(), own.join(entry.file_name()));
    }
    let _ = fs::set_permissions(own, fs::Permissions::from_mode(0o555));
}
