//! A person's changes to tasks that are already on the board.

use board_core::Board;
use itertools::Itertools;
use system::{Result, TaskId, exit, note, say};
use task_core::{BlockedKind, Task};
use teammate::TableWriter;

use super::alike;
use crate::status::causes;

/// Run tasks again, with a fresh set of attempts; old results stay in the history
#[derive(clap::Args)]
#[group(required = true, multiple = true)]
#[command(
    after_help = "Examples:\n  orchestrator task retry A4 B2\n  orchestrator task retry --stale\n  orchestrator task retry m7 --note 'Keep the old name'"
)]
pub struct Retry {
    #[arg(value_name = "ID")]
    ids: Vec<TaskId>,
    /// Also the tasks that failed for the same cause as those
    #[arg(long, requires = "ids")]
    alike: bool,
    /// Every task that failed
    #[arg(long)]
    failed: bool,
    /// Every task whose text, files or dependencies changed, and the tasks that rest on those
    #[arg(long)]
    stale: bool,
    /// Tell the agent this; changes that wait for review are kept, and it goes on from them
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        requires = "ids"
    )]
    note: Option<String>,
}

impl Retry {
    pub fn run(mut self, board: &Board) -> Result<u8> {
        if self.alike {
            self.ids = causes::with_alike(board, &self.ids)?;
        }
        if self.failed || self.stale {
            let tasks = board.scan()?.tasks;
            let failed = tasks.iter().filter(|task| {
                self.failed && task.progress.blocked_kind == Some(BlockedKind::Failed)
            });
            self.ids.extend(failed.map(|task| task.id.clone()));
            if self.stale {
                // Dependencies come first, so that no task starts again on a result that is about
                // to go.
                self.ids.extend(board.due_again(&tasks));
            }
        }
        let ids: Vec<TaskId> = self.ids.into_iter().unique_by(TaskId::key).collect();
        if ids.is_empty() {
            note!("there is nothing to retry");
        }
        each(board, &ids, |id| board.retry_with(id, self.note.as_deref()))
    }
}

pub fn answer(board: &Board, id: &TaskId, text: &str, with_alike: bool) -> Result<u8> {
    let ids = if with_alike {
        alike::answer_ahead(board, id, text)?
    } else {
        vec![id.clone()]
    };
    each(board, &ids, |id| board.answer(id, text))
}

/// Changes the tasks and prints their ids. A misspelt id stops it before anything has changed.
pub fn each(board: &Board, ids: &[TaskId], change: impl Fn(&TaskId) -> Result<Task>) -> Result<u8> {
    ids.iter().try_for_each(|id| board.require(id).map(drop))?;
    let mut tables = TableWriter::new(board);
    let changed = ids.iter().try_for_each(|id| {
        let task = change(id)?;
        tables.note_change(&task);
        say!("{}", task.id);
        Ok(())
    });
    if tables.due().is_some() {
        tables.write()?;
    }
    changed.and(Ok(exit::OK))
}
