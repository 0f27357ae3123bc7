//! Opening a view, starting commands in it, and taking its changes out.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use task_core::changes::{Change, Changes, FileState, Finished, Landing};
use task_core::os::{self, Mount, Namespace};
use task_core::{Context, Project, Result, fault, files, invalid};

use super::copy;
use super::copy::{LARGE_BYTES, Wants};
use super::folder::ViewFolder;
use super::layer::{Entry, Layer};
use super::moment::Moment;
use super::tree::Tree;
use super::watch::{Reader, Seen, Watch};
use crate::sandbox::{Backend, Found, Layout, Paths, Place};

/// Dropping it throws away whatever has not been landed or set aside.
pub(crate) struct View {
    pub(super) project: Project,
    pub paths: Arc<Paths>,
    pub since: Moment,
    pub(super) tree: Tree,
    pub(super) layer: Layer,
    watch: Watch,
    mounted: Option<Arc<Namespace>>,
    /// What puts an unconfined command in a copy that is not mounted.
    wrapper: Option<Backend>,
    /// Last, so that it is removed after the mounts are gone.
    _folder: ViewFolder,
}

fn mount(paths: &Paths, layer: &Path, work: Option<&Path>) -> io::Result<Arc<Namespace>> {
    let real = paths.real.iter().map(|path| (Mount::Writable, path.clone()));
    let shared = paths.shared.iter().map(|path| (Mount::ReadOnly, path.clone()));
    let mounts: Vec<_> = real.chain(shared).chain([(Mount::Empty, paths.root.join(Paths::VIEWS))]).collect();
    Namespace::with_view(&paths.root, layer, work, &mounts).map(Arc::new)
}

