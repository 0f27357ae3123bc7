//! Holding what an attempt read and wrote against the project as it is now.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use landing::{Change, Changes, FileState, History, Way, git};
use system::path::covers;
use system::{Context, Result, files};

use super::draft::{Draft, is_same, keep_end};
use super::layer::{Entry, Layer};
use super::obstacles;
use super::open::View;
use super::seen::{Seen, Use, Writing};
use crate::trace::{Reader, is_cache, is_data};

/// What the task says of its files. Paths are from the root.
pub struct Terms<'a> {
    pub outputs: &'a [PathBuf],
    /// The log that its estimates come from, which each run writes anew.
    pub log: &'a [PathBuf],
    /// Dawnboard's to rewrite at any time.
    pub tables: &'a [PathBuf],
    /// Whether its edits may be joined with another's, since nothing else rests on the text that it
    /// read.
    pub may_merge: bool,
}

#[derive(Default)]
pub struct Review {
    list: Vec<(Change, Content)>,
    /// Files that both changed, and that now have both edits.
    pub merged: Vec<PathBuf>,
    /// Files that both changed, where the attempt's change rests on the earlier version.
    pub clashes: Vec<PathBuf>,
    /// Files that it read, and that have changed.
    pub outdated: Vec<(PathBuf, Reader)>,
    /// Files that it wrote whole, over somebody's work of a moment ago.
    pub overwritten: Vec<PathBuf>,
    /// Files that another program must let go of first.
    pub in_use: Vec<PathBuf>,
    /// Why its changes cannot land as they would have been made in the project.
    pub obstacles: Vec<String>,
}

/// What is to land of the view's file.
enum Content {
    AsItIs,
    From(u64),
    Merged(Vec<u8>),
}

enum Settled {
    Lands(Content),
    /// The project has all that it meant.
    Needless,
    Clash,
}

struct Reviewer<'a> {
    draft: Draft<'a>,
    terms: &'a Terms<'a>,
    history: History,
}

impl Review {
    /// Only under the landing lock does the answer hold.
    pub fn of(view: &View, entries: &[Entry], seen: &Seen, terms: &Terms) -> Result<Self> {
        let draft = view.draft(seen)?;
        let changes = draft.changes(entries);
        let root = view.project.root();
        let is_moved = |change: &Change| {
            change
                .old
                .is_some_and(|old| draft.since.contains(&old.changed))
        };
        let is_outdated = |(path, used): &(&PathBuf, &Use)| {
            used.reader.is_some() && !is_same(used.found, FileState::within(root, path))
        };
        let outdated: Vec<_> = seen.uses.iter().filter(is_outdated).collect();
        let has_news = !outdated.is_empty() || changes.iter().any(is_moved);
        let history = if has_news {
            History::since(&view.project, view.since.position)?
        } else {
            History::default()
        };
        let reviewer = Reviewer {
            draft,
            terms,
            history,
        };
        let mut review = Self::default();

        let repositories: HashSet<&Path> = changes
            .iter()
            .filter_map(|change| git::folder_of(&change.path))
            .collect();
        let written: HashSet<&Path> = changes.iter().map(|change| &*change.path).collect();
        for (path, used) in outdated {
            let matters = is_data(path)
                || git::folder_of(path).is_some_and(|folder| repositories.contains(folder));
            let now = FileState::within(root, path);
            let is_unsettled = !written.contains(&**path) || used.reader == Some(Reader::Check);
            if matters
                && is_unsettled
                && !terms.tables.contains(path)
                && reviewer.has_changed(path, used, now)
            {
                review
                    .outdated
                    .extend(used.reader.map(|reader| (path.clone(), reader)));
            }
        }
        // A path that changes its kind is first removed, and that change speaks for both.
        let removed: BTreeSet<&Path> = changes
            .iter()
            .filter(|it| it.new.is_none())
            .map(|it| &*it.path)
            .collect();
        for change in &changes {
            let is_spoken_for =
                change.old.is_none() && change.path.ancestors().any(|path| removed.contains(path));
            reviewer.add(&mut review, change.clone(), is_spoken_for);
        }
        let list = Vec::from_iter(review.list.iter().map(|(change, _)| change));
        review.in_use = obstacles::in_use(reviewer.draft.layer, &list);
        review.obstacles = obstacles::to_landing(&reviewer.draft, &list);
        Ok(review)
    }

