//! A person takes back what a task changed.

use std::path::{Path, PathBuf};

use landing::{Changes, Landing, Shelf, Stage};
use system::{Context, Result, TaskId, files, invalid};
use task_core::{BlockedKind, State, Task};

use crate::store::board;
use crate::store::board::Board;
use crate::store::locked_task::{Durability, Hold, LockedTask};

/// Has a file for each task whose undo has begun, which names the attempt.
const UNDOING: &str = ".undoing";

impl Board {
    /// Puts back the files as they were before the task's latest landing. A done task becomes
    /// cancelled, since its result no longer stands. The inner error lists the paths that have
    /// changed since; nothing is then undone.
    pub fn undo(&self, id: &TaskId) -> Result<Result<(Task, Changes), Vec<String>>> {
        let mut held = self.take_resting(id)?;
        let landing = Landing::take(&self.project)?;
        let mut attempts = self.changes(&held.task.id)?.into_iter();
        let Some((attempt, landed)) = attempts.rfind(|(_, it)| it.stage != Stage::Aside) else {
            return Err(invalid!(
                "{id} has landed no change, so there is nothing to undo; only a task that passes \
                 in a private view can be undone"
            ));
        };
        if landed.stage == Stage::Undone {
            return Err(invalid!(
                "{id} is already undone; `orchestrator task retry {id}` runs it again"
            ));
        }
        let mark = self.folder.join(UNDOING).join(held.task.id.as_str());
        files::write(&mark, self.project.relative(&attempt).as_bytes())?
            .sync_data()
            .at("write", &mark)?;
        mark.ancestors().skip(1).take(2).try_for_each(files::sync)?;
        let undone = landing.undo(&attempt);
        let closed = self.close_undo(&mut held, &landing, &mark);
        Ok(undone
            .and_then(|undone| closed.and(Ok(undone)))?
            .map(|changes| (held.task, changes)))
    }

    /// Gives the task the state that its files are in, now that no undo of it is under way.
    fn close_undo(&self, held: &mut LockedTask, _: &Landing, mark: &Path) -> Result<()> {
        let attempt = files::read_text(mark)?.filter(|attempt| !attempt.is_empty());
        let changes = attempt
            .map(|attempt| Changes::load(&self.project.path(attempt)))
            .transpose()?
            .flatten();
        let stage = changes.map(|changes| changes.stage);
        if stage == Some(Stage::Undoing) {
            return Ok(());
        }
        if stage == Some(Stage::Undone) && held.task.progress.state == State::Done {
            held.task
                .progress
                .block(BlockedKind::Cancelled, "undone by the user");
            board::normalise(&mut held.task);
            held.commit("undone", None, Durability::Visible)?;
        }
        files::remove(mark).map(drop)
    }

    /// Finishes every undo that was interrupted. What fails here, as on a board that may only be
    /// read, is left to the next who opens the board.
    pub(crate) fn finish_undos(&self) {
        let folder = self.folder.join(UNDOING);
        for name in files::list(&folder).into_iter().flatten() {
            let Some(Ok(Hold::Taken(mut held))) = name.parse().ok().map(|id| self.hold(&id)) else {
                continue;
            };
            // Taking the lock puts back the rest of the files.
            if let Ok(landing) = Landing::take(&self.project) {
                let _ = self.close_undo(&mut held, &landing, &folder.join(name));
            }
        }
    }

    /// The folder and the changes of each of the task's attempts that made any in a private view,
    /// oldest first.
    pub fn changes(&self, id: &TaskId) -> Result<Vec<(PathBuf, Changes)>> {
        let logs = self.logs(id);
        let mut attempts: Vec<PathBuf> = files::list(&logs)?.map(|name| logs.join(name)).collect();
        attempts.sort();
        let mut all = Vec::new();
        for attempt in attempts.into_iter().filter(|attempt| attempt.is_dir()) {
            let proposed =
                || Shelf::latest_proposal(&attempt).map_or(Ok(None), |it| Changes::load(&it));
            let changes = Changes::load(&attempt)?.map_or_else(proposed, |own| Ok(Some(own)))?;
            all.extend(changes.map(|changes| (attempt, changes)));
        }
        Ok(all)
    }
}
