//! Opening a view, starting commands in it, and taking its changes out.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use landing::{Change, Changes, FileState, Way, git};
use system::os::{Call, Mount, Namespace};
use system::{Context, Project, Result, fault, files, invalid, locked, os};

use super::copy;
use super::copy::{LARGE_BYTES, Wants};
use super::draft::{Draft, keep_end};
use super::folder::ViewFolder;
use super::layer::{Entry, Kind, Layer};
use super::locks::Locks;
use super::moment::{Moment, lock_landing};
use super::notes::Notes;
use super::seen::Seen;
use super::spare::Overlay;
use super::tree::Tree;
use super::watch::{Listener, Watch};
use crate::confine::{Backend, Found, Layout, Paths, Place};
use crate::process::tracing_obstacle;
use crate::trace::Reader;

/// Of a larger file that a failed attempt appended to, only the new bytes are kept.
const MOST_KEPT_BYTES: u64 = 64 << 10;

/// Dropping it throws away whatever has not been landed or set aside.
pub struct View {
    pub(super) project: Project,
    pub paths: Arc<Paths>,
    pub since: Moment,
    pub(super) watch: Arc<Watch>,
    wants: Wants,
    mounted: Option<Arc<Namespace>>,
    /// What puts an unconfined command in a copy that is not mounted.
    wrapper: Option<Backend>,
    /// These come last, so that their folders are removed after the mounts are gone.
    overlay: Option<Arc<Overlay>>,
    _copy_folder: Option<ViewFolder>,
}

/// Makes the folder for views, and finds what none can cover.
fn prepare(project: &Project) -> Result<(Tree, Paths)> {
    files::retry_if_disk_full(|| files::make_folder(&project.path(Paths::VIEWS)))?;
    let tree = Tree::of(project)?;
    let paths = Paths {
        real: tree.real.clone(),
        ..Paths::in_place(project.root())
    };
    Ok((tree, paths))
}

fn mount(paths: &Paths, layer: &Path, work: Option<&Path>) -> io::Result<Arc<Namespace>> {
    let real = paths
        .real
        .iter()
        .map(|path| (Mount::Writable, path.clone()));
    let shared = paths
        .shared
        .iter()
        .map(|path| (Mount::ReadOnly, path.clone()));
    let mounts: Vec<_> = real
        .chain(shared)
        .chain([(Mount::Empty, paths.root.join(Paths::VIEWS))])
        .collect();
    Namespace::with_view(&paths.root, layer, work, &mounts).map(Arc::new)
}