    /// The changes to make, with what is to land of each file now in the view's layer.
    pub fn into_changes(self, view: &View, entries: &[Entry], seen: &Seen) -> Result<Vec<Change>> {
        let layer = view.layer();
        let mut list = Vec::new();
        for (mut change, content) in self.list {
            let own = layer.path.join(&change.path);
            match &content {
                Content::AsItIs | Content::From(0) => {}
                Content::From(start) => {
                    files::retry_if_disk_full(|| keep_end(&own, *start).at("write", &change.path))?
                }
                Content::Merged(text) => files::retry_if_disk_full(|| files::replace(&own, text))?,
            }
            if !matches!(content, Content::AsItIs) {
                let before = change
                    .old
                    .filter(|_| change.way == Way::Append)
                    .map_or(0, |old| old.bytes);
                change.new = FileState::of(&own).map(|own| FileState {
                    bytes: before + own.bytes,
                    ..own
                });
            }
            list.push(change);
        }
        let list = view.draft(seen)?.with_modes(entries, list);
        obstacles::require_rights(layer, &list).and(Ok(list))
    }
}

impl Reviewer<'_> {
    fn layer(&self) -> &Layer {
        self.draft.layer
    }

    /// Whether somebody else has given the path another content since the attempt found it.
    fn has_changed(&self, path: &Path, used: &Use, now: Option<FileState>) -> bool {
        let is_as_found = |(found, now): (FileState, FileState)| {
            let has_same_text = || {
                used.base.is_some()
                    && Changes::read_text(&self.layer().real(path)).as_deref()
                        == used.base.as_deref()
            };
            found.is_file()
                && (found.bytes, found.mode) == (now.bytes, now.mode)
                && (now.bytes == 0
                    || self.history.has_only_touched(path, &found, &now)
                    || has_same_text())
        };
        !is_same(used.found, now) && !used.found.zip(now).is_some_and(is_as_found)
    }

    fn has_lost_folder(&self, path: &Path) -> bool {
        let folder = path.parent().unwrap_or(path);
        let was_there = self
            .layer()
            .origin(folder)
            .is_some_and(|then| then.is_folder());
        was_there && FileState::within(&self.layer().paths.root, folder).is_none()
    }

    fn add(&self, review: &mut Review, mut change: Change, is_spoken_for: bool) {
        let path = change.path.clone();
        let used = self.draft.used(&change.path);
        let is_log =
            self.terms.log.contains(&path) && !matches!(used.writing, Some(Writing::Appended(_)));
        let is_blind = used.reader != Some(Reader::Work);
        change.is_whole = is_log || (is_blind && used.writing == Some(Writing::Whole));
        change.is_by_product = change.is_whole
            && change.new.is_some()
            && !self.terms.outputs.iter().any(|it| covers(it, &path));
        let is_contested = !is_spoken_for
            && !is_cache(&path)
            && (self.has_changed(&path, &used, change.old) || self.has_lost_folder(&path));
        let settled = match self.draft.appended_from(&change, &used) {
            Some(start)
                if !is_contested
                    || (is_blind && !self.rests_on_emptiness(&change, &used, start)) =>
            {
                append(&mut change, &used, start)
            }
            _ if !is_contested => Settled::Lands(Content::AsItIs),
            _ => self.settle(&mut change, &used, is_log),
        };
        let Settled::Lands(content) = settled else {
            return review
                .clashes
                .extend(matches!(settled, Settled::Clash).then_some(path));
        };
        if let Content::Merged(_) = content {
            review.merged.push(path.clone());
            let is_shared = !used.is_replaced
                && self
                    .draft
                    .is_shared(&path, |openers| openers != system::os::Openers::Nobody);
            change.way = if is_shared { Way::InPlace } else { Way::Rename };
        } else if !self.draft.choose_way(&mut change) {
            return;
        }
        let is_fresh_work = |old: &FileState| {
            self.draft.since.contains(&old.changed)
                && !(change.is_by_product && self.history.is_by_product(&path, old))
        };
        if change.is_whole
            && change.has_content()
            && is_data(&path)
            && change.old.as_ref().is_some_and(is_fresh_work)
        {
            review.overwritten.push(path);
        }
        review.list.push((change, content));
    }

    /// Whether it may have written a header because the file was empty, which it no longer is.
    fn rests_on_emptiness(&self, change: &Change, used: &Use, start: u64) -> bool {
        let first_lines = |path: PathBuf| {
            let reader = File::open(path).map(|file| io::BufReader::new(file.take(1 << 16)));
            Vec::from_iter(
                reader
                    .into_iter()
                    .flat_map(|reader| reader.split(b'\n').take(2))
                    .flatten(),
            )
        };
        let has_same_header = || {
            let own = first_lines(self.layer().path.join(&change.path));
            let real = first_lines(self.layer().real(&change.path));
            own.len() > 1 && own.first() == real.first()
        };
        match change.old {
            Some(old) => start == 0 && old.bytes > 0 && (used.was_missed || has_same_header()),
            // The file's absence is somebody's doing, and a new run may want to start it otherwise.
            None => true,
        }
    }

    /// For a path that somebody else has changed as well.
    fn settle(&self, change: &mut Change, used: &Use, is_log: bool) -> Settled {
        let Some(new) = change.new.filter(|new| !new.is_folder()) else {
            return Settled::Clash;
        };
        let is_new_mode = |old: FileState| {
            !used.is_replaced && used.found.is_some_and(|found| found.mode != old.mode)
        };
        if change.old.is_some_and(is_new_mode)
            || git::folder_of(&change.path).is_some()
            || self.has_lost_folder(&change.path)
        {
            return Settled::Clash;
        }
        if change.is_whole && (is_log || !used.was_missed) {
            return Settled::Lands(Content::AsItIs);
        }
        let Some(old) = change.old.filter(FileState::is_file) else {
            return Settled::Clash;
        };
        let is_touch =
            used.writing == Some(Writing::Touched) && used.reader.is_none() && !used.was_missed;
        if is_touch && new.bytes == used.found.map_or(0, |found| found.bytes) {
            let mode = if used.found.is_some() {
                new.mode
            } else {
                old.mode
            };
            change.new = Some(FileState {
                mode,
                modified: new.modified.max(old.modified),
                ..old
            });
            (change.way, change.is_touch) = (Way::Attributes, mode == old.mode);
            return Settled::Lands(Content::AsItIs);
        }
        if old.bytes == 0 && new.bytes == 0 && used.found.is_none() {
            return Settled::Needless;
        }
        let [own, other] = [
            self.layer().path.join(&change.path),
            self.layer().real(&change.path),
        ]
        .map(|it| Changes::read_text(&it));
        let merged = used
            .base
            .as_ref()
            .zip(own.zip(other))
            .filter(|_| self.terms.may_merge)
            .and_then(|(base, (own, other))| merge(base, &own, &other));
        merged.map_or(Settled::Clash, |text| Settled::Lands(Content::Merged(text)))
    }
}

