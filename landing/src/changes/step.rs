//! Making one change in the project, so that a second try after a crash does no harm.
//!
//! Each change has a slot: a name beside the record. The new file waits there, and the old one ends
//! up there. What the slot holds says whether the change has been made, whatever has happened to
//! the project since.

use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::{fs, io};

use system::{fault, files, os};

use super::change::{Change, Way};
use super::state::FileState;

/// Lines up to this much are appended by one call, so that another writer's do not fall among them.
const APPEND_BYTES: usize = 4 << 20;

impl Change {
    /// False if something else is in the way. That then stays, and so does the slot. `is_repeated`
    /// says that an earlier try may have got some way.
    pub(super) fn make(&mut self, root: &Path, slot: &Path, is_repeated: bool) -> io::Result<bool> {
        let (Some((old, new)), false) = (self.old.zip(self.new), self.way == Way::Rename) else {
            return self.rename(root, slot);
        };
        let Some(now) = FileState::within(root, &self.path) else {
            return Ok(self.is_touch);
        };
        let target = root.join(&self.path);
        let is_made = match self.way {
            Way::Append => return self.append(&target, slot, is_repeated),
            Way::InPlace => write_over(&target, slot, &old, &new)?,
            _ if now.looks_like(&old) => new.impose(&target).map(|()| true)?,
            // The time of a later write stands.
            _ => return Ok(self.is_touch || (now.mode == new.mode && is_repeated)),
        };
        // Another user's file has taken the time of now instead.
        if is_made && !is_repeated {
            self.new = FileState::of(&target)
                .filter(|now| now.bytes == new.bytes)
                .or(self.new);
        }
        Ok(is_made)
    }

    /// Whether a try that was cut short got as far as this change.
    pub(super) fn was_made(&self, root: &Path, slot: &Path) -> bool {
        let now = FileState::within(root, &self.path);
        let in_slot = FileState::of(slot);
        match (self.way, self.old, self.new) {
            (Way::Append, Some(old), _) => files::read_from(&root.join(&self.path), old.bytes)
                .and_then(|gained| {
                    Ok(part_written(&gained, &fs::read(slot)?, 0).1 == self.added_bytes())
                })
                .unwrap_or(false),
            (Way::Attributes, _, new) => now.map(|now| now.mode) == new.map(|new| new.mode),
            (_, _, new) if self.is_of_folder() => {
                now.is_some_and(|now| now.is_folder()) == new.is_some()
            }
            (_, Some(old), _) => in_slot.is_some_and(|kept| kept.looks_like(&old)),
            (_, None, _) => in_slot.is_none(),
        }
    }

    fn append(&mut self, target: &Path, slot: &Path, is_repeated: bool) -> io::Result<bool> {
        if !FileState::of(target).is_some_and(|now| now.is_file()) {
            return Ok(false);
        }
        let mut file = File::options()
            .append(true)
            .custom_flags(nix::libc::O_NOFOLLOW)
            .open(target)?;
        let before = FileState::from(&file.metadata()?);
        let added = self.added_bytes();
        let (start, written) = match self
            .old
            .filter(|old| is_repeated && old.bytes < before.bytes)
        {
            Some(old) => part_written(
                &files::read_from(target, old.bytes)?,
                &fs::read(slot)?,
                old.bytes,
            ),
            None => (before.bytes, 0),
        };
        let mut rest = File::open(slot)?;
        rest.seek(SeekFrom::Start(written))?;
        let mut rest = BufReader::with_capacity(APPEND_BYTES.min(added as usize + 1), rest);
        io::copy(&mut rest, &mut file)
            .and_then(|_| file.flush())
            .and_then(|()| file.sync_data())?;
        let after = FileState::from(&file.metadata()?);
        let old = self.old.filter(|old| old.bytes == start).unwrap_or(before);
        (self.old, self.new) = (
            Some(FileState {
                bytes: start,
                ..old
            }),
            Some(FileState {
                bytes: start + added,
                ..after
            }),
        );
        Ok(true)
    }

