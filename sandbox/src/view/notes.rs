//! Turning each use of a file into what is known of it, just before the use is made.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use landing::{Changes, FileState, git};
use nix::libc;
use system::os::Caller;
use walkdir::WalkDir;

use super::database;
use super::layer::Layer;
use super::seen::{Seen, Use, Writing};
use crate::trace::{Reader, is_cache, is_data, source_of};

/// The texts that merges may start from are kept for this many files.
const MOST_BASES: usize = 200;
/// These look for their target only to choose how to write it.
const COPIERS: [&str; 3] = ["cp", "mv", "install"];

/// Paths are from the root, with no link on the way.
pub(super) struct Notes<'a> {
    pub layer: &'a Layer,
    pub seen: &'a mut Seen,
    /// `None` for a file tool.
    pub caller: Option<Caller>,
}

/// Whether this is a git command that only looks, and at most refreshes the index on its way.
pub(super) fn only_looks(caller: Option<Caller>) -> bool {
    let mut words = caller
        .map(|caller| caller.words())
        .unwrap_or_default()
        .into_iter()
        .skip(1);
    while let Some(word) = words.next() {
        if ["-c", "-C", "--git-dir", "--work-tree"].contains(&word.as_str()) {
            words.next();
        } else if !word.starts_with('-') {
            return ["status", "diff", "describe"].contains(&word.as_str());
        }
    }
    false
}

