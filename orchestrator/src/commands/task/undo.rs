//! `task undo`: putting back the files that a task changed.

use board_core::Board;
use landing::{Changes, Stage};
use system::{Result, TaskId, exit, note, say, text};
use task_core::Task;
use teammate::TableWriter;

use crate::lead::undone_lines;
use crate::warnings;

/// The other tasks whose landings stand and have one of these paths, the latest first.
fn later_tasks(board: &Board, undone: &Task, paths: &[String]) -> Result<Vec<TaskId>> {
    let has_one = |changes: Changes| {
        let is_in_the_way =
            |path: &std::path::Path| paths.iter().any(|other| path.starts_with(other));
        changes.stage == Stage::Landed
            && changes
                .files()
                .iter()
                .any(|(_, change)| is_in_the_way(&change.path))
    };
    let mut tasks = board.scan()?.tasks;
    tasks.retain(|task| {
        task.progress.finished_at > undone.progress.finished_at
            && Changes::of(board.project(), task)
                .ok()
                .flatten()
                .is_some_and(has_one)
    });
    tasks.sort_by_key(|task| std::cmp::Reverse(task.progress.finished_at));
    Ok(tasks.into_iter().map(|task| task.id).collect())
}

pub fn run(board: &Board, id: &TaskId) -> Result<u8> {
    let (task, changes) = match board.undo(id)? {
        Ok(undone) => undone,
        Err(paths) => {
            let later = later_tasks(board, &board.require(id)?, &paths)?;
            let advice = if later.is_empty() {
                format!("`orchestrator task diff {id}` shows what to take back by hand")
            } else {
                format!("undo {} first", text::list_first(later, 10))
            };
            note!(
                "orchestrator: nothing was undone, since {} changed after {id} landed; {advice}",
                text::list_first(paths, 10)
            );
            return Ok(exit::FAILED);
        }
    };
    for line in undone_lines(&changes) {
        say!("{line}");
    }
    warnings::print(&changes.warnings);
    note!("{id} is undone; `orchestrator task retry {id}` runs it again");
    if task.spec.table.is_some() {
        TableWriter::new(board).write()?;
    }
    Ok(exit::OK)
}
