//! Noting each call on a file, just before it is made.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};

use landing::FileState;
use nix::libc;
use results::names_in;
use serde::{Deserialize, Serialize};
use system::os::{Call, Caller, Named, Renaming};

use super::kinds::source_of;
use super::listing::{Listed, has_script};
use super::software::Software;
use crate::confine::Paths;

/// An agent finds its way about with these, and what it comes across is no part of its result.
const BROWSERS: [&str; 7] = ["ls", "find", "grep", "rg", "tree", "du", "stat"];
/// These go by a file's size or time, so a look of theirs is as good as a read.
const MEASURERS: [&str; 4] = ["make", "ninja", "stat", "du"];
/// Starting `rm` takes fewer calls than this.
const MOST_CALLS_TO_CLEAR: u64 = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Reader {
    #[default]
    Work,
    /// The task's check, and nothing else.
    Check,
}

/// What the attempt found at a path before it wrote there.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Found {
    Absent,
    Present,
    /// With the version that was read, unless the attempt has set its time since.
    Read(Reader, Option<FileState>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Writing {
    pub before: Option<FileState>,
    /// Nothing of what was there is left.
    pub is_whole: bool,
    /// A person's command opened it to write it anew.
    pub is_truncated: bool,
    pub by: Reader,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Use {
    pub found: Option<Found>,
    pub writing: Option<Writing>,
    /// How many calls had been heard at its latest use.
    pub turn: u64,
}

/// What an attempt has done with files. Paths are absolute, with no link on the way.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trace {
    #[serde(with = "crate::pairs")]
    pub(super) uses: BTreeMap<PathBuf, Use>,
    #[serde(with = "crate::pairs")]
    pub(super) listings: BTreeMap<PathBuf, Listed>,
    /// Each link that was followed, with what it said.
    #[serde(with = "crate::pairs")]
    pub(super) links: BTreeMap<PathBuf, String>,
    turn: u64,
    /// Why there may be more reads.
    pub gap: Option<String>,
    #[serde(skip)]
    pub reader: Reader,
    /// Whether the present command is a model's.
    #[serde(skip)]
    pub is_by_model: bool,
    #[serde(skip)]
    software: Software,
    /// The folders that were opened and not yet listed. True if one was looked at just before.
    #[serde(skip)]
    opened: HashMap<PathBuf, bool>,
}

impl Trace {
    /// `caller` is `None` for a file tool.
    pub fn hear(&mut self, paths: &Paths, call: &Call, caller: Option<Caller>) {
        self.turn += 1;
        Hearing {
            trace: self,
            paths,
            caller,
        }
        .hear(call);
    }
}

struct Hearing<'a> {
    trace: &'a mut Trace,
    paths: &'a Paths,
    caller: Option<Caller>,
}