fn append(change: &mut Change, used: &Use, start: u64) -> Settled {
    match (change.old, change.new) {
        (Some(_), Some(new)) if new.bytes == start && !used.has_new_mode_or_time => {
            Settled::Needless
        }
        (Some(old), Some(new)) if new.bytes == start => {
            change.new = Some(FileState {
                modified: new.modified,
                ..old
            });
            (change.way, change.is_touch) = (Way::Attributes, true);
            Settled::Lands(Content::AsItIs)
        }
        (Some(_), _) => {
            change.way = Way::Append;
            Settled::Lands(Content::From(start))
        }
        (None, _) => Settled::Lands(Content::From(start)),
    }
}

/// `None` where the edits overlap, or where it is open whether one edit was made twice.
fn merge(base: &[u8], own: &[u8], other: &[u8]) -> Option<Vec<u8>> {
    match own.strip_prefix(base).zip(other.strip_prefix(base)) {
        // Two tasks that each add one to a count write the same text.
        _ if own == other => None,
        Some((own_end, other_end)) => {
            // With a first line in common, either may have written the whole file instead.
            let first_line = |text| <[u8]>::split(text, |byte| *byte == b'\n').next();
            let has_whole_lines = [base, own, other].iter().all(|text| text.ends_with(b"\n"));
            (has_whole_lines && first_line(own_end) != first_line(other_end))
                .then(|| [other, own_end].concat())
        }
        None => diffy::merge_bytes(base, own, other).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_are_joined_only_where_nothing_can_be_lost_or_doubled() {
        for (base, own, other, merged) in [
            (
                "1\n2\n3\n4\n5\n",
                "a\n2\n3\n4\n5\n",
                "1\n2\n3\n4\nb\n",
                Some("a\n2\n3\n4\nb\n"),
            ),
            ("1\n", "1\na\n", "1\nb\nc\n", Some("1\nb\nc\na\n")),
            ("1\n", "a\n", "b\n", None),
            ("1\n", "2\n", "2\n", None),
            ("1\n", "1\nb\na\n", "1\nb\nc\n", None),
            ("1", "12", "13", None),
            ("", "{}\n", "[]\n", None),
        ] {
            let got = merge(base.as_bytes(), own.as_bytes(), other.as_bytes());
            assert_eq!(
                got.as_deref(),
                merged.map(str::as_bytes),
                "{own:?} and {other:?} from {base:?}"
            );
        }
    }
}
