//! From the calls that were heard to what a result rests on, and what it has left.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use landing::{Change, FileState};
use results::{Basis, Listing, Look, Survey, Written};
use system::path::{file_name, from_name, to_name};
use system::{Project, files};

use super::record::{Found, Reader, Trace, Use};
use crate::confine::Paths;

/// Programs write these whether or not anybody wants them.
fn is_litter(path: &Path) -> bool {
    let name = file_name(path);
    let endings = [
        ".Rout",
        ".aux",
        ".fls",
        ".fdb_latexmk",
        ".synctex.gz",
        "-journal",
        "-wal",
        ".lock",
    ];
    [".Rhistory", ".RData", ".coverage", "nohup.out"].contains(&&*name)
        || (name.starts_with("Rplots") && name.ends_with(".pdf"))
        || endings.iter().any(|ending| name.ends_with(ending))
}

fn is_compiled_program(path: &Path) -> bool {
    files::has_signature(path, b"\x7fELF")
}

struct Learner<'a> {
    trace: &'a Trace,
    paths: &'a Paths,
    /// The files whose content is about to change, if the work was done in a view.
    landing: HashSet<PathBuf>,
    /// Those of them that were read first.
    edited: Vec<&'a Path>,
    /// The files that the task writes by its own word, its tables and its temporary folder.
    declared: &'a [PathBuf],
    temporary: [PathBuf; 3],
    searched_for_programs: Vec<PathBuf>,
}

impl Trace {
    /// Adds all that was heard to the basis. Call it before a view's `changes` land. The files that
    /// were made have no fingerprints yet.
    pub fn learn(
        &self,
        basis: &mut Basis,
        project: &Project,
        paths: &Paths,
        changes: &[Change],
        declared: &[PathBuf],
    ) {
        let landing: HashSet<PathBuf> = changes
            .iter()
            .filter(|change| !change.is_touch)
            .map(|change| project.path(&change.path))
            .collect();
        let read = self
            .uses
            .iter()
            .filter(|(_, used)| matches!(used.found, Some(Found::Read(..))));
        let learner = Learner {
            trace: self,
            paths,
            edited: read
                .map(|(path, _)| path.as_path())
                .filter(|path| landing.contains(*path))
                .collect(),
            landing,
            declared,
            temporary: [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()],
            searched_for_programs: std::env::split_paths(
                &std::env::var_os("PATH").unwrap_or_default(),
            )
            .collect(),
        };
        let mut survey = Survey::new(project, false);
        basis.read_by_check.get_or_insert_default();
        for (path, used) in &self.uses {
            learner.add(basis, &mut survey, path, used);
        }
        learner.add_listings(basis);
        for (link, target) in self.links.iter().filter(|(link, _)| !learner.is_own(link)) {
            if let Some(target) = learner.target_in_project(link, target) {
                basis.looks.insert(learner.name(link), Look::Link(target));
            }
        }
        basis.unknown_reads = self.gap.clone().or(basis.unknown_reads.take());
    }
}

