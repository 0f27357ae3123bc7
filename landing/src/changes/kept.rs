//! What is kept beside a record for `task diff` and `task undo`, and keeping that small.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use system::{Context, Project, Result, files, text};

use super::change::{Change, Way};
use super::record::{Changes, Stage};
use super::state::FileState;
use super::{delta, patch};
use crate::git;

/// Only text up to this size is copied, for diffs and merges, and only so much of it.
const MAX_TEXT_BYTES: u64 = 1 << 20;
const MAX_COPIED_BYTES: usize = 64 << 20;
/// A file takes a block of the disk however small it is.
const BLOCK_BYTES: usize = 4096;
const LEAST_DELTA_BYTES: u64 = 64 << 10;
/// The files of an attempt that did not land may take one part in this many of the disk's free
/// room.
const SHARE_OF_ROOM: u64 = 10;

impl Changes {
    /// The content of a small text file, or where a link leads.
    pub fn read_text(path: &Path) -> Option<Vec<u8>> {
        match path.read_link() {
            Ok(target) => Some(format!("a link to {}\n", target.display()).into_bytes()),
            Err(_) => files::read(path, MAX_TEXT_BYTES)
                .ok()
                .filter(|bytes| !bytes.contains(&0)),
        }
    }

    fn text_path(&self, change: &Change, ending: &str) -> PathBuf {
        self.diff_data().join(format!("{}.{ending}", change.slot))
    }

    pub(super) fn delta_path(&self, change: &Change) -> PathBuf {
        self.slot(change).with_extension("delta")
    }

    /// Empty where there is no file on that side, and `None` for one that is large or no text.
    fn side(&self, change: &Change, state: Option<FileState>, ending: &str) -> Option<Vec<u8>> {
        state.map_or(Some(Vec::new()), |_| {
            fs::read(self.text_path(change, ending)).ok()
        })
    }

    /// Copies the text on both sides. `layer` holds the new files, each at its own path.
    pub(super) fn copy_texts(&mut self, project: &Project, layer: &Path) -> Result<()> {
        let mut room = MAX_COPIED_BYTES;
        for nth in 0..self.list.len() {
            let change = &self.list[nth];
            let real = project.path(&change.path);
            let own = layer.join(&change.path);
            if git::is_index(&change.path) {
                self.list[nth].digest = git::staged_digest(&own, &real);
                continue;
            }
            if room == 0
                || change.is_of_folder()
                || change.way == Way::Attributes
                || git::is_bookkeeping(&change.path)
            {
                continue;
            }
            let before = change.old.and_then(|_| Self::read_text(&real));
            let after = change.new.and_then(|_| Self::read_text(&own));
            let after = match change.way {
                Way::Append => before
                    .as_deref()
                    .zip(after)
                    .map(|(before, added)| [before, &added].concat()),
                _ => after,
            };
            for (ending, text) in [("old", &before), ("new", &after)] {
                let Some(text) = text else { continue };
                room = room.saturating_sub(text.len().max(BLOCK_BYTES));
                files::retry_if_disk_full(|| files::write(&self.text_path(change, ending), text))?;
            }
            self.list[nth].digest = after.map(files::digest);
        }
        Ok(())
    }

    /// The hunks of a unified diff. `None` where a side is large or no text, or after `clean`.
    pub fn hunks(&self, change: &Change) -> Option<Vec<u8>> {
        if change.way == Way::Attributes {
            return Some(Vec::new());
        }
        fs::read(self.text_path(change, "diff")).ok().or_else(|| {
            Some(patch::between(
                &self.side(change, change.old, "old")?,
                &self.side(change, change.new, "new")?,
            ))
        })
    }

    /// The file's text now, with this change taken out of it.
    pub fn text_without(&self, project: &Project, change: &Change) -> Option<Vec<u8>> {
        patch::take_out(
            &self.hunks(change)?,
            &Self::read_text(&project.path(&change.path))?,
        )
    }

    /// Whether the project holds what this change left there.
    pub(super) fn is_in_place(&self, project: &Project, change: &Change) -> bool {
        let Some((now, new)) = FileState::within(project.root(), &change.path).zip(change.new)
        else {
            return false;
        };
        let path = project.path(&change.path);
        let digest = change
            .digest
            .clone()
            .or_else(|| self.side(change, change.new, "new").map(files::digest));
        match digest {
            // Git rewrites its index whenever it looks at the files.
            Some(_) if git::is_index(&change.path) => git::staged_digest(&path, &path) == digest,
            Some(_) => now.mode == new.mode && Self::read_text(&path).map(files::digest) == digest,
            None => now.looks_like(&new),
        }
    }

    /// Keeps the new files in [`Changes::kept_files`], and leaves the project alone. Unless they
    /// `are_needed`, the largest are dropped if the next tasks would lack room.
    pub fn set_aside(mut self, project: &Project, layer: &Path, are_needed: bool) -> Result<()> {
        if !are_needed {
            self.make_room(layer)?;
        }
        self.copy_texts(project, layer)?;
        self.keep_files(|change| layer.join(&change.path))?;
        self.save()?;
        self.shrink(project);
        Ok(())
    }

