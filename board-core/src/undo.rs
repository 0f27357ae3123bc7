//! A person takes back what a task changed.

use std::path::PathBuf;

use task_core::changes::{Changes, Landing, Stage};
use task_core::{BlockedKind, Result, State, Task, TaskId, files, invalid};

use crate::board::{self, Board};
use crate::locked_task::Durability;

impl Board {
    /// Puts back the files as they were before the task's latest landing. A done task becomes cancelled, since its
    /// result no longer stands. The inner error lists the paths that have changed since; nothing is then undone.
    pub fn undo(&self, id: &TaskId) -> Result<Result<(Task, Changes), Vec<String>>> {
        let mut held = self.take_resting(id)?;
        let landing = Landing::take(&self.project)?;
        let landings = self.changes(&held.task.id)?.into_iter().map(|(attempt, changes)| (attempt, changes.stage));
        let landings: Vec<_> = landings.filter(|(_, stage)| *stage != Stage::Aside).collect();
        let Some((attempt, stage)) = landings.last().cloned() else {
            return Err(invalid!(
                "{id} has landed no change, so there is nothing to undo; only a task that passes in a private view can be undone"
            ));
        };
        let is_latest = held.task.progress.meta.folder.as_ref().is_some_and(|name| self.project.path(name) == attempt);
        // The files go back first, so after a kill in between only this part is left to do.
        let is_standing = is_latest && held.task.progress.state == State::Done;
        if stage == Stage::Undone && !is_standing {
            return Err(invalid!("{id} is already undone; `orchestrator task retry {id}` runs it again"));
        }
        let changes = match landing.undo(&attempt)? {
            Ok(changes) => changes,
            Err(in_the_way) => return Ok(Err(in_the_way)),
        };
        if held.task.progress.state == State::Done {
            held.task.progress.block(BlockedKind::Cancelled, "undone by the user");
            board::normalise(&mut held.task);
            held.commit("undone", None, Durability::Visible)?;
        }
        Ok(Ok((held.task, changes)))
    }

    /// The folder and the changes of each of the task's attempts that made any in a private view, oldest first.
    pub fn changes(&self, id: &TaskId) -> Result<Vec<(PathBuf, Changes)>> {
        let logs = self.logs(id);
        let mut attempts: Vec<PathBuf> = files::list(&logs)?.map(|name| logs.join(name)).collect();
        attempts.sort();
        let mut all = Vec::new();
        for attempt in attempts.into_iter().filter(|attempt| attempt.is_dir()) {
            all.extend(Changes::load(&attempt)?.map(|changes| (attempt, changes)));
        }
        Ok(all)
    }
}
