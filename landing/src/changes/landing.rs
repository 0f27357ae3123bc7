//! The project's one landing lock, and what only its holder may do.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use system::{Context, Lock, Project, Result, fault, files, invalid, text};
use task_core::{Outcome, Task};

use super::authorship;
use super::change::Change;
use super::finished::Finished;
use super::history::index_path;
use super::record::{Changes, Refusal, Stage};
use super::reversal::Reversal;
use super::shelf::Shelf;

/// A holder that takes longer has been stopped.
const PATIENCE: Duration = Duration::from_secs(60);

/// Taking it finishes whatever a dead holder left half done, so the project always starts out
/// whole.
pub struct Landing {
    project: Project,
    /// While a landing is open, the lock's file names its attempt.
    lock: Lock,
}

/// What became of an attempt that did not report back.
pub enum Recovery {
    /// The project has none of its changes.
    Untouched,
    /// Its changes have landed, or wait for review.
    Ended(Box<Outcome>),
    /// Another holds the landing lock, and is finishing it.
    Busy,
}

fn lock_path(project: &Project) -> PathBuf {
    project.runs().join("landing.lock")
}

impl Landing {
    /// `None` while another holds it, and always inside a view, where changes would be made to the wrong files.
    pub fn try_take(project: &Project) -> Result<Option<Self>> {
        if project.is_seen_in_view() {
            return Ok(None);
        }
        Lock::try_take(&lock_path(project))?
            .map(|lock| Self::holding(project, lock))
            .transpose()
    }

    pub fn take(project: &Project) -> Result<Self> {
        if project.is_seen_in_view() {
            return Err(invalid!(
                "this cannot be done in a task's private view; give the task `private_view: false`"
            ));
        }
        Self::holding(project, Lock::take(&lock_path(project), PATIENCE)?)
    }

    /// Whether the project may be showing half of a landing.
    pub fn is_open(project: &Project) -> bool {
        lock_path(project)
            .metadata()
            .is_ok_and(|about| about.len() > 0)
    }

    fn holding(project: &Project, lock: Lock) -> Result<Self> {
        let landing = Self {
            project: project.clone(),
            lock,
        };
        if Self::is_open(project) {
            let attempt = files::read_text(&lock_path(project))?.unwrap_or_default();
            if let Some(mut changes) = Changes::load(&project.path(attempt))? {
                landing.carry_through(&mut changes, true)?;
            }
            landing.close()?;
        }
        Ok(landing)
    }

    /// Finishes what a dead holder left half done, unless a live one is at work.
    pub fn mend(project: &Project) -> Result<()> {
        if Self::is_open(project) {
            Self::try_take(project).map(drop)
        } else {
            Ok(())
        }
    }

    fn close(&self) -> Result<()> {
        self.lock
            .file()
            .set_len(0)
            .at("write", &lock_path(&self.project))
    }

    /// Puts the changes in the project, and returns the outcome with anything that a person should
    /// know of that. If one cannot be made, none is. The caller has made sure that they conflict
    /// with nothing, and has synced `layer`.
    pub fn land(
        &self,
        changes: &mut Changes,
        layer: &Path,
        finished: Finished,
    ) -> Result<Result<Finished, Refusal>> {
        changes.copy_texts(&self.project, layer)?;
        files::retry_if_disk_full(|| files::make_folder(&changes.undo_data()))?;
        for change in changes.list.iter().filter(|change| change.has_content()) {
            let from = layer.join(&change.path);
            files::retry_if_disk_full(|| {
                fs::rename(&from, changes.slot(change)).at("move", &from)
            })?;
        }
        changes
            .undo_data()
            .ancestors()
            .take_while(|up| *up != self.project.root())
            .try_for_each(files::sync)?;
        let index = index_path(&self.project);
        files::retry_if_disk_full(|| files::append_to(&index, &self.attempt_name(changes)))?;
        changes.finished = Some(finished.clone());
        self.commit(changes, Stage::Landing)?;
        Ok(changes
            .refusal
            .clone()
            .map_or_else(|| Ok(with_warnings(finished, changes)), Err))
    }

