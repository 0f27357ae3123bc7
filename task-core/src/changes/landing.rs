//! The project's one landing lock, and what only its holder may do.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::change::Change;
use super::finished::Finished;
use super::record::{Changes, Side, Stage};
use crate::error::{Context, Result};
use crate::lock::Lock;
use crate::outcome::Outcome;
use crate::project::Project;
use crate::task::Task;
use crate::{fault, files, git};

/// A holder that takes longer has been stopped.
const PATIENCE: Duration = Duration::from_secs(60);

/// Taking it finishes whatever a dead holder left half done, so the project always starts out whole.
#[non_exhaustive]
pub struct Landing {
    pub(super) project: Project,
    /// While a landing is open, the lock's file names its attempt.
    lock: Lock,
}

/// What became of an attempt that did not report back.
#[non_exhaustive]
pub enum Recovery {
    /// It had not reached the commit point, so the project has none of its changes.
    Untouched,
    Landed(Box<Outcome>),
    /// Another holds the landing lock, and is finishing it.
    Busy,
}

fn lock_path(project: &Project) -> PathBuf {
    project.runs().join("landing.lock")
}

/// Names every attempt that has begun to land, one a line.
fn index_path(project: &Project) -> PathBuf {
    project.runs().join("landings.jsonl")
}

impl Landing {
    /// `None` while another holds it.
    pub fn try_take(project: &Project) -> Result<Option<Self>> {
        Lock::try_take(&lock_path(project))?.map(|lock| Self::holding(project, lock)).transpose()
    }

    pub fn take(project: &Project) -> Result<Self> {
        Self::holding(project, Lock::take(&lock_path(project), PATIENCE)?)
    }

    /// Whether the project may be showing half of a landing.
    pub fn is_open(project: &Project) -> bool {
        lock_path(project).metadata().is_ok_and(|about| about.len() > 0)
    }

    fn holding(project: &Project, lock: Lock) -> Result<Self> {
        let landing = Self { project: project.clone(), lock };
        if Self::is_open(project) {
            let attempt = files::read_text(&lock_path(project))?.unwrap_or_default();
            if let Some(mut changes) = Changes::load(&project.path(attempt))? {
                landing.carry_through(&mut changes)?;
            }
            landing.close()?;
        }
        Ok(landing)
    }

    /// Finishes what a dead holder left half done, unless a live one is at work.
    pub fn mend(project: &Project) -> Result<()> {
        if Self::is_open(project) { Self::try_take(project).map(drop) } else { Ok(()) }
    }

    fn close(&self) -> Result<()> {
        self.lock.file().set_len(0).at("write", &lock_path(&self.project))
    }

    /// Puts the changes in the project, and returns the outcome with anything that a person should know of that.
    /// The caller has made sure that they conflict with nothing, and has synced the files in `layer`.
    pub fn land(&self, mut changes: Changes, layer: &Path, finished: Finished) -> Result<Finished> {
        files::patiently(|| files::make_folder(&changes.undo_data()))?;
        for change in changes.list.iter().filter(|change| change.new.is_some() && !change.is_of_folder()) {
            let from = layer.join(&change.path);
            files::patiently(|| fs::rename(&from, changes.slot(change)).at("move", &from))?;
        }
        changes.undo_data().ancestors().take_while(|up| *up != self.project.root()).try_for_each(files::sync)?;
        let index = index_path(&self.project);
        files::patiently(|| files::append(&files::open_to_append(&index)?, &index, &self.attempt_name(&changes)))?;
        changes.finished = Some(finished.clone());
        self.commit(&mut changes, Stage::Landing)?;
        Ok(with_warnings(finished, &changes))
    }

    fn attempt_name(&self, changes: &Changes) -> String {
        self.project.relative(changes.folder.parent().unwrap_or(&changes.folder))
    }

    pub(super) fn commit(&self, changes: &mut Changes, stage: Stage) -> Result<()> {
        let name = self.attempt_name(changes);
        let point_at_it = || {
            let mut file = self.lock.file();
            file.write_all(name.as_bytes()).and_then(|()| file.sync_data()).at("write", &lock_path(&self.project))
        };
        files::patiently(|| self.close().and_then(|()| point_at_it()))?;
        fault::point("landing", "drafted");
        changes.stage = stage;
        changes.save()?;
        files::sync(&changes.folder)?;
        fault::point("landing", "committed");
        self.carry_through(changes)?;
        self.close()
    }