    fn rename(&self, root: &Path, slot: &Path) -> io::Result<bool> {
        let target = root.join(&self.path);
        let spare = slot.with_extension("old");
        if FileState::of(&spare).is_some() {
            finish_swap(slot, &spare, &target)?;
        }
        let is_there = |state: &FileState| {
            FileState::within(root, &self.path).is_some_and(|now| now.looks_like(state))
        };
        match (&self.old, &self.new, FileState::of(slot)) {
            (None, Some(new), _) if new.is_folder() => {
                if !is_there(new) {
                    make_folders(root, &self.path)?;
                    // Its files are still to come. A later change takes any of these rights away.
                    fs::set_permissions(&target, fs::Permissions::from_mode(new.mode | 0o700))?;
                }
                Ok(true)
            }
            (Some(old), None, _) if old.is_folder() => {
                // One that somebody has put a file in stays.
                let _ = is_there(old).then(|| fs::remove_dir(&target));
                Ok(true)
            }
            (None, _, None) => Ok(true),
            (None, _, Some(_)) => {
                make_folders(root, self.path.parent().unwrap_or(Path::new("")))?;
                match os::rename_new(slot, &target) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
                    renamed => renamed.and(Ok(true)),
                }
            }
            (Some(old), None, in_slot) => {
                if in_slot.is_none() && !is_there(old) {
                    return Ok(FileState::within(root, &self.path).is_none());
                }
                if in_slot.is_none() {
                    os::rename_new(&target, slot)?;
                }
                // An edit may have slipped in between the look and the rename.
                let is_intact = FileState::of(slot).is_some_and(|taken| taken.looks_like(old));
                Ok(is_intact || os::rename_new(slot, &target).map(|()| false)?)
            }
            (Some(old), Some(new), in_slot) => {
                let is_new = |state: FileState| {
                    state.inode == new.inode || (state.looks_like(new) && !old.looks_like(new))
                };
                if in_slot.is_some_and(is_new) {
                    if !is_there(old) {
                        return Ok(false);
                    }
                    swap(slot, &spare, &target)?;
                }
                let is_intact = FileState::of(slot).is_some_and(|taken| taken.looks_like(old));
                if !is_intact && is_there(new) {
                    swap(slot, &spare, &target)?;
                }
                Ok(is_intact)
            }
        }
    }
}

/// Where `added` begins and how much of it is there, given what a file has `gained` after its first
/// `length` bytes.
fn part_written(gained: &[u8], added: &[u8], length: u64) -> (u64, u64) {
    match memchr::memmem::find(gained, added) {
        Some(at) => (length + at as u64, added.len() as u64),
        None if added.starts_with(gained) => (length, gained.len() as u64),
        None => (length + gained.len() as u64, 0),
    }
}

/// Saves the old bytes first, and puts them in the slot last.
fn write_over(target: &Path, slot: &Path, old: &FileState, new: &FileState) -> io::Result<bool> {
    let is_old = |path: &Path| FileState::of(path).is_some_and(|now| now.looks_like(old));
    let saved = slot.with_extension("saved");
    if !saved.exists() {
        if is_old(slot) && FileState::of(slot).is_some_and(|kept| kept.inode != new.inode) {
            return Ok(true);
        }
        let draft = slot.with_extension("saving");
        let _ = fs::remove_file(&draft);
        if is_old(target) {
            fs::copy(target, &draft)
                .and_then(|_| old.impose(&draft))
                .and_then(|()| File::open(&draft)?.sync_all())?;
        }
        if !is_old(target) || !draft.exists() {
            return Ok(false);
        }
        fs::rename(&draft, &saved)?;
        slot.parent()
            .map_or(Ok(()), |folder| File::open(folder)?.sync_all())?;
    } else if !files::starts_with(&saved, target)? && !files::starts_with(slot, target)? {
        return Ok(false);
    }
    if old.mode & 0o200 == 0 {
        fs::set_permissions(target, fs::Permissions::from_mode(old.mode | 0o200))?;
    }
    let mut file = File::options()
        .write(true)
        .truncate(true)
        .custom_flags(nix::libc::O_NOFOLLOW)
        .open(target)?;
    fault::point("landing", "emptied");
    io::copy(&mut File::open(slot)?, &mut file)?;
    new.impose(target).and_then(|()| file.sync_all())?;
    fs::rename(&saved, slot).and(Ok(true))
}

