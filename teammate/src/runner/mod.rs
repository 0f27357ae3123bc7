//! The one way from a claim to its recorded outcome. Teammates, fan-outs, `spawn_subagent` and
//! trials all take it.

pub(crate) mod board_watcher;
pub(crate) mod hashing;
pub(crate) mod recorder;
pub(crate) mod table_writer;

use std::sync::Arc;
use std::time::Duration;

use board_core::{Board, Claim};
use model::Event;
use subagent::exchange::{Delegation, Exit};
use subagent::{Attempt, Runtime};
use system::{Result, Tag, files, invalid, note};
use task_core::{Outcome, Status, Task};
use tokio_util::sync::CancellationToken;

/// How often an attempt looks whether a person has cancelled it.
const TICK: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Runner {
    pub runtime: Arc<Runtime>,
    pub board: Board,
    /// How many like failures in a row halt the board; 0 for no limit.
    pub halt_after: usize,
}

pub enum Executor<'a> {
    /// In this process, with the command line of another agent if that is to do the work.
    InProcess(Option<&'a str>),
    /// In a `subagent`, whose processes bear the tag. `on_line` gets its stderr, and whether a line
    /// is only progress.
    Subprocess {
        tag: Tag,
        on_line: &'a (dyn Fn(&str, bool) + Send + Sync),
    },
}

/// Waits for `work`, which is to end once `cancel` says so. That happens when a person cancels the
/// task.
pub(crate) async fn heeding_cancel<T>(
    claim: &Claim,
    cancel: &CancellationToken,
    work: impl Future<Output = T>,
) -> T {
    let mut work = Box::pin(work);
    loop {
        match tokio::time::timeout(TICK, &mut work).await {
            Ok(output) => return output,
            Err(_) if claim.cancel_requested() => cancel.cancel(),
            Err(_) => {}
        }
    }
}

impl Runner {
    /// Makes the attempt and records how it ended. `held` is let go in between. Returns the task as
    /// it then is.
    pub async fn run(
        &self,
        mut claim: Claim,
        executor: Executor<'_>,
        held: impl Sized,
        stop: &CancellationToken,
    ) -> Result<(Task, Outcome)> {
        let exit = self.execute(&claim, executor, &stop.child_token()).await;
        drop(held);
        let outcome = match exit {
            Ok(Exit::Answered(outcome)) => outcome,
            Ok(Exit::Died { how }) => {
                files::retry_if_disk_full(|| claim.finish_dead(&how))?;
                return Ok((claim.task().clone(), Outcome::not_done(Status::Failed, how)));
            }
            // The subagent could not be started, which is no fault of the task's.
            Err(error) => {
                return claim
                    .finish(&Outcome::not_done(Status::Cancelled, ""))
                    .and(Err(error));
            }
        };
        // A success is recorded on another thread, so that the disk does not set the pace. Any
        // other outcome must be known before the next claim.
        let is_done = outcome.status == Status::Done;
        let finish = move || {
            files::retry_if_disk_full(|| claim.finish(&outcome))
                .map(|()| (claim.task().clone(), outcome))
        };
        if !is_done {
            return finish();
        }
        tokio::task::spawn_blocking(finish)
            .await
            .map_err(|error| invalid!("cannot record an outcome: {error}"))?
    }

    async fn execute(
        &self,
        claim: &Claim,
        executor: Executor<'_>,
        cancel: &CancellationToken,
    ) -> Result<Exit> {
        let assignment = &claim.assignment;
        let task = &assignment.task;
        let outcome = match executor {
            Executor::InProcess(program) => {
                self.attempt(
                    claim,
                    Attempt {
                        program,
                        ..Attempt::new(assignment, &|_| {})
                    },
                    cancel,
                )
                .await
            }
            // One request runs no command, and a process of its own would cost more than all the
            // rest.
            Executor::Subprocess { on_line, .. }
                if task.is_single_call() && task.spec.check.is_none() =>
            {
                let observer = |event: Event| {
                    if let Event::Notice(what) = event {
                        on_line(what, true);
                    }
                };
                self.attempt(claim, Attempt::new(assignment, &observer), cancel)
                    .await
            }
            Executor::Subprocess { tag, on_line } => {
                self.await_tables(claim).await;
                let delegation = Delegation {
                    assignment,
                    tag,
                    cancel,
                    on_line,
                };
                match heeding_cancel(claim, cancel, delegation.run(&self.runtime)).await? {
                    Exit::Answered(outcome) => self.counted(task, outcome, false),
                    died => return Ok(died),
                }
            }
        };
        Ok(Exit::Answered(outcome))
    }

    /// The first half of [`run`](Self::run), for a resident teammate, which outwaits a disk that
    /// fails to record.
    pub(crate) async fn attempt(
        &self,
        claim: &Claim,
        attempt: Attempt<'_>,
        cancel: &CancellationToken,
    ) -> Outcome {
        let has_program = attempt.program.is_some();
        self.await_tables(claim).await;
        let outcome = heeding_cancel(claim, cancel, attempt.run(&self.runtime, cancel)).await;
        self.counted(claim.task(), outcome, has_program)
    }

    async fn await_tables(&self, claim: &Claim) {
        if claim.awaits_tables {
            table_writer::TableWriter::write_ahead(&self.board).await;
        }
    }

    /// Counts a paid attempt towards a halt. What another agent's program spends cannot be seen,
    /// and is taken for granted.
    fn counted(&self, task: &Task, outcome: Outcome, has_program: bool) -> Outcome {
        let was_paid = !outcome.usage.is_zero()
            || (has_program && (task.needs_agent() || outcome.record.agent_stepped_in));
        if was_paid
            && let Err(error) = self
                .board
                .note_paid_attempt(task, &outcome, self.halt_after)
        {
            note!("warning: {error}");
        }
        outcome
    }
}