impl Hearing<'_> {
    fn hear(&mut self, call: &Call) -> Option<()> {
        match call {
            Call::Unknown(why) => self.trace.gap = Some((*why).to_owned()),
            Call::Open(named, flags) => {
                let path = self.resolve(named)?;
                self.open(&path, *flags);
            }
            Call::Look(named) => {
                let path = self.resolve(named)?;
                if !self.is_browsing() && MEASURERS.contains(&self.program().as_str()) {
                    self.read(&path);
                } else {
                    self.look(&path);
                }
            }
            Call::List(named) => {
                let path = self.resolve(named)?;
                self.list(path);
            }
            Call::Make(named) => {
                let path = self
                    .resolve(named)
                    .filter(|path| self.state(path).is_none())?;
                self.write(&path, true);
            }
            Call::Remove(named) => {
                let path = self.resolve(named)?;
                self.remove(&path);
            }
            Call::Link { from, to } => {
                let (from, to) = (self.resolve(from), self.resolve(to)?);
                self.carry(from.as_deref(), &to);
            }
            Call::Rename { from, to, how } => {
                let (from, to) = (self.resolve(from), self.resolve(to));
                self.rename(from, to, *how);
            }
            Call::SetModeOrTime(named) => {
                let path = self.resolve(named)?;
                if let Some(Found::Read(_, version)) = &mut self.trace.uses.get_mut(&path)?.found {
                    *version = None;
                }
            }
            Call::SetOwner(_) | Call::Connect(..) | Call::Lock(..) => {}
        }
        Some(())
    }

    /// `None` for installed software.
    fn resolve(&mut self, named: &Named) -> Option<PathBuf> {
        let Trace {
            software, links, ..
        } = &mut *self.trace;
        let Paths { root, top, .. } = self.paths;
        let spelt = &named.path;
        let is_outside = !spelt.starts_with(root) && !spelt.starts_with(top);
        let climbs = || spelt.components().any(|part| part == Component::ParentDir);
        // Most calls end here, with no link read.
        if is_outside && software.has(root, spelt) && !climbs() {
            return None;
        }
        let mut followed = Vec::new();
        let real = self.paths.resolve_noting(named, &mut followed)?;
        let real = source_of(&real).unwrap_or(real);
        if software.has(root, &real) {
            return None;
        }
        links.extend(
            followed
                .into_iter()
                .map(|(link, target)| (link, system::path::to_name(&target))),
        );
        Some(real)
    }

    fn state(&self, path: &Path) -> Option<FileState> {
        FileState::of(&self.paths.locate(path))
    }

    fn used(&mut self, path: &Path) -> &mut Use {
        for folder in path.ancestors().skip(1) {
            if let Some(listed) = self.trace.listings.get_mut(folder) {
                listed.note_use(path.strip_prefix(folder).unwrap_or(path), self.trace.turn);
            }
        }
        let used = self.trace.uses.entry(path.to_owned()).or_default();
        used.turn = self.trace.turn;
        used
    }

    fn program(&self) -> String {
        self.caller
            .map(|caller| caller.program())
            .unwrap_or_default()
    }

    /// Whether what the caller finds, short of a file's content, has no bearing on the result. Git
    /// looks at the whole project for anything that it does.
    fn is_browsing(&self) -> bool {
        let program = self.program();
        self.trace.reader == Reader::Check
            || program == "git"
            || (self.trace.is_by_model && BROWSERS.contains(&program.as_str()))
    }

    fn look(&mut self, path: &Path) {
        if self.is_browsing() {
            return;
        }
        let state = self.state(path);
        if state.is_some_and(|state| state.is_folder()) {
            let turn = self.trace.turn;
            let is_repeated = self
                .trace
                .uses
                .get(path)
                .is_some_and(|used| used.turn + 1 == turn);
            self.trace.opened.insert(path.to_owned(), is_repeated);
        } else if state.is_some_and(|state| state.is_link())
            && let Ok(target) = self.paths.locate(path).read_link()
        {
            self.trace
                .links
                .insert(path.to_owned(), system::path::to_name(&target));
        }
        let used = self.used(path);
        if used.writing.is_none() && !matches!(used.found, Some(Found::Read(..))) {
            used.found = Some(state.map_or(Found::Absent, |_| Found::Present));
        }
    }

    fn list(&mut self, folder: PathBuf) {
        let Some(was_looked_at) = self.trace.opened.remove(&folder) else {
            return;
        };
        if self.is_browsing() {
            return;
        }
        let names = names_in(&self.paths.locate(&folder)).unwrap_or_default();
        let program = self.program();
        let working = self
            .caller
            .and_then(|caller| self.paths.resolve(&caller.folder()?).ok())
            .unwrap_or_default();
        // Python looks at a folder's time before it lists the modules there. R's packages, such as
        // `here` and `fixest`, list their way up to the project's root.
        let seeks_module = was_looked_at && program.starts_with("python");
        let seeks_root = program == "R" && working.starts_with(&folder);
        let is_mixed = seeks_root
            || self.paths.root.starts_with(&folder)
            || has_script(&names)
            || (seeks_module && working == folder);
        let turn = self.trace.turn;
        let listed = self
            .trace
            .listings
            .entry(folder)
            .or_insert_with(|| Listed::new(names, turn, is_mixed));
        listed.fresh_since = Some(turn);
        listed.times += usize::from(!(is_mixed && (seeks_root || seeks_module)));
    }

    fn listing_around(&mut self, path: &Path) -> Option<&mut Listed> {
        self.trace.listings.get_mut(path.parent()?)
    }

    fn remove(&mut self, path: &Path) {
        // As in `rm -f out/*.csv`, the folder was listed only to be cleared.
        let turn = self.trace.turn;
        let is_clearing = |listed: &mut Listed| {
            !listed.has_read && listed.times == 1 && turn < listed.turn + MOST_CALLS_TO_CLEAR
        };
        if self.listing_around(path).is_some_and(is_clearing) {
            self.trace.listings.remove(path.parent().unwrap_or(path));
        }
        self.write(path, true);
    }

    fn read(&mut self, path: &Path) {
        let Some(version) = self.state(path).filter(FileState::is_file) else {
            return self.look(path);
        };
        if let Some(listed) = self.listing_around(path) {
            listed.has_read = true;
        }
        let reader = self.trace.reader;
        let used = self.used(path);
        let is_own = used.writing.is_some_and(|writing| writing.is_whole);
        if !is_own && !matches!(used.found, Some(Found::Read(Reader::Work, _))) {
            used.found = Some(Found::Read(reader, Some(version)));
        }
    }

    fn open(&mut self, path: &Path, flags: i32) {
        let has = |wanted: i32| flags & wanted == wanted;
        if flags & (libc::O_ACCMODE | libc::O_CREAT) == libc::O_RDONLY {
            return self.read(path);
        }
        match self.state(path) {
            None if has(libc::O_CREAT) => self.write(path, !has(libc::O_APPEND)),
            None => self.look(path),
            Some(state) if !state.is_file() || has(libc::O_CREAT | libc::O_EXCL) => self.look(path),
            Some(_) if has(libc::O_TRUNC) => {
                self.write(path, true);
                let is_by_person = !self.trace.is_by_model;
                if let Some(writing) = &mut self.used(path).writing {
                    writing.is_truncated |= is_by_person;
                }
            }
            // This is how `touch` opens a file.
            Some(_) if has(libc::O_WRONLY | libc::O_NONBLOCK | libc::O_NOCTTY) => {}
            Some(_) if has(libc::O_WRONLY) => self.write(path, false),
            // It may only read the file, as through a mapping.
            Some(_) => {
                self.read(path);
                self.write(path, false);
            }
        }
    }

    fn write(&mut self, path: &Path, is_whole: bool) {
        let first = Writing {
            before: self.state(path),
            is_whole,
            is_truncated: false,
            by: self.trace.reader,
        };
        self.used(path).writing.get_or_insert(first).is_whole |= is_whole;
    }

    /// Gives `to` the content of `from`. Unless the attempt made that, it could not make it again.
    fn carry(&mut self, from: Option<&Path>, to: &Path) {
        self.write(to, true);
        let Some(from) = from else { return };
        self.read(from);
        let source = self.used(from);
        if matches!(source.found, Some(Found::Read(..))) || source.writing.is_none() {
            self.used(to).found = Some(Found::Read(Reader::Work, None));
        }
    }

    /// Either end is `None` where it is software or a cache.
    fn rename(&mut self, from: Option<PathBuf>, to: Option<PathBuf>, how: Renaming) {
        let Some(from) = from else {
            return to.map_or((), |to| self.write(&to, true));
        };
        let inner = self
            .trace
            .uses
            .range(from.clone()..)
            .map(|(path, _)| path)
            .take_while(|path| path.starts_with(&from));
        let moved = Vec::from_iter(inner.filter(|path| **path != from).cloned());
        if let Some(to) = to.as_ref().filter(|_| how == Renaming::Exchange) {
            self.carry(Some(to), &from);
        }
        for source in moved.iter().chain([&from]) {
            let inside = source.strip_prefix(&from).unwrap_or(source);
            match &to {
                Some(to) => self.carry(Some(source), &PathBuf::from_iter(to.iter().chain(inside))),
                None => self.read(source),
            }
            self.write(source, true);
        }
    }
}
