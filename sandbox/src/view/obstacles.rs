//! What keeps a view's changes from landing as they would have been made in the project itself.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use landing::{Change, Way, git};
use nix::unistd::{AccessFlags, access};
use system::os::Openers;
use system::{Context, Result};

use super::database;
use super::draft::Draft;
use super::layer::Layer;
use super::seen::Use;
use crate::confine::Place;

/// The files that another program must let go of before these changes are made.
pub(super) fn in_use(layer: &Layer, list: &[&Change]) -> Vec<PathBuf> {
    let in_use = |change: &&Change| {
        let real = layer.real(&change.path);
        if git::folder_of(&change.path).is_some() {
            return Some(real.with_added_extension("lock")).filter(|lock| lock.exists());
        }
        database::in_use(&real).map(Path::to_owned)
    };
    let found: BTreeSet<PathBuf> = list
        .iter()
        .filter(|change| !matches!(change.way, Way::Append | Way::Attributes))
        .filter_map(in_use)
        .collect();
    found
        .iter()
        .filter_map(|real| Some(real.strip_prefix(&layer.paths.root).ok()?.to_owned()))
        .collect()
}

pub(super) fn to_landing(draft: &Draft, list: &[&Change]) -> Vec<String> {
    let paths = &draft.layer.paths;
    let mut found = BTreeSet::new();
    for change in list {
        let name = change.path.display();
        let used = draft.used(&change.path);
        // A link to a large file is made a copy of it, but a mount stays where it is.
        if paths.place != Place::Elsewhere && paths.shared.contains(&draft.layer.real(&change.path))
        {
            found.insert(format!(
                "the folder that holds {name} cannot be moved, since the view only shares that"
            ));
        }
        let is_lock = git::folder_of(&change.path).is_some()
            && change.path.extension().is_some_and(|it| it == "lock");
        if is_lock && change.new.is_some() {
            found.insert(format!(
                "git was still at work when the task ended, and left {name}"
            ));
        }
        let is_tied =
            |source: &&PathBuf| draft.is_shared(source, |openers| openers == Openers::Writers);
        if let Some(source) = used
            .source
            .as_ref()
            .filter(|_| change.has_content())
            .filter(is_tied)
            && !git::is_object(source)
        {
            let source = source.display();
            found.insert(format!(
                "{name} would be only a copy of {source}, which has a hard link or is open for \
                 writing"
            ));
        }
    }
    found.into_iter().chain(split_link(draft, list)).collect()
}

/// In a view each name of a file is a file of its own, so a change under one does not show under
/// another.
fn split_link(draft: &Draft, list: &[&Change]) -> Option<String> {
    let mut names: HashMap<u64, Vec<&Path>> = HashMap::new();
    let is_only_removed = |used: &Use| used.is_replaced && used.reader.is_none();
    for (path, used) in draft
        .seen
        .uses
        .iter()
        .filter(|(path, used)| !is_only_removed(used) && !git::is_object(path))
    {
        used.found
            .filter(|found| found.is_file())
            .inspect(|found| names.entry(found.inode).or_default().push(path));
    }
    let is_listed = |path: &Path| list.iter().any(|change| change.path == path);
    let is_changed = |path: &&&Path| {
        let used = &draft.seen.uses[**path];
        used.was_written_in_place && (used.is_replaced || is_listed(path))
    };
    let has_twin = |(inode, names): (&u64, &Vec<&Path>)| {
        let changed = names.iter().find(is_changed)?;
        let is_twin = |other: &&&Path| {
            // An inode's number is given out again once its file is gone.
            let now = landing::FileState::of(&draft.layer.real(other));
            *other != changed && now.is_some_and(|now| now.inode == *inode)
        };
        let changed = changed.display();
        let other = names.iter().find(is_twin)?.display();
        Some(format!(
            "the change to {changed} does not show there under its hard link {other}"
        ))
    };
    let removed_after_change = draft.seen.uses.iter().find(|(path, used)| {
        used.is_replaced
            && used.was_written_in_place
            && is_listed(path)
            && draft.is_shared(path, |openers| openers == Openers::Writers)
    });
    let unlanded = removed_after_change.map(|(path, _)| {
        format!(
            "{} was changed and then replaced, which its hard link or the program that has it \
             open would not see",
            path.display()
        )
    });
    names.iter().find_map(has_twin).or(unlanded)
}

/// Refuses a list that could not be made, since a landing should not have to be taken back.
pub(super) fn require_rights(layer: &Layer, list: &[Change]) -> Result<()> {
    let opened: BTreeSet<&Path> = list
        .iter()
        .filter(|it| it.way == Way::Attributes)
        .map(|it| &*it.path)
        .collect();
    let folders = list
        .iter()
        .filter(|change| change.way == Way::Rename)
        .filter_map(|change| change.path.parent());
    for real in folders
        .collect::<BTreeSet<_>>()
        .difference(&opened)
        .map(|folder| layer.real(folder))
    {
        if real.is_dir() {
            access(&real, AccessFlags::W_OK)
                .map_err(Into::into)
                .at("land the private view's changes in", &real)?;
        }
    }
    Ok(())
}
