use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use board_core::{Audit, Board};
use sandbox::Signals;
use serde::Serialize;
use subagent::{Runtime, WithoutInputs};
use system::{Lock, Result, TaskId, invalid, note, say, text};
use task_core::{State, Task};
use tokio_util::sync::CancellationToken;

use super::build::entries;
use crate::app::{App, BoardChoice, exit_status};
use crate::screen;

/// Check each result against its evidence, the files that it rested on, and its outputs
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  orchestrator verify A1 A2 --rerun\n\nExit status: 0 if everything \
                  holds, 1 if not."
)]
pub struct Args {
    /// [default: every done task]
    #[arg(value_name = "ID")]
    ids: Vec<TaskId>,
    /// Also run the recorded commands again, with no model, in a view that is thrown away
    #[arg(long)]
    rerun: bool,
    /// Also run each task's check again, on today's files
    #[arg(long)]
    checks: bool,
    /// Also repeat an agent's commands with its `inputs` emptied and no network; a number that
    /// still comes out fails
    #[arg(long)]
    without_inputs: bool,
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
    /// Whether its check was.
    checked: bool,
    /// Whether they were run without their inputs.
    without_inputs: bool,
    /// Why not, where that was asked for.
    #[serde(skip)]
    not_emptied: Option<&'static str>,
    /// Why it may rest on more files than were checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    unknown_reads: Option<String>,
    problems: Vec<String>,
}

/// The history holds the result as it was recorded, so an edit to the task's file shows.
fn edits(board: &Board, task: &Task) -> Result<Vec<String>> {
    let recorded = board
        .history(&task.id)?
        .into_iter()
        .rfind(|entry| entry.event == "done")
        .and_then(|entry| entry.task);
    let then = recorded
        .and_then(|task| task.progress.result)
        .unwrap_or_default();
    let now = task.progress.result.clone().unwrap_or_default();
    let fields: std::collections::BTreeSet<_> = then
        .keys()
        .chain(now.keys())
        .filter(|field| then.get(*field) != now.get(*field))
        .collect();
    let shown = |value: Option<&serde_json::Value>| {
        value.map_or_else(|| "nothing".to_owned(), ToString::to_string)
    };
    Ok(fields
        .into_iter()
        .map(|field| {
            format!(
                "{field} is {}, but {} was recorded",
                shown(now.get(field)),
                shown(then.get(field))
            )
        })
        .collect())
}

