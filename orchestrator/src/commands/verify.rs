use std::sync::Arc;

use board_core::Board;
use serde::Serialize;
use subagent::{Runtime, Signals};
use task_core::{Result, State, Task, TaskId, exit, invalid, note, say, text};
use tokio_util::sync::CancellationToken;

use crate::app::{App, BoardChoice};
use crate::screen;

/// Check each result against its recorded evidence and its inputs' hashes
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  orchestrator verify A1 A2 --rerun\n\nExit status: 0 if everything holds, 1 if not."
)]
pub struct Args {
    /// [default: every done task]
    #[arg(value_name = "ID")]
    ids: Vec<TaskId>,
    /// Also run the recorded commands again, with no model; the board and the declared outputs stay as they are
    #[arg(long)]
    rerun: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    choice: BoardChoice,
}

#[derive(Serialize)]
struct Verdict {
    id: TaskId,
    ok: bool,
    /// Whether its commands were run again.
    rerun: bool,
    problems: Vec<String>,
}

/// The history holds the result as it was recorded, so an edit to the task's file shows.
fn edits(board: &Board, task: &Task) -> Result<Vec<String>> {
    let recorded =
        board.history(&task.id)?.into_iter().rfind(|entry| entry.event == "done").and_then(|entry| entry.task);
    let then = recorded.and_then(|task| task.progress.result).unwrap_or_default();
    let now = task.progress.result.clone().unwrap_or_default();
    let fields: std::collections::BTreeSet<_> =
        then.keys().chain(now.keys()).filter(|field| then.get(*field) != now.get(*field)).collect();
    let shown = |value: Option<&serde_json::Value>| value.map_or_else(|| "nothing".to_owned(), ToString::to_string);
    Ok(fields
        .into_iter()
        .map(|field| format!("{field} is {}, but {} was recorded", shown(now.get(field)), shown(then.get(field))))
        .collect())
}

async fn rerun(
    runtime: &Arc<Runtime>,
    board: &Board,
    task: &Task,
    cancel: &CancellationToken,
) -> Result<Option<Vec<String>>> {
    let _slots = cancel.run_until_cancelled(runtime.wait_for_slots(&task.spec.uses)).await.transpose()?;
    subagent::rerun(runtime, task, &board.dependencies(task), cancel).await
}

impl Args {
    pub fn run(self, app: &App) -> Result<u8> {
        let board = app.board(&self.choice)?;
        let all = board.scan()?.tasks;
        let tasks: Vec<Task> = match self.ids.is_empty() {
            true => {
                all.iter().filter(|task| task.progress.state == State::Done && !task.is_decision()).cloned().collect()
            }
            false => self.ids.iter().map(|id| board.require(id)).collect::<Result<_>>()?,
        };
        if let Some(task) = tasks.iter().find(|task| task.progress.state != State::Done) {
            return Err(invalid!("{} is {}, so it has no result to verify yet", task.id, task.progress.word()));
        }
        let (mut stale, runtime) =
            (board_core::stale(&app.project, &all, true), self.rerun.then(|| app.runtime()).transpose()?);
        let mut verdicts = Vec::new();
        let verify_each = async {
            let cancel = if self.rerun { Signals::token() } else { CancellationToken::new() };
            for task in tasks.iter().take_while(|_| !cancel.is_cancelled()) {
                let mut problems = [edits(&board, task)?, subagent::recheck(&app.project, task)?].concat();
                problems.extend(stale.remove(&task.id).into_iter().flatten().map(|why| format!("stale: {why}")));
                let differences = match &runtime {
                    Some(runtime) => rerun(runtime, &board, task, &cancel)
                        .await
                        .unwrap_or_else(|error| Some(vec![error.to_string()])),
                    None => None,
                };
                problems.extend(differences.iter().flatten().map(|difference| format!("run again, {difference}")));
                let verdict =
                    Verdict { id: task.id.clone(), ok: problems.is_empty(), rerun: differences.is_some(), problems };
                let fine = if self.rerun && !verdict.rerun { "ok (nothing to run again)" } else { "ok" };
                if !self.json {
                    say!(
                        "{}\t{}",
                        verdict.id,
                        if verdict.ok { fine.to_owned() } else { text::line(&verdict.problems.join("; ")) }
                    );
                }
                verdicts.push(verdict);
            }
            Result::<()>::Ok(())
        };
        subagent::block_on(async {
            let ended = verify_each.await;
            if let Some(runtime) = &runtime {
                runtime.close().await;
            }
            ended
        })??;
        if self.json {
            screen::print_json(&verdicts);
        }
        let held = verdicts.iter().filter(|verdict| verdict.ok).count();
        note!("{held} of {} hold", text::count(tasks.len(), "result"));
        Ok(if held == tasks.len() { exit::OK } else { exit::FAILED })
    }
}