    fn carry_through(&self, changes: &mut Changes) -> Result<()> {
        let (mut steps, next, verb) = match changes.stage {
            Stage::Landing => (changes.list.clone(), Stage::Landed, ""),
            Stage::Undoing => (changes.reversal.clone(), Stage::Undone, "Undo "),
            Stage::Aside | Stage::Landed | Stage::Undone => return Ok(()),
        };
        for step in &mut steps {
            let slot = changes.slot(step);
            let why = match files::patiently(|| step.make(self.project.root(), &slot).at("write", &step.path)) {
                Ok(true) => None,
                Ok(false) => Some(format!("{} was edited at the last moment, and stays so", step.path.display())),
                Err(error) if error.is_disk_full() => return Err(error),
                // An error that lasts must not hold up every later landing.
                Err(error) => Some(error.to_string()),
            };
            if let Some(why) = why {
                step.is_left_out = true;
                let other = slot.exists().then(|| format!("; the other version is {}", self.project.relative(&slot)));
                changes.warnings.push(why + &other.unwrap_or_default());
            }
            fault::point("landing", "stepped");
        }
        let folders = steps.iter().filter_map(|step| Some(self.project.path(step.path.parent()?)));
        for folder in folders.chain([changes.undo_data()]).collect::<BTreeSet<_>>() {
            // One that is gone, or that may not be listed, cannot be synced.
            let _ = files::sync(&folder);
        }
        if let Some(message) = &changes.commit {
            let is_made = |step: &&Change| !step.is_left_out && !step.is_touch && !step.is_of_folder();
            let paths: Vec<&Path> = steps.iter().filter(is_made).map(|step| step.path.as_path()).collect();
            let failure = git::commit(&self.project, &paths, &format!("{verb}{message}")).err();
            changes.warnings.extend(failure.map(|why| format!("no commit was made: {why}")));
        }
        if next == Stage::Landed {
            changes.list = steps;
        }
        changes.stage = next;
        changes.save()?;
        fault::point("landing", "landed");
        Ok(())
    }

    /// Finishes the landing of the task's latest attempt, if it began one. It waits for the lock only if `is_patient`.
    pub fn recover(project: &Project, task: &Task, is_patient: bool) -> Result<Recovery> {
        let Some(mut changes) = Changes::of(project, task)? else { return Ok(Recovery::Untouched) };
        if changes.stage == Stage::Landing {
            let landing = if is_patient { Some(Self::take(project)?) } else { Self::try_take(project)? };
            let Some(landing) = landing else { return Ok(Recovery::Busy) };
            // Taking the lock has done it, unless the lock's file was lost.
            changes = Changes::of(project, task)?.unwrap_or(changes);
            if changes.stage == Stage::Landing {
                landing.commit(&mut changes, Stage::Landing)?;
            }
        }
        let finished = changes.finished.take().filter(|_| changes.stage == Stage::Landed);
        let outcome = finished.map(|finished| with_warnings(finished, &changes).seal(project, task));
        Ok(outcome.map_or(Recovery::Untouched, |outcome| Recovery::Landed(outcome.into())))
    }

    /// Where the landings so far end, for [`Landing::replaced_text`].
    pub fn position(&self) -> u64 {
        index_path(&self.project).metadata().map_or(0, |about| about.len())
    }

    /// What these files held at the time `since`, where a landing after `position` has replaced just that.
    pub fn replaced_text(
        project: &Project,
        paths: &BTreeSet<&Path>,
        position: u64,
        since: i64,
    ) -> Result<HashMap<PathBuf, Vec<u8>>> {
        let mut texts = HashMap::new();
        for (attempt, _) in files::lines_from::<String>(&index_path(project), position)? {
            let Ok(Some(changes)) = Changes::load(&project.path(attempt)) else { continue };
            for change in changes.list.iter().filter(|change| paths.contains(change.path.as_path())) {
                if change.old.is_some_and(|old| old.is_file() && old.changed < since) {
                    texts.extend(changes.text(change, Side::Before).map(|text| (change.path.clone(), text)));
                }
            }
        }
        Ok(texts)
    }
}

fn with_warnings(mut finished: Finished, changes: &Changes) -> Finished {
    for warning in &changes.warnings {
        finished.outcome.add_note(warning);
    }
    finished
}