/// The error says why there can be none.
fn overlay(folder: &Path, paths: &Paths, tree: &Tree, wants: &Wants) -> Result<(PathBuf, Arc<Namespace>), String> {
    if wants.is_copy {
        return Err("`copy` is set".to_owned());
    }
    if let Some(foreign) = &tree.foreign {
        return Err(format!("the folder {} belongs to another user or group", foreign.display()));
    }
    let [layer, work] = ["layer", "work"].map(|name| folder.join(name));
    let make = || {
        if fault::is_on("no-namespaces") {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        fs::create_dir(&layer).and_then(|()| fs::create_dir(&work))?;
        fs::set_permissions(&layer, paths.root.metadata()?.permissions())?;
        mount(paths, &layer, Some(&work))
    };
    let mounted = make().map_err(|error| format!("an overlay does not work here ({error})"))?;
    Ok((layer, mounted))
}

/// How commands get into a copy, and what must stand before an unconfined one.
fn place_of_copy() -> (Place, Option<Backend>) {
    match Found::here().backend {
        Some(Backend::Namespaces) => (Place::Own, None),
        Some(Backend::Bubblewrap) => (Place::Bound, Some(Backend::Bubblewrap)),
        weakest => (Place::Elsewhere, weakest),
    }
}

impl View {
    pub(crate) async fn open(project: &Project, wants: &Wants, since: Moment) -> Result<Self> {
        let (folder, tree) = (ViewFolder::make(project)?, Tree::of(project)?);
        let mut paths = Paths { real: tree.real.clone(), ..Paths::in_place(project.root()) };
        let mut wrapper = None;
        let (layer, mounted) = if let Ok((layer, mounted)) = overlay(folder.path(), &paths, &tree, wants) {
            paths.top = mounted.top();
            (Layer { path: layer, stamps: None }, Some(mounted))
        } else {
            (paths.place, wrapper) = place_of_copy();
            paths.top = folder.path().join("copy").join(project.root().file_name().unwrap_or("root".as_ref()));
            let (wants, may_share) = (wants.clone(), Found::here().backend.is_some());
            let copied = tokio::task::spawn_blocking(move || (copy::make(&mut paths, &wants, may_share), paths)).await;
            let stamps;
            (stamps, paths) = copied.map_err(|error| invalid!("the private copy was not made: {error}"))?;
            let layer = Layer { path: paths.top.clone(), stamps: Some(stamps?) };
            let mounted = (paths.place == Place::Own).then(|| mount(&paths, &paths.top, None)).transpose();
            (layer, mounted.at("mount a private copy on", project.root())?)
        };
        let watch = Watch::start(project.root(), &paths.top, tree.folders.keys().map(AsRef::as_ref), since.earliest());
        if paths.shared.iter().any(|path| !path.ends_with(".git")) {
            let gap = format!("a private copy does not see reads of files above {} MB", LARGE_BYTES >> 20);
            watch.carry_over(Seen::earlier(Default::default(), Some(gap)));
        }
        Ok(Self {
            project: project.clone(),
            paths: paths.into(),
            since,
            tree,
            layer,
            watch,
            mounted,
            wrapper,
            _folder: folder,
        })
    }

    /// What kind of view an attempt gets here, and then each way in which that falls short. No copy is made.
    pub(crate) fn describe(project: &Project, wants: &Wants) -> Result<(String, Vec<String>)> {
        let (folder, tree) = (ViewFolder::make(project)?, Tree::of(project)?);
        let paths = Paths { real: tree.real.clone(), ..Paths::in_place(project.root()) };
        let disks =
            tree.real.iter().filter(|path| !Project::PROTECTED_FOLDERS.iter().any(|own| **path == project.path(own)));
        let mut limits: Vec<String> = disks
            .map(|disk| format!("{} is another disk, so it is written in place", project.relative(disk)))
            .collect();
        let watch = Watch::start(project.root(), project.root(), tree.folders.keys().map(AsRef::as_ref), i64::MIN);
        limits.extend(watch.seen().gap.map(|why| format!("reads cannot be learned, so declare `inputs`: {why}")));
        let Err(why) = overlay(folder.path(), &paths, &tree, wants) else {
            return Ok(("an overlay".to_owned(), limits));
        };
        if let (Place::Elsewhere, wrapper) = place_of_copy() {
            let write = if wrapper.is_some() { "cannot write" } else { "writes" };
            limits.push(format!(
                "the copy is at another path, so by the project's absolute path a command reads, and {write}, the real \
                 files; use relative paths, or give such a task `private_view: false`"
            ));
        }
        let mut kind = format!("a private copy, since {why}");
        if Found::here().backend.is_some() {
            kind += &format!(
                ". A file above {} MB is read-only unless it is among a task's `outputs`, and reads of it are not learned",
                LARGE_BYTES >> 20
            );
        }
        Ok((kind, limits))
    }

    /// Whether commands cannot reach the project's real files to write them.
    pub(crate) fn is_tight(&self) -> bool {
        self.mounted.is_some() || self.wrapper.is_some()
    }

    /// The words to put before a command that no sandbox brings in here. `folder` is where it starts.
    pub(crate) fn words(&self, folder: &Path) -> Result<Vec<OsString>> {
        let Some(backend) = self.wrapper else { return Ok(Vec::new()) };
        let program = os::own_executable().at("start", folder)?;
        Ok(Layout::around_copy(backend, &self.paths, folder).words(&program, &[]))
    }

    /// Makes any command, a sandbox too, start in here.
    pub(crate) fn enter(&self, command: &mut Command, folder: &Path) {
        if let Some(mounted) = &self.mounted {
            mounted.enter(command, folder);
        } else if self.paths.place == Place::Elsewhere {
            command.current_dir(self.paths.locate(folder));
        }
    }

    pub(crate) fn seen(&self) -> Seen {
        self.watch.seen()
    }

    pub(crate) fn set_reader(&self, reader: Reader) {
        self.watch.set_reader(reader);
    }

    /// Whether a path with no link on the way is in the view, and nothing at or under it has been written there.
    pub(crate) fn is_untouched(&self, path: &Path) -> bool {
        let is_covered = !self.paths.real.iter().any(|real| path.starts_with(real));
        is_covered && path.strip_prefix(&self.paths.root).is_ok_and(|inside| !self.layer.has_written(inside))
    }

    pub(crate) fn entries(&self) -> Result<Vec<Entry>> {
        self.layer.entries(&self.paths, &self.tree)
    }

    /// Whether a commit was made here, or a branch changed, which does not land.
    pub(crate) fn has_commits(&self) -> bool {
        let has_written = |name: &str| self.layer.has_written(name.as_ref());
        self.project.path(".git").is_dir()
            && !self.paths.is_shared(&self.project.path(".git"))
            && has_written(".git/refs/heads")
    }

    /// What these entries would change in the project now.
    pub(crate) fn changes(&self, entries: &[Entry]) -> Vec<Change> {
        let mut list = self.layer.changes(self.project.root(), entries);
        self.layer.drop_unchanged(self.project.root(), &mut list);
        list
    }

    pub(crate) fn sync(&self, entries: &[Entry]) -> Result<()> {
        self.layer.sync(entries)
    }

    /// Keeps the changes in the attempt's folder, to be looked at.
    pub(crate) fn set_aside(&self, attempt: &Path) -> Result<()> {
        let list = self.changes(&self.entries()?);
        if list.is_empty() {
            return Ok(());
        }
        Changes::new(&self.project, attempt, &self.layer.path, list)?.set_aside(&self.layer.path)
    }

    pub(crate) fn land(
        &self,
        landing: &Landing,
        attempt: &Path,
        list: Vec<Change>,
        commit: Option<String>,
        finished: Finished,
    ) -> Result<Finished> {
        if list.is_empty() {
            return Ok(finished);
        }
        for change in list.iter().filter(|change| change.new.is_some_and(|new| new.is_file())) {
            os::forget_overlay(&self.layer.path.join(&change.path));
        }
        let mut changes = Changes::new(&self.project, attempt, &self.layer.path, list)?;
        changes.commit = commit;
        landing.land(changes, &self.layer.path, finished)
    }

    /// Where the new version of each changed file is, under its own name.
    pub(crate) fn files(&self) -> &Path {
        &self.layer.path
    }

    /// Goes on from an earlier view of the same attempt, whose new files are in `files`.
    pub(crate) fn carry_over(&self, list: &[Change], files: &Path, mut seen: Seen) -> Result<()> {
        for change in list {
            self.make(change, &files.join(&change.path)).at("take over", &change.path)?;
            seen.existed.extend(change.old.map(|_| change.path.clone()));
        }
        self.watch.carry_over(seen);
        Ok(())
    }

    fn make(&self, change: &Change, from: &Path) -> io::Result<()> {
        let (top, to) = (&self.paths.top, self.paths.top.join(&change.path));
        if change.path.ancestors().skip(1).any(|folder| !folder.as_os_str().is_empty() && top.join(folder).is_symlink())
        {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        match (FileState::of(&to), change.new) {
            // One that has gained a file stays.
            (Some(now), None) if now.is_folder() => drop(fs::remove_dir(&to)),
            (Some(now), _) if !now.is_folder() => fs::remove_file(&to)?,
            _ => {}
        }
        let Some(new) = change.new else { return Ok(()) };
        fs::create_dir_all(if new.is_folder() { &to } else { to.parent().unwrap_or(top) })?;
        if new.is_link() {
            symlink(from.read_link()?, &to)?;
        } else if new.is_file() {
            copy::copy_file(from, &to, &from.metadata()?)?;
        }
        Ok(())
    }

    /// Gives a file these bytes, or takes a path away, in the view alone. It has no link on the way.
    pub(crate) fn put(&self, path: &Path, bytes: Option<&[u8]>) -> Result<()> {
        let located = self.paths.locate(path);
        if located == path {
            return Ok(());
        }
        let done = match bytes {
            Some(bytes) => files::replace(&located, bytes),
            None if FileState::of(&located).is_some_and(|now| now.is_folder()) => files::remove_tree(&located),
            None => files::optional(fs::remove_file(&located).at("remove", path)).map(drop),
        };
        done.map_err(|error| self.paths.reword(error))
    }
}