/// Waits until nobody else holds the task, so that no real attempt writes its outputs during a
/// rerun.
async fn pin(board: &Board, id: &TaskId) -> Result<Lock> {
    loop {
        match board.pin(id)? {
            Some(lock) => return Ok(lock),
            None => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

impl Args {
    /// Adds to the verdict what running the task's commands, or its check, again shows.
    async fn try_again(
        &self,
        runtime: &Arc<Runtime>,
        board: &Board,
        task: &Task,
        by_products: &HashSet<String>,
        cancel: &CancellationToken,
        verdict: &mut Verdict,
    ) -> Result<()> {
        let _slots = cancel
            .run_until_cancelled(runtime.wait_for_slots(&task.slot_names()))
            .await
            .transpose()?;
        let _pinned = cancel
            .run_until_cancelled(pin(board, &task.id))
            .await
            .transpose()?;
        if board
            .get(&task.id)?
            .is_none_or(|now| now.progress != task.progress)
        {
            return Err(invalid!("it has changed since this began; verify it again"));
        }
        let dependencies = board.dependencies(task);
        if self.checks
            && let Some(failures) =
                subagent::check_again(runtime, task, &dependencies, cancel).await?
        {
            verdict.checked = true;
            verdict.problems.extend(
                failures
                    .iter()
                    .map(|failure| format!("checked again, {failure}")),
            );
        }
        if self.rerun
            && let Some(differences) =
                subagent::rerun(runtime, task, &dependencies, by_products, cancel).await?
        {
            verdict.rerun = true;
            verdict.problems.extend(
                differences
                    .iter()
                    .map(|difference| format!("run again, {difference}")),
            );
        }
        if self.without_inputs {
            match subagent::rerun_without_inputs(runtime, task, &dependencies, cancel).await? {
                WithoutInputs::Tried(survivors) => {
                    verdict.without_inputs = true;
                    verdict.problems.extend(
                        survivors
                            .iter()
                            .map(|survivor| format!("without its inputs, {survivor}")),
                    );
                }
                WithoutInputs::NotTried(why) => verdict.not_emptied = Some(why),
            }
        }
        Ok(())
    }

    async fn judge(
        &self,
        runtime: Option<&Arc<Runtime>>,
        board: &Board,
        tasks: &[Task],
        mut audit: Audit,
    ) -> Result<Vec<Verdict>> {
        let cancel = if runtime.is_some() {
            Signals::token()
        } else {
            CancellationToken::new()
        };
        let mut verdicts = Vec::new();
        for task in tasks.iter().take_while(|_| !cancel.is_cancelled()) {
            let mut problems = [
                edits(board, task)?,
                subagent::recheck(board.project(), task)?,
            ]
            .concat();
            problems.extend(
                audit
                    .stale
                    .remove(&task.id)
                    .into_iter()
                    .flatten()
                    .map(|why| format!("stale: {why}")),
            );
            problems.extend(audit.changed_outputs.remove(&task.id).unwrap_or_default());
            let mut verdict = Verdict {
                id: task.id.clone(),
                ok: false,
                rerun: false,
                checked: false,
                without_inputs: false,
                not_emptied: None,
                unknown_reads: task.basis().and_then(|basis| basis.unknown_reads.clone()),
                problems,
            };
            if let Some(runtime) = runtime
                && let Err(error) = self
                    .try_again(
                        runtime,
                        board,
                        task,
                        &audit.by_products,
                        &cancel,
                        &mut verdict,
                    )
                    .await
            {
                verdict.problems.push(format!("run again, {error}"));
            }
            verdict.ok = verdict.problems.is_empty();
            if !self.json {
                say!("{}\t{}", verdict.id, self.words(&verdict));
            }
            verdicts.push(verdict);
        }
        Ok(verdicts)
    }

    fn words(&self, verdict: &Verdict) -> String {
        if !verdict.ok {
            return text::line(&verdict.problems.join("; "));
        }
        let caveats = [
            (self.rerun && !verdict.rerun).then(|| "nothing to run again".to_owned()),
            verdict
                .not_emptied
                .map(|why| format!("not tried without inputs: {why}")),
            (self.checks && !verdict.checked).then(|| "it has no check".to_owned()),
            verdict
                .unknown_reads
                .as_ref()
                .map(|why| format!("reads not all known: {why}")),
        ];
        match text::join(caveats.into_iter().flatten(), "; ") {
            none if none.is_empty() => "ok".to_owned(),
            caveats => format!("ok ({})", text::line(&caveats)),
        }
    }

    pub fn run(self, app: &App) -> Result<u8> {
        let runs_commands = self.rerun || self.checks || self.without_inputs;
        let board = app.board(&self.choice)?;
        let all = board.scan()?.tasks;
        let tasks: Vec<Task> = if self.ids.is_empty() {
            all.iter()
                .filter(|task| task.progress.state == State::Done && !task.is_decision())
                .cloned()
                .collect()
        } else {
            self.ids
                .iter()
                .map(|id| board.require(id))
                .collect::<Result<_>>()?
        };
        if let Some(task) = tasks.iter().find(|task| task.progress.state != State::Done) {
            return Err(invalid!(
                "{} is {}, so it has no result to verify yet",
                task.id,
                task.progress.word()
            ));
        }
        let mut audit = match self.ids.is_empty() {
            true => Audit::of(&board, &all, true),
            false => Audit::among(&board, &board.with_sources(tasks.clone())?, &all, true),
        };
        for id in entries::ahead_of(&board)? {
            let why = format!(
                "its entry in {} changed; run `orchestrator build`",
                system::Project::SETTINGS
            );
            audit.stale.entry(id).or_default().push(why);
        }
        let runtime = runs_commands.then(|| app.runtime()).transpose()?;
        let verdicts = subagent::block_on(async {
            let verdicts = self.judge(runtime.as_ref(), &board, &tasks, audit).await;
            if let Some(runtime) = &runtime {
                runtime.close().await;
            }
            verdicts
        })??;
        if self.json {
            screen::print_json(&verdicts);
        }
        let held = verdicts.iter().filter(|verdict| verdict.ok).count();
        note!("{held} of {} hold", text::count(tasks.len(), "result"));
        Ok(exit_status(held == tasks.len()))
    }
}