/// The error says why there can be none.
fn overlay(
    project: &Project,
    paths: &Paths,
    tree: &Tree,
    wants: &Wants,
) -> Result<Arc<Overlay>, String> {
    if wants.is_copy {
        return Err("`copy` is set".to_owned());
    }
    // Only its calls tell which version of a file a command saw in an overlay.
    if let Some(why) = tracing_obstacle() {
        return Err(why.to_owned());
    }
    if let Some(foreign) = &tree.foreign {
        return Err(format!(
            "the folder {} belongs to another user or group",
            foreign.display()
        ));
    }
    if let Some(spare) = Overlay::spare(paths) {
        return Ok(spare);
    }
    let folder = ViewFolder::make(project).map_err(|error| error.to_string())?;
    let [layer, work] = ["layer", "work"].map(|name| folder.path().join(name));
    let make = || {
        if fault::is_on("no-namespaces") {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        fs::create_dir(&layer).and_then(|()| fs::create_dir(&work))?;
        fs::set_permissions(&layer, paths.root.metadata()?.permissions())?;
        mount(paths, &layer, Some(&work))
    };
    let mounted = make().map_err(|error| format!("an overlay does not work here ({error})"))?;
    Ok(Overlay::new(folder, layer, mounted, paths))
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
    pub async fn open(project: &Project, wants: &Wants, since: Moment) -> Result<Self> {
        let (tree, mut paths) = prepare(project)?;
        let mut wrapper = None;
        let mut copy_folder = None;
        let overlay = overlay(project, &paths, &tree, wants).ok();
        let (layer, kind, mounted) =
            if let Some(Overlay { layer, mounted, .. }) = overlay.as_deref() {
                paths.top = mounted.top();
                (
                    layer.clone(),
                    Kind::Overlay(mounted.clone()),
                    Some(mounted.clone()),
                )
            } else {
                let folder = copy_folder.insert(ViewFolder::make(project)?);
                (paths.place, wrapper) = place_of_copy();
                paths.top = folder
                    .path()
                    .join("copy")
                    .join(project.root().file_name().unwrap_or("root".as_ref()));
                let wants = wants.clone();
                let may_share = Found::here().backend.is_some();
                let copied = tokio::task::spawn_blocking(move || {
                    (copy::make(&mut paths, &wants, may_share), paths)
                })
                .await;
                let stamps;
                (stamps, paths) =
                    copied.map_err(|error| invalid!("the private copy was not made: {error}"))?;
                let kind = Kind::Copy(stamps?.into());
                let mounted = (paths.place == Place::Own)
                    .then(|| mount(&paths, &paths.top, None))
                    .transpose();
                (
                    paths.top.clone(),
                    kind,
                    mounted.at("mount a private copy on", project.root())?,
                )
            };
        let paths = Arc::new(paths);
        let is_guarded = wrapper == Some(Backend::Landlock);
        let watch = Watch::new(project, Layer::new(layer, paths.clone(), kind), is_guarded);
        locked(&watch.seen).gap = tracing_obstacle().map(str::to_owned);
        Ok(Self {
            project: project.clone(),
            paths,
            since,
            watch,
            wants: wants.clone(),
            mounted,
            wrapper,
            overlay,
            _copy_folder: copy_folder,
        })
    }

    /// Lets the next view have its overlay. It must have no changes, and no process left in it.
    pub fn pass_on(&self) {
        self.overlay.iter().for_each(Overlay::pass_on);
    }

    /// Another like it, with none of its changes.
    pub async fn afresh(&self) -> Result<Self> {
        let since = Moment::now(&self.project, &lock_landing(&self.project).await?)?;
        Self::open(&self.project, &self.wants, since).await
    }

    /// What a tracer must pass its calls on to.
    pub fn listener(&self) -> Listener {
        Listener {
            watch: Arc::downgrade(&self.watch),
            locks: Locks::new(&self.project),
        }
    }

    /// What kind of view an attempt gets here, and then each way in which that falls short. No copy
    /// is made.
    pub fn describe(project: &Project, wants: &Wants) -> Result<(String, Vec<String>)> {
        let (tree, paths) = prepare(project)?;
        let disks = tree.real.iter().filter(|path| {
            !Project::PROTECTED_FOLDERS
                .iter()
                .any(|own| **path == project.path(own))
        });
        let mut limits: Vec<String> = disks
            .map(|disk| {
                format!(
                    "{} is another disk, so it is written in place",
                    project.relative(disk)
                )
            })
            .collect();
        let untraced = |why| {
            format!(
                "reads cannot be learned, so declare `inputs`, and tasks that write one file take \
                 turns: {why}"
            )
        };
        limits.extend(tracing_obstacle().map(untraced));
        let Err(why) = overlay(project, &paths, &tree, wants) else {
            return Ok(("an overlay".to_owned(), limits));
        };
        if let (Place::Elsewhere, wrapper) = place_of_copy() {
            let write = if wrapper.is_some() {
                "cannot write"
            } else {
                "writes"
            };
            limits.push(format!(
                "the copy is at another path, so by the project's absolute path a command reads, \
                 and {write}, the real files; use relative paths, or give such a task \
                 `private_view: false`"
            ));
        }
        let mut kind = format!("a private copy, since {why}");
        if Found::here().backend.is_some() {
            kind += &format!(
                ". A file above {} MB is read-only unless it is among a task's `outputs`",
                LARGE_BYTES >> 20
            );
        }
        Ok((kind, limits))
    }

    /// Whether commands cannot reach the project's real files to write them.
    pub fn is_tight(&self) -> bool {
        self.mounted.is_some() || self.wrapper.is_some()
    }

    /// The words to put before a command that no sandbox brings in here. `folder` is where it
    /// starts.
    pub fn words(&self, folder: &Path) -> Result<Vec<OsString>> {
        let Some(backend) = self.wrapper else {
            return Ok(Vec::new());
        };
        let program = os::own_executable().at("start", folder)?;
        Ok(Layout::around_copy(backend, &self.paths, folder).words(&program, &[]))
    }

    /// Makes any command, a sandbox too, start in here. It must then be traced, where that can be
    /// done.
    pub fn enter(&self, command: &mut Command, folder: &Path) {
        if let Some(mounted) = &self.mounted {
            mounted.enter(command, folder);
        } else if self.paths.place == Place::Elsewhere {
            command.current_dir(self.paths.locate(folder));
        }
        command.env(Project::VIEW_VARIABLE, self.paths.seen_root());
        if self.watch.has_outside_git() {
            // To git a view is another disk, at whose edge it would stop looking for the
            // repository.
            command.env("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
        }
        // Git's upkeep goes on in the background, where the attempt's end would cut it short.
        command.envs(git::settings(&[
            ("maintenance.auto", "false".as_ref()),
            ("gc.auto", "0".as_ref()),
        ]));
    }

    pub(super) fn layer(&self) -> &Layer {
        &self.watch.layer
    }

    pub(super) fn draft<'a>(&'a self, seen: &'a Seen) -> Result<Draft<'a>> {
        Ok(Draft {
            layer: self.layer(),
            seen,
            since: self.since.until_now(&self.project)?,
        })
    }

    pub fn seen(&self) -> Seen {
        locked(&self.watch.seen).clone()
    }

    /// Says whose the reads are from now on.
    pub fn set_reader(&self, reader: Reader) {
        locked(&self.watch.seen).reader = reader;
    }

    /// For a file tool, which makes no call that is traced.
    pub fn hear(&self, call: &Call) {
        self.watch.hear(call, None);
    }

    /// Takes a file, a link or an empty folder out of sight. That lands as its deletion, unless it
    /// is written again or `is_spared`. The path is from the root.
    pub fn hide(&self, path: &Path, is_spared: bool) -> Result<()> {
        let real = self.project.path(path);
        let folder = real.parent().unwrap_or(&real);
        let is_covered = self.paths.locate(&real) != real && self.paths.resolve(folder)? == folder;
        let shown = self.layer().shown(path);
        let is_full = !shown.is_symlink()
            && shown
                .read_dir()
                .is_ok_and(|mut names| names.next().is_some());
        let Some(state) = FileState::of(&shown).filter(|_| is_covered && !is_full) else {
            return Ok(());
        };
        let mut seen = locked(&self.watch.seen);
        Notes {
            layer: self.layer(),
            seen: &mut seen,
            caller: None,
        }
        .remove(path);
        let removed = if state.is_folder() {
            fs::remove_dir(&shown)
        } else {
            fs::remove_file(&shown)
        };
        if removed.is_ok() {
            // What is written there later reaches the old file's other names, as it would in a shell.
            seen.uses
                .entry(path.to_owned())
                .and_modify(|used| used.is_replaced = state.is_folder());
            seen.hidden.insert(path.to_owned(), is_spared);
        } else {
            seen.uses.remove(path);
        }
        Ok(())
    }

    /// A file that the project has gained or had changed since the view began, where commands
    /// looked in vain.
    pub fn unseen_file(&self, outputs: &[PathBuf]) -> Option<PathBuf> {
        let seen = self.seen();
        let since = self.since.until_now(&self.project).ok()?;
        let is_new = |path: &&PathBuf| {
            FileState::of(&self.layer().real(path)).is_some_and(|now| since.contains(&now.changed))
        };
        let is_hidden = |path: &&PathBuf| {
            FileState::of(&self.layer().shown(path)).is_none() && !seen.uses.contains_key(*path)
        };
        outputs
            .iter()
            .filter(|output| !self.layer().has_written(output))
            .chain(
                seen.missed
                    .keys()
                    .filter(is_hidden)
                    .filter(|path| self.layer().is_own(path)),
            )
            .find(is_new)
            .cloned()
    }

    /// Whether a path with no link on the way is in the view, and nothing at or under it has been
    /// written there.
    pub fn is_untouched(&self, path: &Path) -> bool {
        self.paths
            .inside(path)
            .is_some_and(|inside| !self.layer().has_written(inside))
    }

    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut entries = self.layer().entries()?;
        let seen = locked(&self.watch.seen);
        entries.retain(|entry| entry.new.is_some() || seen.hidden.get(&entry.path) != Some(&true));
        Ok(entries)
    }

    /// What these entries would change in the project now, if nobody else had a say.
    pub fn changes(&self, entries: &[Entry]) -> Result<Vec<Change>> {
        let seen = self.seen();
        let draft = self.draft(&seen)?;
        let mut list = draft.changes(entries);
        list.retain_mut(|change| draft.choose_way(change));
        Ok(list)
    }

    pub fn sync(&self, entries: &[Entry]) -> Result<()> {
        self.layer().sync(entries)
    }

    /// Keeps the changes in the attempt's folder, to be looked at or, after a pause, gone on with.
    /// Returns what a view that goes on must know.
    pub fn set_aside(&self, attempt: &Path, is_paused: bool) -> Result<Seen> {
        let mut list = self.changes(&self.entries()?)?;
        let seen = self.seen();
        list.retain(|change| {
            is_paused || change.new.is_some() || !seen.hidden.contains_key(&change.path)
        });
        let draft = self.draft(&seen)?;
        let mut known = seen.clone();
        for change in &mut list {
            let used = draft.used(&change.path);
            let start = draft
                .appended_from(change, &used)
                .filter(|start| *start > MOST_KEPT_BYTES && !is_paused);
            if start.is_some_and(|start| {
                change.has_content() && keep_end(&self.files().join(&change.path), start).is_ok()
            }) {
                change.way = Way::Append;
            }
            known.uses.insert(change.path.clone(), used);
        }
        if !list.is_empty() {
            Changes::new(attempt, list).set_aside(&self.project, self.files(), is_paused)?;
        }
        Ok(known)
    }

    /// The record of changes that are about to land from here.
    pub fn record(&self, attempt: &Path, list: Vec<Change>) -> Changes {
        for change in list.iter().filter(|change| change.has_content()) {
            os::forget_overlay(&self.files().join(&change.path));
        }
        Changes::new(attempt, list)
    }

    /// Where the new version of each changed file is, under its own name.
    pub fn files(&self) -> &Path {
        &self.layer().path
    }

    /// Gives a file these bytes, or takes a path away, in the view alone. It has no link on the
    /// way.
    pub fn put(&self, path: &Path, bytes: Option<&[u8]>) -> Result<()> {
        let located = self.paths.locate(path);
        if located == path {
            return Ok(());
        }
        let done = match bytes {
            Some(bytes) => files::replace(&located, bytes),
            None if FileState::of(&located).is_some_and(|now| now.is_folder()) => {
                files::remove_tree(&located)
            }
            None => files::optional(fs::remove_file(&located).at("remove", path)).map(drop),
        };
        done.map_err(|error| self.paths.reword(error))
    }
}
