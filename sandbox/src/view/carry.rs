//! Going on in a fresh view with the changes of an earlier one.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use landing::{Change, Changes, FileState, Way};
use system::{Context, Result, locked};

use super::copy;
use super::open::View;
use super::seen::{Seen, Writing};
use crate::trace::Reader;

impl View {
    /// What is known of these changes and of the files that are `outdated`, once a review has
    /// settled them.
    pub fn rebase(&self, list: &[Change], outdated: &[(PathBuf, Reader)]) -> Result<Seen> {
        let seen = self.seen();
        let draft = self.draft(&seen)?;
        let mut known = seen.clone();
        for path in outdated
            .iter()
            .map(|(path, _)| path)
            .chain(list.iter().map(|change| &change.path))
        {
            let mut used = draft.used(path);
            let real = self.layer().real(path);
            used.base = used
                .base
                .and_then(|_| Some(Changes::read_text(&real)?.into()));
            used.found = FileState::of(&real);
            known.uses.insert(path.clone(), used);
        }
        // A person's edit since the review must not pass for what was reviewed.
        for change in list.iter().rev().filter(|change| !change.is_of_folder()) {
            known.uses.entry(change.path.clone()).and_modify(|used| {
                used.found = change.old.or(used.found.filter(FileState::is_folder))
            });
        }
        Ok(known)
    }

    /// Goes on from an earlier view of the same attempt, whose new files are in `files`.
    pub fn carry_over(&self, list: &[Change], files: &Path, mut seen: Seen) -> Result<()> {
        for change in list {
            let start = self
                .make(change, &files.join(&change.path))
                .at("take over", &change.path)?;
            if let Some((start, used)) = start.zip(seen.uses.get_mut(&change.path)) {
                used.writing = Some(Writing::Appended(start));
            }
        }
        let mut own = locked(&self.watch.seen);
        *own = Seen {
            gap: own.gap.take().or(seen.gap),
            ..seen
        };
        Ok(())
    }

    /// Returns where the bytes begin that it appended, if it did.
    fn make(&self, change: &Change, from: &Path) -> io::Result<Option<u64>> {
        let top = &self.paths.top;
        let to = self.paths.top.join(&change.path);
        if change
            .path
            .ancestors()
            .skip(1)
            .any(|folder| !folder.as_os_str().is_empty() && top.join(folder).is_symlink())
        {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        match (FileState::of(&to), change.new) {
            (Some(now), Some(new)) if change.way == Way::Attributes && !now.is_link() => {
                return new.impose(&to).and(Ok(None));
            }
            (Some(now), _) if change.way == Way::Append && now.is_file() => {
                let mut file = File::options().append(true).open(&to)?;
                let start = file.metadata()?.len();
                return io::copy(&mut File::open(from)?, &mut file).and(Ok(Some(start)));
            }
            _ if matches!(change.way, Way::Attributes | Way::Append) => {
                return Err(io::ErrorKind::NotFound.into());
            }
            // One that has gained a file stays.
            (Some(now), None) if now.is_folder() => drop(fs::remove_dir(&to)),
            (Some(now), _) if !now.is_folder() => fs::remove_file(&to)?,
            _ => {}
        }
        let Some(new) = change.new else {
            return Ok(None);
        };
        fs::create_dir_all(if new.is_folder() {
            &to
        } else {
            to.parent().unwrap_or(top)
        })?;
        if new.is_link() {
            symlink(from.read_link()?, &to)?;
        } else if new.is_file() {
            copy::copy_file(from, &to, &from.metadata()?)?;
        }
        Ok(None)
    }
}
