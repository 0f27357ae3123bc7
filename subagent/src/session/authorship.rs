//! Which files are a model's work, so that whatever runs one gets no more rights than the model
//! had.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use landing::{Change, FileState, Way, git};
use sandbox::{Paths, View, is_cache};
use system::{Project, Result, files};
use task_core::model_scripts::{ModelScript, ModelScripts, is_code, runs_text};
use task_core::scripts_run_by;
use walkdir::WalkDir;

/// Nobody hands an interpreter a larger file that is named like data.
const MOST_PLAIN_BYTES: u64 = 256 << 10;

/// Whose the work in a session has been so far.
#[derive(Default)]
pub(crate) struct Authorship {
    pub has_model_worked: bool,
    /// What a person's command had changed in the view when an agent took over.
    persons: HashMap<PathBuf, Option<FileState>>,
    /// When a model's command began whose writes can be neither heard nor seen in a view, until it
    /// has come to its end.
    pub(super) unseen_since: Option<SystemTime>,
    /// Whether the task's own `run` or `check` was confined, and whether it was refused a write.
    pub was_confined: bool,
    pub was_refused: bool,
}

impl Authorship {
    /// An agent takes over from a person's command, and does not answer for what that wrote.
    pub(crate) fn hand_over(&mut self, view: Option<&View>) -> Result<()> {
        if let Some(view) = view
            && !self.has_model_worked
        {
            self.persons = view
                .changes(&view.entries()?)?
                .into_iter()
                .map(|change| (change.path, change.new))
                .collect();
        }
        Ok(())
    }

    pub(crate) fn is_models(&self, change: &Change) -> bool {
        let is_persons =
            self.persons
                .get(&change.path)
                .is_some_and(|then| match (then, &change.new) {
                    (Some(then), Some(now)) => then.looks_like(now),
                    (then, now) => then == now,
                });
        self.has_model_worked && !is_persons
    }

    fn has_written(&self, change: &Change) -> bool {
        self.is_models(change)
            && change.has_content()
            && !change.is_touch
            && git::folder_of(&change.path).is_none()
    }

    /// The model's files among those that are about to land from the view.
    pub(crate) fn scripts_among(
        &self,
        project: &Project,
        view: &View,
        list: &[Change],
        attempt: &Path,
    ) -> Vec<ModelScript> {
        let describe = |change: &Change| {
            let new = view.files().join(&change.path);
            let real = project.path(&change.path);
            let mut script = describe(project, &real, &new, attempt)?;
            if change.way == Way::Append {
                script.is_code |= is_code(&real);
                let is_small = real
                    .metadata()
                    .is_ok_and(|about| script.is_code || about.len() < MOST_PLAIN_BYTES);
                if !is_small {
                    return None;
                }
                // The view has only the new bytes by now, and the record is of the whole file.
                let parts = [real, new].map(|part| std::fs::read(part).unwrap_or_default());
                let whole = parts.concat();
                script.bytes = whole.len() as u64;
                script.sha256 = files::sha256_of(whole);
            }
            Some(script)
        };
        list.iter()
            .filter(|change| self.has_written(change))
            .filter_map(describe)
            .collect()
    }
}

/// `None` for a file that cannot be a script. Its content is at `located`.
pub(super) fn describe(
    project: &Project,
    real: &Path,
    located: &Path,
    attempt: &Path,
) -> Option<ModelScript> {
    let about = located
        .symlink_metadata()
        .ok()
        .filter(|about| about.is_file())?;
    let is_code = is_code(located);
    let is_own = Project::PROTECTED_FOLDERS
        .iter()
        .any(|own| real.starts_with(project.path(own)));
    if is_own
        || is_cache(real)
        || git::folder_of(real).is_some()
        || !(is_code || about.len() < MOST_PLAIN_BYTES)
    {
        return None;
    }
    let sha256 = files::sha256(located).ok()?;
    Some(ModelScript {
        path: project.relative(real),
        sha256,
        bytes: about.len(),
        written_at: jiff::Timestamp::new(about.ctime(), about.ctime_nsec() as i32).ok()?,
        attempt: project.relative(attempt),
        is_code,
        is_accepted: false,
    })
}

/// The project's files that have changed since then, for a command that could not be traced.
pub(super) fn changed_since(project: &Project, since: SystemTime) -> Vec<PathBuf> {
    let is_own = |path: &Path| {
        Project::PROTECTED_FOLDERS
            .iter()
            .chain(&[".git"])
            .any(|own| path.ends_with(own))
    };
    let since = since
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    let since = (
        since.as_secs().cast_signed(),
        i64::from(since.subsec_nanos()),
    );
    let changed = WalkDir::new(project.root())
        .into_iter()
        .filter_entry(|item| !is_own(item.path()))
        .flatten()
        .filter(|item| {
            item.metadata()
                .is_ok_and(|it| it.is_file() && (it.ctime(), it.ctime_nsec()) >= since)
        });
    changed.map(walkdir::DirEntry::into_path).collect()
}

/// The scripts that a person's command may not run with a person's rights.
pub(super) struct Suspects {
    pub paths: Arc<Paths>,
    recorded: ModelScripts,
    /// What a model has written in the view, from the root.
    unlanded: HashSet<PathBuf>,
    /// Whether the command runs text that it reads, so that any file may be a script.
    pub runs_text: bool,
}

impl Suspects {
    pub(super) fn of(
        project: &Project,
        paths: Arc<Paths>,
        view: Option<&View>,
        authorship: &Authorship,
        command: &str,
    ) -> Result<Self> {
        let mut unlanded = HashSet::new();
        if let Some(view) = view
            && authorship.has_model_worked
        {
            let changes = view.changes(&view.entries()?)?.into_iter();
            unlanded.extend(
                changes
                    .filter(|change| authorship.has_written(change))
                    .map(|change| change.path),
            );
        }
        let mut suspects = Self {
            paths,
            recorded: ModelScripts::read(project)?,
            unlanded,
            runs_text: false,
        };
        suspects.runs_text = !suspects.is_empty() && runs_text(command);
        Ok(suspects)
    }

    /// A shell script or a makefile that the command opens is a part of that command.
    pub(super) fn note_script(&mut self, real: &Path) {
        let is_shell =
            real.extension().is_some_and(|ending| ending == "sh") || real.ends_with("Makefile");
        if is_shell && !self.runs_text && real.starts_with(&self.paths.root) {
            let script =
                files::read(&self.paths.locate(real), MOST_PLAIN_BYTES).unwrap_or_default();
            self.runs_text = runs_text(&String::from_utf8_lossy(&script));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.recorded.is_empty() && self.unlanded.is_empty()
    }

    /// The name of the model's file at a path with no link on the way, and whether that is plainly
    /// code.
    pub(super) fn find(&self, real: &Path) -> Option<(String, bool)> {
        let inside = real.strip_prefix(&self.paths.root).unwrap_or(real);
        let name = inside.to_string_lossy().into_owned();
        let located = self.paths.locate(real);
        let is_code = if self.unlanded.contains(inside) {
            is_code(&located)
        } else {
            self.recorded.find(&name, &located)?.is_code || is_code(&located)
        };
        Some((name, is_code))
    }

    /// The first that a command plainly runs, if it starts in `folder`.
    pub(super) fn run_by(&self, command: &str, folder: &Path) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        let find = |script: &PathBuf| self.find(&self.paths.resolve(&folder.join(script)).ok()?);
        scripts_run_by(command)
            .iter()
            .find_map(find)
            .map(|(name, _)| name)
    }
}