/// Never through a link, which could lead out of the project.
fn make_folders(root: &Path, folder: &Path) -> io::Result<()> {
    let mut path = root.to_owned();
    for part in folder {
        path.push(part);
        if !FileState::of(&path).is_some_and(|state| state.is_folder()) {
            fs::create_dir(&path)?;
        }
    }
    Ok(())
}

fn swap(slot: &Path, spare: &Path, target: &Path) -> io::Result<()> {
    if !os::exchange(slot, target)? {
        fs::rename(target, spare)?;
        finish_swap(slot, spare, target)?;
    }
    Ok(())
}

/// The last two of the three renames that stand in for an exchange.
fn finish_swap(slot: &Path, spare: &Path, target: &Path) -> io::Result<()> {
    if FileState::of(slot).is_some() {
        os::rename_new(slot, target)?;
    }
    fs::rename(spare, slot)
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;

    /// A project whose file `a` is about to be replaced from a slot.
    fn replacement() -> (tempfile::TempDir, Change, [PathBuf; 2]) {
        let root = tempfile::tempdir().unwrap();
        let [target, slot] = ["a", "0"].map(|name| root.path().join(name));
        fs::write(&target, "old")
            .and_then(|()| fs::write(&slot, "newer"))
            .unwrap();
        let change = Change::new("a".as_ref(), FileState::of(&target), FileState::of(&slot));
        (root, change, [target, slot])
    }

    #[test]
    fn a_swap_by_three_renames_is_finished_from_any_point() {
        for renames_made in 0..=3 {
            let (root, mut change, [target, slot]) = replacement();
            let spare = slot.with_extension("old");
            for (from, to) in [(&target, &spare), (&slot, &target), (&spare, &slot)]
                .into_iter()
                .take(renames_made)
            {
                fs::rename(from, to).unwrap();
            }
            assert!(change.make(root.path(), &slot, true).unwrap());
            assert_eq!(
                [target, slot].map(|path| fs::read_to_string(path).unwrap()),
                ["newer", "old"]
            );
        }
    }

    #[test]
    fn an_edit_that_slips_in_just_before_the_swap_is_put_back() {
        let (root, mut change, [target, slot]) = replacement();
        fs::write(&target, "a person's").unwrap();
        swap(&slot, &slot.with_extension("old"), &target).unwrap();
        for _ in 0..2 {
            assert!(!change.make(root.path(), &slot, true).unwrap());
            assert_eq!(fs::read_to_string(&target).unwrap(), "a person's");
            assert_eq!(fs::read_to_string(&slot).unwrap(), "newer");
        }
    }

    #[test]
    fn an_append_that_was_cut_short_is_finished_and_never_doubled() {
        for (gained, whole) in [
            ("", "a\n"),
            ("a", "a\n"),
            ("a\n", "a\n"),
            ("b\n", "b\na\n"),
            ("b\na\nc\n", "b\na\nc\n"),
        ] {
            let (root, mut change, [target, slot]) = replacement();
            change.way = Way::Append;
            fs::write(&slot, "a\n")
                .and_then(|()| fs::write(&target, format!("old{gained}")))
                .unwrap();
            assert!(change.make(root.path(), &slot, true).unwrap());
            assert_eq!(fs::read_to_string(&target).unwrap(), format!("old{whole}"));
        }
    }
}