    pub(super) fn keep_files(&self, source: impl Fn(&Change) -> PathBuf) -> Result<()> {
        for change in self.list.iter().filter(|change| change.has_content()) {
            let from = source(change);
            let to = self.kept_files().join(&change.path);
            if FileState::of(&from).is_some() {
                to.parent().map_or(Ok(()), files::make_folder)?;
                fs::rename(&from, &to).at("keep", &from)?;
            }
        }
        Ok(())
    }

    fn make_room(&mut self, layer: &Path) -> Result<()> {
        let size = |change: &Change| {
            layer
                .join(&change.path)
                .symlink_metadata()
                .map_or(0, |about| about.blocks() * 512)
        };
        let mut sizes: Vec<(u64, &Path)> = self
            .list
            .iter()
            .filter(|change| change.has_content())
            .map(|change| (size(change), &*change.path))
            .collect();
        sizes.sort();
        let mut total: u64 = sizes.iter().map(|(bytes, _)| bytes).sum();
        let disk = rustix::fs::statvfs(layer)
            .map_err(io::Error::from)
            .at("measure", layer)?;
        let most = (disk.f_bavail * disk.f_frsize + total) / SHARE_OF_ROOM;
        let mut dropped = Vec::new();
        while let Some((bytes, path)) = sizes.pop().filter(|_| total > most) {
            // An overlay holds on to a file that is removed behind its back, but not to its
            // content.
            let file = layer.join(path);
            if FileState::of(&file).is_some_and(|state| state.is_file()) {
                let _ = fs::set_permissions(&file, fs::Permissions::from_mode(0o600))
                    .and_then(|()| File::create(&file));
            }
            fs::remove_file(file).at("remove", path)?;
            total -= bytes;
            dropped.push(path.display());
        }
        if !dropped.is_empty() {
            let names = text::clip(&text::join(dropped, ", "), 300).into_owned();
            self.warnings
                .push(format!("too large to keep on this disk: {names}"));
        }
        Ok(())
    }

    /// What a file held before the landing, if that is still kept.
    pub fn old_content(&self, project: &Project, path: &Path) -> Option<Vec<u8>> {
        let change = self
            .list
            .iter()
            .find(|change| change.path == path && change.way != Way::Append)?;
        let from_delta = || {
            let old = tempfile::NamedTempFile::new().ok()?;
            let [delta, new] =
                [self.delta_path(change), project.path(path)].map(|path| File::open(path).ok());
            delta::apply(&delta?, &new?, old.as_file())
                .ok()?
                .then(|| fs::read(old.path()).ok())?
        };
        fs::read(self.slot(change))
            .ok()
            .or_else(from_delta)
            .or_else(|| self.text_without(project, change))
    }

    /// Replaces whole copies by what differs in them. Whatever fails here only leaves a copy.
    pub fn shrink(&self, project: &Project) {
        for change in self
            .list
            .iter()
            .filter(|change| change.has_content() && change.old.is_some())
        {
            let slot = self.slot(change);
            // Renaming an old file back is what joins it to its other names again.
            let is_spare = |about: fs::Metadata| about.is_file() && about.nlink() == 1;
            let has_copy = self.stage == Stage::Landed && change.way != Way::Append;
            let has_copy = has_copy && slot.symlink_metadata().is_ok_and(is_spare);
            let is_replaced = self.shrink_text(change).unwrap_or(false)
                || (has_copy && self.write_delta(project, change).unwrap_or(false));
            if is_replaced && has_copy {
                let _ = fs::remove_file(slot);
            }
        }
    }

    fn shrink_text(&self, change: &Change) -> Result<bool> {
        let sides = self
            .side(change, change.old, "old")
            .zip(self.side(change, change.new, "new"));
        let Some((before, after)) = sides.filter(|(before, _)| before.len() > BLOCK_BYTES) else {
            return Ok(false);
        };
        let hunks = patch::between(&before, &after);
        if hunks.len() > before.len() / 2 + after.len().saturating_sub(before.len()) * 2
            || patch::take_out(&hunks, &after) != Some(before)
        {
            return Ok(false);
        }
        files::replace(&self.text_path(change, "diff"), &hunks)?;
        files::sync(&self.diff_data())?;
        for path in ["old", "new"].map(|ending| self.text_path(change, ending)) {
            fs::remove_file(&path).at("remove", &path)?;
        }
        Ok(true)
    }

    fn write_delta(&self, project: &Project, change: &Change) -> io::Result<bool> {
        let Some((old, new)) = change.old.zip(change.new.filter(FileState::is_file)) else {
            return Ok(false);
        };
        let real = project.path(&change.path);
        let is_as_landed = || FileState::of(&real).is_some_and(|now| now.looks_like(&new));
        if old.bytes < LEAST_DELTA_BYTES || new.bytes < old.bytes / 2 || !is_as_landed() {
            return Ok(false);
        }
        let draft = tempfile::NamedTempFile::new_in(self.undo_data())?;
        let is_small = delta::write(
            &File::open(self.slot(change))?,
            &File::open(&real)?,
            draft.as_file(),
            old.bytes / 2,
        )?;
        if !is_small || !is_as_landed() {
            return Ok(false);
        }
        draft.as_file().sync_data()?;
        draft.persist(self.delta_path(change))?;
        File::open(self.undo_data())?.sync_all().and(Ok(true))
    }
}
