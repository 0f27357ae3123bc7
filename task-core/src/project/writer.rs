//! The one writer of the tables, figures and reports that Dawnboard puts among the user's files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use system::{Project, Result, files, invalid};

/// A view may throw a version away, so a few earlier ones still count as Dawnboard's.
const MOST_VERSIONS: usize = 8;

/// What was last written at a path, to tell that from a person's work.
#[derive(Default, Serialize, Deserialize)]
struct Written {
    path: String,
    digests: Vec<String>,
}

pub struct Writer<'a> {
    project: &'a Project,
    /// Holds a record for each path.
    records: PathBuf,
}

impl<'a> Writer<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self::with_records(project, project.runs().join("written"))
    }

    /// For a writer to whom other writers' files are strangers' too, as one board's tables are to
    /// another board.
    pub fn with_records(project: &'a Project, records: PathBuf) -> Self {
        Self { project, records }
    }

    /// Where the record of this path is kept. A caller may keep more beside it, under another
    /// ending.
    pub fn record_path(&self, path: &Path) -> PathBuf {
        self.records
            .join(files::digest(self.project.relative(path)))
    }

    /// The paths that still hold what was written there, from the project's root.
    pub fn unedited(&self) -> Result<Vec<String>> {
        let records = files::list(&self.records)?
            .filter_map(|name| files::read_json::<Written>(&self.records.join(name)));
        let is_unedited = |record: &Written| {
            std::fs::read(self.project.path(&record.path))
                .is_ok_and(|bytes| record.digests.contains(&files::digest(bytes)))
        };
        Ok(records
            .filter(is_unedited)
            .map(|record| record.path)
            .collect())
    }

    /// Refuses to replace a file that a task reads, unless that is one of Dawnboard's making.
    /// `reader` names such a task.
    pub fn check_not_input(
        &self,
        path: &Path,
        reader: impl FnOnce(&str) -> Option<String>,
    ) -> Result<()> {
        let name = self.project.relative(path);
        match (path.exists() && !self.record_path(path).exists())
            .then(|| reader(&name))
            .flatten()
        {
            Some(task) => Err(invalid!(
                "{name} is read by the task {task}; choose another name"
            )),
            None => Ok(()),
        }
    }

    /// Has the next write keep a copy, although the file is Dawnboard's.
    pub fn disown(&self, path: &Path) {
        let _ = std::fs::remove_file(self.record_path(path));
    }

    /// Writes the file at an absolute path. If that replaces a person's work, it returns the words
    /// that say where that is kept.
    pub fn write(&self, path: &Path, bytes: &[u8]) -> Result<Option<String>> {
        self.write_by(path, bytes, || files::replace(path, bytes))
    }

    /// The same where `replace` puts the bytes there.
    pub fn write_by(
        &self,
        path: &Path,
        bytes: &[u8],
        replace: impl FnOnce() -> Result<()>,
    ) -> Result<Option<String>> {
        let name = self.project.relative(path);
        let record_path = self.record_path(path);
        let record: Option<Written> = files::read_json(&record_path);
        let was_written = record.is_some();
        let mut digests = record.unwrap_or_default().digests;
        let old = files::optional(files::read(path, u64::MAX))?;
        let digest = files::digest(bytes);
        let is_current = old.as_deref() == Some(bytes);
        let mut said = None;
        if let Some(old) = old
            .filter(|old| !is_current && !old.is_empty() && !digests.contains(&files::digest(old)))
        {
            let backup = path.with_added_extension(format!("{}.bak", files::unique_name()));
            files::replace(&backup, &old)?;
            // The copy of a private file is private too.
            let _ = path
                .metadata()
                .and_then(|about| std::fs::set_permissions(&backup, about.permissions()));
            let why = if was_written {
                "was edited since it was last written"
            } else {
                "was here already"
            };
            said = Some(format!(
                "{name} {why}; it is kept as {}",
                self.project.relative(&backup)
            ));
        }
        if digests.last() != Some(&digest) {
            digests.push(digest);
            digests.drain(..digests.len().saturating_sub(MOST_VERSIONS));
            // It comes first, so that a crash makes no needless backup. Without it, as in a
            // sandbox, the next write makes one.
            let _ = files::replace_json(
                &record_path,
                &Written {
                    path: name,
                    digests,
                },
            );
            self.project.keep_out_of_git(&self.records);
        }
        if !is_current {
            replace()?;
        }
        Ok(said)
    }
}