    /// Undoes what the attempt landed. The inner error lists the paths that have changed since, and
    /// then nothing is undone.
    pub fn undo(&self, attempt: &Path) -> Result<Result<Changes, Vec<String>>> {
        let mut changes = Changes::load(attempt)?
            .ok_or_else(|| invalid!("{} changed no file", attempt.display()))?;
        if changes.stage == Stage::Undoing {
            self.commit(&mut changes, Stage::Undoing)?;
        }
        if changes.stage != Stage::Landed {
            return Ok(Ok(changes));
        }
        let Reversal {
            steps,
            mut in_the_way,
        } = Reversal::of(&self.project, &changes)?;
        if !in_the_way.is_empty() {
            drop_drafts(&changes, &steps);
            in_the_way.sort();
            return Ok(Err(in_the_way
                .iter()
                .map(|path| text::line(&path.to_string_lossy()))
                .collect()));
        }
        changes.reversal = steps;
        changes.warnings.clear();
        authorship::carry_over(&self.project, &changes)?;
        self.commit(&mut changes, Stage::Undoing)
            .and(Ok(Ok(changes)))
    }

    fn attempt_name(&self, changes: &Changes) -> String {
        self.project
            .relative(changes.folder.parent().unwrap_or(&changes.folder))
    }

    fn commit(&self, changes: &mut Changes, stage: Stage) -> Result<()> {
        let name = self.attempt_name(changes);
        let point_at_it = || {
            let mut file = self.lock.file();
            file.write_all(name.as_bytes())
                .and_then(|()| file.sync_data())
                .at("write", &lock_path(&self.project))
        };
        files::retry_if_disk_full(|| self.close().and_then(|()| point_at_it()))?;
        fault::point("landing", "drafted");
        let is_repeated = std::mem::replace(&mut changes.stage, stage) == stage;
        changes.save()?;
        files::sync(&changes.folder)?;
        fault::point("landing", "committed");
        self.carry_through(changes, is_repeated)?;
        self.close()
    }

    fn carry_through(&self, changes: &mut Changes, is_repeated: bool) -> Result<()> {
        match changes.stage {
            Stage::Landing => self.go_forward(changes, is_repeated)?,
            Stage::Undoing => self.go_back(changes, is_repeated)?,
            Stage::Aside | Stage::Proposed | Stage::Landed | Stage::Undone => return Ok(()),
        }
        changes.save()?;
        if changes.stage == Stage::Aside {
            // They are only kept to be looked at.
            let _ = changes.keep_files(|change| changes.slot(change));
        }
        drop_drafts(changes, &changes.reversal);
        fault::point("landing", "landed");
        Ok(())
    }

    fn go_forward(&self, changes: &mut Changes, is_repeated: bool) -> Result<()> {
        let root = self.project.root();
        let mut steps = changes.list.clone();
        for step in &mut steps {
            if changes.refusal.is_none() {
                changes.refusal = self.make(changes, step, is_repeated)?;
            }
            // An earlier try may have got further than this one does.
            step.is_left_out = changes.refusal.is_some()
                && !(is_repeated && step.was_made(root, &changes.slot(step)));
        }
        self.sync(changes, &steps);
        changes.list = steps;
        if changes.refusal.is_none() {
            changes.stage = Stage::Landed;
            changes.commit_to_git(&self.project, is_repeated);
            return Ok(());
        }
        let Reversal { steps, in_the_way } = Reversal::of(&self.project, changes)?;
        let stays = |path: &PathBuf| {
            format!(
                "{} was edited after it had landed, and stays so",
                path.display()
            )
        };
        changes.warnings.extend(in_the_way.iter().map(stays));
        (changes.reversal, changes.stage) = (steps, Stage::Undoing);
        changes.save()?;
        self.go_back(changes, false)
    }