impl Learner<'_> {
    /// A neighbour is named from the project's root, so that the two may be moved together.
    fn name(&self, path: &Path) -> String {
        let near = self
            .paths
            .root
            .ancestors()
            .take(3)
            .enumerate()
            .take_while(|(ups, top)| *ups == 0 || top.iter().count() > 2);
        let mut named = near.filter_map(|(ups, top)| Some((ups, path.strip_prefix(top).ok()?)));
        match named.next() {
            Some((0, inside)) if inside.as_os_str().is_empty() => ".".to_owned(),
            Some((ups, inside)) => "../".repeat(ups) + &to_name(inside),
            None => to_name(path),
        }
    }

    fn is_in_view(&self, path: &Path) -> bool {
        self.paths.locate(path) != path
    }

    /// What a link said when it was followed, in the project's spelling, which a copy may alter.
    /// `None` for one that the project does not have, such as those by which a copy shares files.
    fn target_in_project(&self, link: &Path, heard: &str) -> Option<String> {
        let followed = from_name(heard);
        let Ok(now) = link.read_link() else {
            let is_removed = self.is_in_view(link) && followed != link;
            return is_removed.then(|| heard.to_owned());
        };
        let Paths { root, top, .. } = self.paths;
        let in_copy = match now.strip_prefix(root) {
            Ok(inside) => top.join(inside),
            Err(_) => link.parent()?.join(&now),
        };
        let is_respelt = self.is_in_view(link) && followed == in_copy;
        Some(if is_respelt {
            to_name(&now)
        } else {
            heard.to_owned()
        })
    }

    /// Whether it lies among the system's temporary files, and not beside the project there.
    fn is_temporary(&self, path: &Path) -> bool {
        self.temporary.iter().any(|top| {
            let first = path
                .strip_prefix(top)
                .ok()
                .map(|inside| inside.iter().next().unwrap_or_default());
            first.is_some_and(|first| !self.paths.root.starts_with(top.join(first)))
        })
    }

    /// Whether the attempt wrote it, or something in it.
    fn is_own(&self, path: &Path) -> bool {
        let mut under = self
            .trace
            .uses
            .range(path.to_owned()..)
            .take_while(|(other, _)| other.starts_with(path));
        under.any(|(other, used)| self.was_written(other, used))
            || self
                .declared
                .iter()
                .any(|own| own.starts_with(path) || path.starts_with(own))
    }

    /// A call may have failed, and a file that was opened for writing may only have been read.
    fn was_written(&self, path: &Path, used: &Use) -> bool {
        let Some(writing) = used.writing else {
            return false;
        };
        let Some((before, now)) = writing.before.zip(FileState::of(&self.paths.locate(path)))
        else {
            return true;
        };
        if writing.is_truncated
            || (writing.is_whole && !matches!(used.found, Some(Found::Read(..))))
        {
            // A file that was copied into a view may be written within the same tick of the clock.
            now.is_folder()
                || self.landing.contains(path)
                || (before.changed, before.bytes) != (now.changed, now.bytes)
        } else if self.is_in_view(path) {
            self.landing.contains(path)
        } else {
            (before.bytes, before.modified) != (now.bytes, now.modified)
        }
    }

    fn add(&self, basis: &mut Basis, survey: &mut Survey, path: &Path, used: &Use) {
        let name = self.name(path);
        if self.was_written(path, used) {
            return basis
                .written
                .extend(self.written(path, used).map(|written| (name, written)));
        }
        if used.writing.is_some_and(|writing| writing.is_whole) {
            // It came out the same, but the task is among its writers.
            basis.written.insert(name.clone(), Written::Changed);
        }
        let is_inside = path.starts_with(&self.paths.root);
        match used.found {
            _ if self.declared.iter().any(|own| path.starts_with(own)) => {}
            Some(Found::Read(..)) if !is_inside && is_compiled_program(path) => {}
            Some(Found::Read(Reader::Check, _)) => basis
                .read_by_check
                .get_or_insert_default()
                .extend(is_inside.then_some(name)),
            Some(Found::Read(Reader::Work, version)) => {
                // A view's review has its own way with files that change meanwhile.
                let is_as_read = |then: FileState| {
                    FileState::of(path)
                        .is_some_and(|now| (now.bytes, now.modified) == (then.bytes, then.modified))
                };
                if self.is_in_view(path) || version.is_none_or(is_as_read) {
                    basis.note_read(survey, name);
                } else {
                    basis.mark_stale(&name);
                }
            }
            Some(_) if self.is_idle_look(path) => {}
            Some(Found::Absent) => drop(basis.looks.insert(name, Look::Absent)),
            Some(Found::Present) if !self.is_implied(path) => {
                drop(basis.looks.insert(name, Look::Present))
            }
            Some(Found::Present) | None => {}
        }
    }

    fn is_idle_look(&self, path: &Path) -> bool {
        let mut busy = self.searched_for_programs.iter().chain(&self.temporary);
        busy.any(|folder| path.parent() == Some(folder) || path == folder)
            || is_litter(path)
            || self.is_own(path)
    }

    /// Whether its being there follows from something else that is kept.
    fn is_implied(&self, path: &Path) -> bool {
        let mut under = self
            .trace
            .uses
            .range(path.to_owned()..)
            .skip(1)
            .take_while(|(other, _)| other.starts_with(path));
        let is_listed = |folder| {
            self.trace
                .listings
                .get(folder)
                .is_some_and(|listed| !listed.is_mixed)
        };
        self.paths.root.starts_with(path)
            || path.parent().is_some_and(is_listed)
            || under.any(|(_, used)| used.found != Some(Found::Absent))
    }

    fn written(&self, path: &Path, used: &Use) -> Option<Written> {
        let writing = used.writing.filter(|_| !self.is_temporary(path))?;
        let was_read = matches!(used.found, Some(Found::Read(Reader::Work, _)));
        let is_work = writing.by == Reader::Work && !is_litter(path);
        let is_new = is_work && writing.is_whole && !was_read;
        match FileState::of(&self.paths.locate(path)) {
            None => (was_read && writing.before.is_some() && !is_litter(path))
                .then_some(Written::Consumed),
            // An empty file outside the project is a signal to some other program.
            Some(now) if now.bytes == 0 && !path.starts_with(&self.paths.root) => None,
            Some(now) if is_new && self.is_backup(path, now) => {
                Some(Written::Rewritten(Default::default()))
            }
            Some(now) if is_new && now.is_file() => Some(Written::Made(Default::default())),
            Some(now) if is_work && writing.is_truncated && now.is_file() => {
                Some(Written::Rewritten(Default::default()))
            }
            Some(_) if is_new && writing.before.is_none() => Some(Written::Name),
            Some(_) if is_work && was_read && writing.is_whole => Some(Written::Consumed),
            Some(_) => Some(Written::Changed),
        }
    }

    /// Whether a new file has what another had before the attempt changed that.
    fn is_backup(&self, path: &Path, now: FileState) -> bool {
        let copy = self.paths.locate(path);
        let is_source = |old: &&Path| {
            FileState::of(old).is_some_and(|old| old.bytes == now.bytes)
                && files::starts_with(old, &copy).unwrap_or(false)
        };
        now.is_file() && self.edited.iter().any(is_source)
    }

    fn add_listings(&self, basis: &mut Basis) {
        for (folder, listed) in &self.trace.listings {
            let is_remade = self
                .trace
                .uses
                .get(folder)
                .is_some_and(|used| self.was_written(folder, used));
            if is_remade
                || self.temporary.contains(folder)
                || self.declared.iter().any(|own| folder.starts_with(own))
            {
                continue;
            }
            let now = results::names_in(&self.paths.locate(folder)).unwrap_or_default();
            let coming = self.declared.iter().filter_map(|own| {
                Some(to_name(
                    own.strip_prefix(folder).ok()?.iter().next()?.as_ref(),
                ))
            });
            // What it wrote deeper down does not make a folder that was there its own.
            let is_own = |name: &String| {
                let path = folder.join(from_name(name));
                self.trace
                    .uses
                    .get(&path)
                    .is_some_and(|used| self.was_written(&path, used))
            };
            let own: BTreeSet<String> = listed
                .names
                .union(&now)
                .filter(|name| is_own(name))
                .cloned()
                .chain(coming)
                .collect();
            let mut listed = listed.clone();
            listed.names.retain(|name| !own.contains(name));
            let was_used = |name: &str| {
                let path = folder.join(from_name(name));
                let mut under = self
                    .trace
                    .uses
                    .range(path.clone()..)
                    .take_while(|(other, _)| other.starts_with(&path));
                under.any(|(_, used)| used.turn > listed.turn)
            };
            if let Some(endings) = listed.endings(was_used) {
                basis.looks.insert(
                    self.name(folder),
                    Look::Listing(Listing::new(&listed.names, endings, own)),
                );
            }
        }
    }
}