impl Notes<'_> {
    fn shown(&self, path: &Path) -> Option<FileState> {
        FileState::of(&self.layer.shown(path))
    }

    fn catch_up(&self, path: &Path) -> Option<FileState> {
        let is_in_hand = self
            .seen
            .uses
            .get(path)
            .is_some_and(|used| used.writing.is_some());
        self.layer.catch_up(path, is_in_hand)
    }

    /// What the view has there, once it has caught up with the project.
    fn current(&self, path: &Path) -> Option<FileState> {
        if self.layer.is_own(path) {
            self.shown(path)
        } else {
            self.catch_up(path)
        }
    }

    fn begin(&mut self, path: &Path) -> &mut Use {
        let is_own = self.layer.is_own(path);
        let found = if is_own {
            self.layer.origin(path)
        } else {
            self.catch_up(path)
        };
        let used = self
            .seen
            .uses
            .entry(path.to_owned())
            .or_insert_with(|| Use {
                found,
                ..Use::default()
            });
        if !is_own && used.reader.is_none() {
            used.found = found;
        }
        // The call that was to replace it has failed, or is still on its way.
        if !is_own && found.is_some() && used.writing == Some(Writing::Whole) {
            (used.writing, used.is_replaced, used.source) = (Some(Writing::Unknown), false, None);
        }
        used
    }

    /// Returns what the view has there.
    pub(super) fn look(&mut self, path: &Path) -> Option<FileState> {
        if self.layer.is_own(path) {
            return self.shown(path);
        }
        let found = self.catch_up(path);
        if found.is_none_or(|found| found.is_file() && found.bytes == 0) {
            let thread = self.caller.map(|caller| caller.thread);
            let looker = self.seen.missed.entry(path.to_owned()).or_insert(thread);
            *looker = looker.filter(|_| *looker == thread);
        } else {
            self.seen.missed.remove(path);
        }
        if found.is_some_and(|found| found.is_file())
            && is_data(path)
            && self.layer.has_other_names(path)
        {
            self.begin(path);
        }
        found
    }

    pub(super) fn read(&mut self, path: &Path) {
        if is_cache(path) {
            return source_of(path).map_or((), |source| self.read(&source));
        }
        let is_there = self.look(path).is_some_and(|shown| !shown.is_folder());
        let is_known = self.seen.uses.contains_key(path);
        let matters = is_data(path) || (git::folder_of(path).is_some() && !git::is_object(path));
        if is_there && (is_known || (matters && !self.layer.is_own(path))) {
            self.rely_on(path);
        }
    }

    fn rely_on(&mut self, path: &Path) {
        let reader = self.seen.reader;
        let used = self.begin(path);
        if used.writing != Some(Writing::Whole) && used.reader != Some(Reader::Work) {
            used.reader = Some(reader);
        }
    }

    pub(super) fn open(&mut self, path: &Path, flags: i32) {
        let has = |wanted: i32| flags & wanted == wanted;
        // Git may lock its index before it reads it, and no index is refreshed once the settings
        // have changed.
        let index = if path.ends_with("config.lock") {
            path.with_file_name("index")
        } else {
            path.with_extension("")
        };
        if git::is_index(&index)
            && !self.seen.uses.contains_key(&index)
            && !self.seen.uses.contains_key(path)
        {
            self.layer.refresh_index(&index);
        }
        let reads = !has(libc::O_WRONLY);
        let writes = flags & libc::O_ACCMODE != libc::O_RDONLY;
        if !writes && !has(libc::O_CREAT) {
            return self.read(path);
        }
        let shown = self.current(path);
        let is_refused = match shown {
            Some(shown) => has(libc::O_CREAT | libc::O_EXCL) || shown.is_folder(),
            None => !has(libc::O_CREAT),
        };
        if is_refused {
            self.look(path);
        } else if has(libc::O_TRUNC) && self.would_part_link(path) {
            self.remove(path);
        } else if has(libc::O_TRUNC) || has(libc::O_CREAT | libc::O_EXCL) {
            self.write(path, Writing::Whole);
        } else if reads {
            self.rely_on(path);
            if writes || shown.is_none() {
                self.write(path, Writing::Edited);
            }
        } else if has(libc::O_APPEND) {
            self.write(path, Writing::Appended(0));
        } else {
            self.write(
                path,
                if has(libc::O_NONBLOCK | libc::O_NOCTTY) {
                    Writing::Touched
                } else {
                    Writing::Edited
                },
            );
        }
    }

    /// `cp -a` replaces a file that has other names, which it cannot see in a copy.
    fn would_part_link(&self, path: &Path) -> bool {
        if self.layer.is_overlay() || !self.layer.has_other_names(path) {
            return false;
        }
        let keeps_links = |word: &String| match word.strip_prefix("--") {
            Some(option) => ["archive", "preserve=all", "preserve=links"].contains(&option),
            None => word.starts_with('-') && word.contains(['a', 'd']),
        };
        let words = self.caller.map(|caller| caller.words()).unwrap_or_default();
        words
            .first()
            .is_some_and(|program| Path::new(program).ends_with("cp"))
            && words.iter().any(keeps_links)
    }

    fn write(&mut self, path: &Path, how: Writing) -> &mut Use {
        let used = self.change(path, how);
        used.was_written_in_place |= !used.is_replaced && used.found.is_some();
        used
    }

    fn change(&mut self, path: &Path, how: Writing) -> &mut Use {
        let was_missed = self
            .seen
            .missed
            .remove(path)
            .is_some_and(|looker| !self.is_copier(looker));
        let used = self.begin(path).clone();
        let shown = self.shown(path);
        let is_as_found = match (shown, used.found) {
            (Some(shown), Some(found)) => shown.looks_like(&found),
            (shown, found) => found.is_none() && shown.is_none_or(|shown| shown.bytes == 0),
        };
        let writing = match (used.writing, how) {
            (Some(Writing::Whole), _) | (_, Writing::Whole) => Writing::Whole,
            (None | Some(Writing::Touched), Writing::Appended(_)) => self.append_to(path),
            (Some(Writing::Edited), Writing::Appended(_)) if is_as_found => self.append_to(path),
            (Some(earlier), Writing::Appended(_) | Writing::Touched)
            | (Some(earlier @ Writing::Unknown), _) => earlier,
            (_, how) => how,
        };
        let wants_base =
            is_as_found && used.reader.is_some() && used.base.is_none() && is_data(path);
        let has_room = || {
            self.seen
                .uses
                .values()
                .filter(|used| used.base.is_some())
                .count()
                < MOST_BASES
        };
        let base = (wants_base && has_room())
            .then(|| Changes::read_text(&self.layer.shown(path)))
            .flatten();
        let has_substance = database::is_filled_log(path, shown, used.found)
            || (git::is_index(path) && !only_looks(self.caller));
        let used = self.seen.uses.entry(path.to_owned()).or_default();
        used.writing = Some(writing);
        used.was_missed |= was_missed;
        used.has_substance |= has_substance;
        used.base = used.base.take().or(base.map(Into::into));
        used
    }

    fn is_copier(&self, looker: Option<u32>) -> bool {
        let program = self
            .caller
            .filter(|caller| Some(caller.thread) == looker)
            .and_then(|it| it.words().into_iter().next());
        program.is_some_and(|program| {
            COPIERS
                .iter()
                .any(|name| Path::new(&program).ends_with(name))
        })
    }

    /// Opening it gives the view its own copy, whose length nobody else can change before the
    /// command's first write.
    fn append_to(&self, path: &Path) -> Writing {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        match File::options()
            .append(true)
            .custom_flags(flags)
            .open(self.layer.shown(path))
            .and_then(|it| it.metadata())
        {
            Ok(about) => Writing::Appended(about.len()),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Writing::Appended(0),
            Err(_) => Writing::Unknown,
        }
    }

    pub(super) fn make(&mut self, path: &Path) {
        if self.look(path).is_none() {
            self.write(path, Writing::Whole);
        }
    }

    pub(super) fn remove(&mut self, path: &Path) {
        self.replace(path, None);
    }

    fn replace(&mut self, path: &Path, source: Option<PathBuf>) {
        let used = self.change(path, Writing::Whole);
        (used.is_replaced, used.source) = (true, source);
    }

    /// Notes that the content at `from` goes elsewhere. Returns the project's file that it is, if
    /// it is one.
    fn take(&mut self, from: &Path) -> Option<PathBuf> {
        if self.shown(from).is_some_and(|shown| !shown.is_folder()) {
            self.rely_on(from);
        }
        let used = self.begin(from);
        if used.is_replaced {
            used.source.clone()
        } else {
            used.found.map(|_| from.to_owned())
        }
    }

    /// Either end may be outside the view. `content` is where this process finds what is to be
    /// moved.
    pub(super) fn rename(&mut self, from: Option<&Path>, to: Option<&Path>, content: &Path) {
        for item in WalkDir::new(content)
            .follow_root_links(false)
            .same_file_system(content.is_dir())
            .into_iter()
            .flatten()
        {
            let inner = item.path().strip_prefix(content).unwrap_or("".as_ref());
            let [from, to] =
                [from, to].map(|end| end.map(|end| PathBuf::from_iter(end.iter().chain(inner))));
            let source = from.as_deref().and_then(|from| self.take(from));
            from.inspect(|from| self.remove(from));
            to.inspect(|to| self.replace(to, source));
        }
    }

    /// For a call whose effect is not followed, after which the path counts as read and changed.
    pub(super) fn doubt(&mut self, path: &Path) {
        let source = self.take(path);
        self.replace(path, source);
    }

    pub(super) fn link(&mut self, from: Option<&Path>, to: &Path) {
        if self.look(to).is_none() {
            let source = from
                .filter(|from| self.look(from).is_some())
                .and_then(|from| self.take(from));
            self.replace(to, source);
        }
    }

    /// Returns `None` if there is no such file.
    pub(super) fn attributes(&mut self, path: &Path) -> Option<&mut Use> {
        self.current(path)
            .map(|_| self.write(path, Writing::Touched))
    }
}