    fn go_back(&self, changes: &mut Changes, is_repeated: bool) -> Result<()> {
        let mut steps = changes.reversal.clone();
        for step in &mut steps {
            let why = match self.make(changes, step, is_repeated)? {
                None => continue,
                Some(Refusal::Edited(name)) => {
                    format!("{name} was edited at the last moment, and stays so")
                }
                Some(Refusal::Error(why)) => why,
            };
            step.is_left_out = true;
            let slot = changes.slot(step);
            let other = slot
                .exists()
                .then(|| format!("; the other version is {}", self.project.relative(&slot)));
            changes.warnings.push(why + &other.unwrap_or_default());
        }
        self.sync(changes, &steps);
        changes.reversal = steps;
        if changes.refusal.is_some() {
            changes.stage = Stage::Aside;
            changes
                .list
                .iter_mut()
                .for_each(|change| change.is_left_out = false);
        } else {
            changes.stage = Stage::Undone;
            changes.commit_to_git(&self.project, is_repeated);
        }
        Ok(())
    }

    fn make(
        &self,
        changes: &Changes,
        step: &mut Change,
        mut is_repeated: bool,
    ) -> Result<Option<Refusal>> {
        let slot = changes.slot(step);
        let path = step.path.clone();
        let made = files::retry_if_disk_full(|| {
            step.make(
                self.project.root(),
                &slot,
                std::mem::replace(&mut is_repeated, true),
            )
            .at("write", &path)
        });
        fault::point("landing", "stepped");
        match made {
            Ok(is_made) => Ok((!is_made).then(|| Refusal::Edited(path.display().to_string()))),
            Err(error) if error.is_disk_full() => Err(error),
            // An error that lasts must not hold up every later landing.
            Err(error) => Ok(Some(Refusal::Error(error.to_string()))),
        }
    }

    fn sync(&self, changes: &Changes, steps: &[Change]) {
        let folders = steps
            .iter()
            .filter_map(|step| Some(self.project.path(step.path.parent()?)));
        for folder in folders
            .chain([changes.undo_data()])
            .collect::<BTreeSet<_>>()
        {
            // One that is gone, or that may not be listed, cannot be synced.
            let _ = files::sync(&folder);
        }
    }

    /// Finishes the landing of the task's latest attempt, if it began one. It waits for the lock
    /// only if `is_patient`.
    pub fn recover(project: &Project, task: &Task, is_patient: bool) -> Result<Recovery> {
        if let Some(outcome) = Shelf::unrecorded(project, task)? {
            return Ok(Recovery::Ended(outcome.into()));
        }
        let Some(mut changes) = Changes::of(project, task)? else {
            return Ok(Recovery::Untouched);
        };
        let is_open = |changes: &Changes| matches!(changes.stage, Stage::Landing | Stage::Undoing);
        if is_open(&changes) {
            let landing = if is_patient {
                Some(Self::take(project)?)
            } else {
                Self::try_take(project)?
            };
            let Some(landing) = landing else {
                return Ok(Recovery::Busy);
            };
            // Taking the lock has done it, unless the lock's file was lost.
            changes = Changes::of(project, task)?.unwrap_or(changes);
            if is_open(&changes) {
                let stage = changes.stage;
                landing.commit(&mut changes, stage)?;
            }
        }
        let finished = changes
            .finished
            .take()
            .filter(|_| changes.stage == Stage::Landed);
        let outcome =
            finished.map(|finished| with_warnings(finished, &changes).seal(project, task));
        Ok(outcome.map_or(Recovery::Untouched, |outcome| {
            Recovery::Ended(outcome.into())
        }))
    }
}

/// Removes the whole files that were only put together for a reversal.
fn drop_drafts(changes: &Changes, steps: &[Change]) {
    for step in steps
        .iter()
        .filter(|step| step.slot >= changes.list.len() && !step.is_left_out)
    {
        let _ = fs::remove_file(changes.slot(step));
    }
}

fn with_warnings(mut finished: Finished, changes: &Changes) -> Finished {
    for warning in &changes.warnings {
        finished.outcome.add_note(warning);
    }
    finished
}
