//! Writing a batch of new, changed and removed tasks, all of it or none.
//!
//! The batch is written to `.staging/` and synced. Renaming that folder to `.adding/` is the commit
//! point: from then on, whoever finds it moves the rest into place. Tasks appear after their
//! dependencies, so none is ever seen missing. While a batch changes tasks, `.updating` keeps
//! anyone from claiming one.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use system::{Context, Lock, Result, files, invalid, os};
use task_core::{State, Task};

use crate::store::board::Board;
use crate::store::history::Entry;
use crate::store::{board, fault, history, locked_task};

pub(crate) const UPDATING: &str = ".updating";
/// Leads the name of a staged change, which so sorts after every new task.
const CHANGE: &str = "change-";
const REMOVE: &str = "remove-";
pub(crate) const ADDING: &str = ".adding";
const PATIENCE: Duration = Duration::from_secs(120);
/// Above this many files, one sync of the file system is quicker than one for each.
const FEW: usize = 16;

/// Each task is given with its `order`; 0 leaves a changed one where it is.
pub(crate) struct Batch<'a> {
    /// Dependencies first.
    pub new: Vec<(i64, &'a Task)>,
    pub changed: Vec<(i64, &'a Task)>,
    pub removed: &'a [Task],
}

impl Board {
    /// Waits for other adders, and finishes what a dead one left.
    pub(crate) fn take_turn(&self) -> Result<Lock> {
        let turn = Lock::take(&self.folder.join(".add.lock"), PATIENCE)?;
        self.publish(&HashMap::new()).and(Ok(turn))
    }

    /// Whether a batch is changing tasks, so that none can be claimed for now.
    pub fn is_updating(&self) -> bool {
        self.folder.join(UPDATING).exists()
    }

    pub(crate) fn is_adding(&self) -> bool {
        self.folder.join(ADDING).exists() || self.is_updating()
    }

    pub(crate) fn write_batch(&self, batch: &Batch) -> Result<()> {
        let changed: Vec<&Task> = batch
            .changed
            .iter()
            .map(|(_, task)| *task)
            .chain(batch.removed)
            .collect();
        if batch.new.is_empty() && changed.is_empty() {
            return Ok(());
        }
        let staged = self
            .hold_back_claims(&changed)
            .and_then(|()| self.stage(batch));
        let staged = staged.inspect_err(|_| {
            let _ = fs::remove_dir_all(self.folder.join(".staging"));
            let _ = fs::remove_file(self.folder.join(UPDATING));
        })?;
        files::sync(&self.folder)?;
        fault::point("added", "committed");
        self.publish(&staged).map_err(|error| {
            invalid!("{error}; the tasks are accepted, and appear once that is mended")
        })
    }

    /// A claim looks for the marker under its task's lock, so once each lock has been free, none of
    /// these can start.
    fn hold_back_claims(&self, changed: &[&Task]) -> Result<()> {
        if !changed.is_empty() {
            files::write(&self.folder.join(UPDATING), b"")?;
        }
        for Task { id, .. } in changed {
            self.take(id, |_| {
                Err(invalid!(
                    "{id} would change, but it is running; nothing was changed. Wait for it or \
                     cancel it first"
                ))
            })?;
        }
        Ok(())
    }

    /// Returns what it has committed, by file name.
    fn stage(
        &self,
        Batch {
            new,
            changed,
            removed,
        }: &Batch,
    ) -> Result<HashMap<String, Task>> {
        let staging = self.folder.join(".staging");
        let now = Timestamp::now();
        files::optional(fs::remove_dir_all(&staging).at("remove", &staging))?;
        let is_few = new.len() + changed.len() + removed.len() <= FEW;
        let mut staged = HashMap::new();
        let mut write = |name: String, task: Task| {
            let path = staging.join(&name);
            let file = files::write(&path, &locked_task::render(&task)?)?;
            staged.insert(name, task);
            fault::point("added", "drafted");
            if is_few {
                file.sync_data().at("sync", &path)
            } else {
                Ok(())
            }
        };
        for (turn, (order, task)) in new.iter().enumerate() {
            let mut task = (*task).clone();
            task.progress.created_at = Some(now);
            task.progress.meta.order = *order;
            board::normalise(&mut task);
            write(format!("{turn:09}"), task)?;
        }
        for (turn, (order, task)) in changed.iter().enumerate() {
            let mut task = (*task).clone();
            task.progress.meta.order = *order;
            write(format!("{CHANGE}{turn:09}"), task)?;
        }
        for (turn, task) in removed.iter().enumerate() {
            write(format!("{REMOVE}{turn:09}"), task.clone())?;
        }
        if is_few {
            files::sync(&staging)
        } else {
            os::sync_all(&staging).at("sync", &staging)
        }?;
        fs::rename(&staging, self.folder.join(ADDING))
            .at("rename", &staging)
            .and(Ok(staged))
    }

    /// Moves a committed batch into place. `known` saves reading back what this process has just
    /// written.
    fn publish(&self, known: &HashMap<String, Task>) -> Result<()> {
        let adding = self.folder.join(ADDING);
        let allow_claims = || files::remove(&self.folder.join(UPDATING)).map(drop);
        if !adding.exists() {
            return allow_claims();
        }
        let mut names: Vec<String> = files::list(&adding)?.collect();
        names.sort();
        for name in &names {
            let staged = adding.join(name);
            let task = match known.get(name) {
                Some(task) => Cow::Borrowed(task),
                None => files::read_json(&staged)
                    .and_then(|stored| super::upgrade::read(stored, None).ok())
                    .map(Cow::Owned)
                    .ok_or_else(|| invalid!("{} is damaged; remove it", staged.display()))?,
            };
            if name.starts_with(CHANGE) {
                self.update(&task)?;
                continue;
            }
            if name.starts_with(REMOVE) {
                if matches!(self.get(&task.id), Ok(Some(_))) {
                    self.remove(&task.id)?;
                }
                continue;
            }
            let history = self.history_path(&task.id);
            let lock = Lock::take(&history, PATIENCE)?;
            if State::ALL
                .into_iter()
                .any(|state| self.has(state, &task.id))
            {
                self.set_aside(&staged, &board::file_name(task.progress.state, &task.id))?;
                continue;
            }
            let by = task.progress.meta.added_by.as_deref().or(Some("user"));
            files::append(
                lock.file(),
                &history,
                &Entry::now(history::ADDED, by, Some(&task)),
            )?;
            fault::point("added", "recorded");
            os::rename_new(&staged, &self.path(task.progress.state, &task.id))
                .at("rename", &staged)?;
            fault::point("added", "renamed");
        }
        // Each task is durable under one name or the other; its history must be too before a worker
        // leans on it.
        if names.len() > FEW || known.is_empty() {
            os::sync_all(&self.folder).at("sync", &self.folder)?;
        } else {
            known
                .values()
                .try_for_each(|task| files::sync(&self.history_path(&task.id)))?;
            files::sync(&self.folder.join(".log"))?;
            files::sync(&self.folder)?;
        }
        fs::remove_dir_all(&adding)
            .at("remove", &adding)
            .and_then(|()| allow_claims())
    }

    /// Finishes a batch whose adder died. True while a live one is still at work.
    pub fn finish_adding(&self) -> Result<bool> {
        if !self.is_adding() {
            return Ok(false);
        }
        match Lock::try_take(&self.folder.join(".add.lock"))? {
            Some(_turn) => self.publish(&HashMap::new()).map(|()| false),
            None => Ok(true),
        }
    }
}
