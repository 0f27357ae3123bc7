//! Holding what an attempt read and wrote against the project as it is now.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use task_core::changes::{Change, Changes, FileState, Landing};
use task_core::{Context, Result, files, invalid, os};

use super::layer::Entry;
use super::merge::merge;
use super::view::View;
use super::watch::{Reader, Seen};
use crate::sandbox::{Paths, Place};

#[derive(Default)]
pub(crate) struct Review {
    list: Vec<Change>,
    /// Files that both changed, each with the text that has both edits.
    pub merged: Vec<(PathBuf, Vec<u8>)>,
    /// Files that both changed, and that cannot be merged.
    pub clashes: Vec<PathBuf>,
    /// Files that it only read, and that have changed.
    pub outdated: Vec<(PathBuf, Reader)>,
}

struct Reviewer<'a> {
    view: &'a View,
    root: &'a Path,
    since: Range<i64>,
}

impl Reviewer<'_> {
    /// Whether somebody else has written, made or deleted this. `was_there` is asked only of a path that is absent.
    fn has_changed(&self, path: &Path, now: Option<FileState>, was_there: impl FnOnce() -> bool) -> bool {
        let known = &self.view.tree.folders;
        // A file keeps its times when a folder above it is moved.
        let is_replaced = |folder: &Path| match known.get(folder) {
            Some(inode) => FileState::of(&self.root.join(folder)).is_none_or(|now| now.inode != *inode),
            None => now.is_some() && !folder.iter().any(|part| part == ".git"),
        };
        let mut folders = path.ancestors().skip(1);
        folders.clone().any(is_replaced)
            || match now {
                Some(now) if now.is_folder() => is_replaced(path),
                Some(now) => self.since.contains(&now.changed),
                None => {
                    let folder = folders.find_map(|folder| FileState::of(&self.root.join(folder)));
                    folder.is_some_and(|folder| self.since.contains(&folder.changed)) && was_there()
                }
            }
    }

    fn was_there(&self, path: &Path, seen: &Seen) -> bool {
        let layer = &self.view.layer;
        let began_as_copy = match &layer.stamps {
            Some(stamps) => stamps.contains_key(path),
            None => !seen.has_made(path) && os::is_copied_up(&layer.path.join(path)),
        };
        began_as_copy || seen.read.contains_key(path) || seen.existed.contains(path)
    }
}

impl Review {
    /// `outputs` are never merged, and `tables` are Dawnboard's to rewrite at any time. Both are from the root.
    /// Only under the landing lock does the answer hold.
    pub(crate) fn of(
        view: &View,
        entries: &[Entry],
        seen: &Seen,
        outputs: &[PathBuf],
        tables: &[PathBuf],
    ) -> Result<Self> {
        let (project, root) = (&view.project, view.project.root());
        let reviewer = Reviewer { view, root, since: view.since.until_now(project)? };
        let list = view.layer.changes(root, entries);
        let written: BTreeSet<&Path> = list.iter().map(|change| &*change.path).collect();
        // A path that changes its kind is first removed, and that change speaks for both.
        let removed: BTreeSet<&Path> =
            list.iter().filter(|change| change.new.is_none()).map(|change| &*change.path).collect();
        let is_contested = |change: &&Change| {
            (change.old.is_some() || !path_or_folder_in(&removed, &change.path))
                && reviewer.has_changed(&change.path, change.old, || reviewer.was_there(&change.path, seen))
        };
        let contested: Vec<&Change> = list.iter().filter(is_contested).collect();
        let is_outdated = |(path, _): &(&PathBuf, &Reader)| {
            !written.contains(path.as_path())
                && !tables.contains(path)
                && reviewer.has_changed(path, FileState::within(root, path), || true)
        };
        let outdated: Vec<(&PathBuf, &Reader)> = seen.read.iter().filter(is_outdated).collect();

        let mut review = Self::default();
        if !contested.is_empty() || !outdated.is_empty() {
            let paths = contested.iter().map(|change| &*change.path).chain(outdated.iter().map(|(path, _)| &***path));
            let replaced =
                Landing::replaced_text(project, &paths.collect(), view.since.position, reviewer.since.start)?;
            let base = |path: &Path| seen.bases.get(path).map(|text| &**text).or(replaced.get(path).map(Vec::as_slice));
            for change in contested {
                let is_output = outputs.iter().any(|output| change.path.starts_with(output));
                match settle(view, change, base(&change.path), is_output) {
                    Settled::Stands => {}
                    Settled::Merged(text) => review.merged.push((change.path.clone(), text)),
                    Settled::Clash => review.clashes.push(change.path.clone()),
                }
            }
            for (path, reader) in outdated {
                if base(path).is_none_or(|base| Changes::read_text(&root.join(path)).as_deref() != Some(base)) {
                    review.outdated.push((path.clone(), *reader));
                }
            }
        }
        Ok(Self { list, ..review })
    }

    /// The changes to make, with the merged texts now in the view's layer. It refuses any that could not be made,
    /// since a landing must not stop half way.
    pub(crate) fn into_changes(mut self, view: &View) -> Result<Vec<Change>> {
        let root = view.project.root();
        for (path, text) in &self.merged {
            let own = view.layer.path.join(path);
            files::patiently(|| files::replace(&own, text))?;
            for change in self.list.iter_mut().filter(|change| change.path == *path) {
                change.new = FileState::of(&own);
            }
        }
        view.layer.drop_unchanged(root, &mut self.list);
        if let Some(change) = self.list.iter().find(|change| is_left_behind(&view.paths, &change.path)) {
            return Err(invalid!(
                "it moved or deleted the folder that holds {}, which a private copy only shares, so nothing landed; \
                 give the task `private_view: false`",
                change.path.display()
            ));
        }
        for folder in self.list.iter().filter_map(|change| change.path.parent()).collect::<BTreeSet<_>>() {
            let real = root.join(folder);
            if real.is_dir() {
                access(&real, AccessFlags::W_OK).map_err(Into::into).at("land changes in", &real)?;
            }
        }
        Ok(self.list)
    }
}

/// Whether only a stand-in for this would move with its folder. A link to a large file is made a copy of it.
fn is_left_behind(paths: &Paths, path: &Path) -> bool {
    (paths.place != Place::Elsewhere || path.ends_with(".git"))
        && paths.shared.iter().any(|shared| shared.strip_prefix(&paths.root) == Ok(path))
}

fn path_or_folder_in(paths: &BTreeSet<&Path>, path: &Path) -> bool {
    path.ancestors().any(|path| paths.contains(path))
}

enum Settled {
    /// The other change was none that matters.
    Stands,
    Merged(Vec<u8>),
    Clash,
}

fn settle(view: &View, change: &Change, base: Option<&[u8]>, is_output: bool) -> Settled {
    let Some(old) = change.old.filter(FileState::is_file) else { return Settled::Clash };
    let other = Changes::read_text(&view.project.path(&change.path));
    let Some(new) = change.new else {
        return if base.is_some() && base == other.as_deref() { Settled::Stands } else { Settled::Clash };
    };
    let own = Changes::read_text(&view.layer.path.join(&change.path));
    match (base, own, other) {
        _ if old.mode != new.mode => Settled::Clash,
        (None, ..) if old.bytes == 0 && new.bytes == 0 => Settled::Stands,
        (Some(base), _, Some(other)) if base == other => Settled::Stands,
        (Some(base), Some(own), Some(other)) if !is_output => {
            merge(base, &own, &other).map_or(Settled::Clash, Settled::Merged)
        }
        _ => Settled::Clash,
    }
}
