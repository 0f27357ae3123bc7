//! A person accepts changes that wait for review.

use std::sync::Arc;

use board_core::Board;
use subagent::Runtime;
use system::{Project, Result, TaskId, text};
use task_core::model_scripts::{ModelScript, ModelScripts};
use task_core::{State, Task};
use teammate::{Executor, Runner};
use tokio_util::sync::CancellationToken;

/// Also those whose acceptance was cut short.
pub fn is_waiting(task: &Task) -> bool {
    task.awaits_review() || task.is_accepted()
}

/// In the order in which they were added.
pub fn waiting(board: &Board) -> Result<Vec<TaskId>> {
    Ok(board
        .scan()?
        .tasks
        .into_iter()
        .filter(is_waiting)
        .map(|task| task.id)
        .collect())
}

/// Whoever has read a task's changes has read its scripts.
fn accept_scripts(project: &Project, task: &Task) -> Result<()> {
    let Some(attempt) = &task.progress.meta.folder else {
        return Ok(());
    };
    let all = ModelScripts::read(project)?;
    let own = all
        .present(project)
        .into_iter()
        .filter(|script| script.is_from(project, &project.path(attempt)));
    let accepted = own.map(|script| ModelScript {
        is_accepted: true,
        ..script.clone()
    });
    ModelScripts::record(project, &Vec::from_iter(accepted))
}

/// Lands the task's changes, and returns it as it then is. The inner error says why they did not land.
pub async fn accept(
    runtime: &Arc<Runtime>,
    board: &Board,
    id: &TaskId,
    stop: &CancellationToken,
) -> Result<Result<Task, String>> {
    let task = match board.accept(id, runtime.tag()) {
        Ok(claim) => {
            let runner = Runner {
                runtime: runtime.clone(),
                board: board.clone(),
                halt_after: 0,
            };
            runner
                .run(claim, Executor::InProcess(None), (), stop)
                .await?
                .0
        }
        // An acceptance that was killed may have landed after all.
        Err(error) => board
            .get(id)?
            .filter(|task| task.progress.state == State::Done)
            .ok_or(error)?,
    };
    let progress = &task.progress;
    if progress.state == State::Done {
        accept_scripts(board.project(), &task)?;
        return Ok(Ok(task));
    }
    let next = match (progress.state, &progress.meta.proposal) {
        (State::Pending, Some(_)) => {
            "; a teammate or `orchestrator build` has its agent go on, and it then waits for review again"
        }
        (State::Pending, None) => "; a teammate or `orchestrator build` runs it again",
        _ => "",
    };
    let why = progress
        .reason
        .as_ref()
        .or(progress.meta.last_failure.as_ref());
    Ok(Err(format!(
        "{id} did not land: {}{next}",
        text::cause(why.map_or("", String::as_str))
    )))
}
