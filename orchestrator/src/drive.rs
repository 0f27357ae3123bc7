//! Keeps a pool of workers busy with a board's ready tasks, for a fan-out or a build.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use board_core::{Analysis, Board, Claim, Taker};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use subagent::Runtime;
use subagent::exchange::Delegation;
use system::{Result, Tag, TaskId, text};
use task_core::{Blame, Outcome, Pause, Slots, State, Status, Task};
use teammate::{BoardWatcher, ClaimResult, Executor, Runner, TableWriter};
use tokio_util::sync::CancellationToken;

use crate::progress::Progress;

const OWNER: &str = "subagent";
/// How often the bar is brought up to date, in a run of more than a few tasks.
const COUNT_EVERY: Duration = Duration::from_millis(100);
const FEW: usize = 1000;

pub struct Plan<'a> {
    pub jobs: usize,
    pub total: usize,
    pub halt_after: usize,
    /// The tasks to run, where the board may hold others.
    pub only: Option<HashSet<TaskId>>,
    /// A build runs commands in its own process, and writes the tables when they are needed.
    pub is_build: bool,
    pub progress: &'a Progress,
    pub stop: &'a CancellationToken,
    /// Hears of each outcome, and returns the tasks that may be run from now on besides.
    pub on_end: &'a mut dyn FnMut(Task, &Outcome) -> Result<Vec<TaskId>>,
}

/// How things stand once nothing more can run.
pub struct Driven {
    /// Of the tasks that were to be run.
    pub analysis: Analysis,
    pub pause: Option<Pause>,
}

/// A line for an outcome.
pub fn describe(task: &Task, outcome: &Outcome) -> String {
    let word = match task.progress.state {
        State::Pending => "is pending again".to_owned(),
        _ => task.progress.word(),
    };
    format!("{} {word}: {}", task.id, text::clip(outcome.why(), 200))
}

async fn delegate(
    runner: &Runner,
    claim: Claim,
    slots: Slots,
    tag: Option<Tag>,
    stop: &CancellationToken,
    progress: &Progress,
) -> Result<(Task, Outcome)> {
    let id = claim.task().id.clone();
    progress.passing(&format!("{id} started"));
    let on_line = |line: &str, is_progress: bool| match is_progress {
        true => progress.passing(&format!("{id}: {line}")),
        false => progress.line(&format!("{id}: {line}")),
    };
    let executor = tag.map_or(Executor::InProcess(None), |tag| Executor::Subprocess {
        tag,
        on_line: &on_line,
    });
    runner.run(claim, executor, slots, stop).await
}

/// Keeps the pool full until nothing more can run.
pub async fn drive(runtime: &Arc<Runtime>, board: &Board, plan: Plan<'_>) -> Result<Driven> {
    let Plan {
        jobs,
        total,
        halt_after,
        only,
        is_build,
        progress,
        stop,
        on_end,
    } = plan;
    let runner = Runner {
        runtime: runtime.clone(),
        board: board.clone(),
        halt_after,
    };
    let mut watcher = BoardWatcher::open(board, Taker::Anybody, &[], Duration::from_secs(30))?;
    let mut tables = TableWriter::new(board);
    let mut running = FuturesUnordered::new();
    let new_tag = || (!is_build).then(|| Delegation::new_tag(runtime));
    let mut tag = new_tag();
    let mut pause = None;
    let mut fault = None;
    // A pause that rests only on refusals, and that a task which is still running can disprove.
    let mut refusal = None;
    let mut counted = None;
    if let Some(ids) = only {
        watcher.keep_to(ids);
    }
    loop {
        let mut retry = None;
        let mut fill = || {
            watcher.look()?;
            watcher.repair()?;
            if running.len() < jobs && !stop.is_cancelled() && fault.is_none() {
                match watcher.claim(
                    runtime,
                    OWNER,
                    tag.unwrap_or(runtime.tag()),
                    pause.is_none() && refusal.is_none(),
                    None,
                )? {
                    ClaimResult::Claimed(claim, slots) => {
                        let tag = std::mem::replace(&mut tag, new_tag());
                        running.push(delegate(&runner, claim, slots, tag, stop, progress));
                        // One claim a turn, so that each subagent is at work while the next is
                        // being started.
                        retry = Some(Instant::now());
                    }
                    ClaimResult::Nothing(when) => retry = when,
                }
            }
            Result::<()>::Ok(())
        };
        // After a fault nothing new starts, but what is running gets to finish.
        fault = fill().err().or(fault);
        if running.is_empty() && retry.is_none() {
            break;
        }
        tables
            .write_if_due()
            .unwrap_or_else(|error| progress.line(&error.to_string()));
        // Counting reads every card, which thousands of quick tasks cannot afford at each turn.
        if progress.has_bar()
            && !is_build
            && (total <= FEW || counted.is_none_or(|last: Instant| last.elapsed() >= COUNT_EVERY))
        {
            let left = watcher
                .view
                .cards()
                .filter(|card| card.state != State::Blocked && watcher.may_claim(&card.id));
            progress.set(total.saturating_sub(left.count()), total);
            counted = Some(Instant::now());
        }
        let ended = tokio::select! {
            biased;
            Some(ended) = running.next() => ended,
            () = watcher.wait(retry.into_iter().chain(tables.due()).min()) => continue,
            () = stop.cancelled(), if running.is_empty() => continue,
        };
        match ended {
            Ok((task, outcome)) => {
                if !is_build {
                    tables.note_change(&task);
                }
                watcher.view.refresh(task.id.clone());
                match on_end(task, &outcome) {
                    Ok(more) => watcher.allow(more),
                    Err(error) => fault = fault.or(Some(error)),
                }
                match outcome.record.blame {
                    Some(Blame::Account) => refusal = outcome.pause,
                    Some(_) => {}
                    None if outcome.status == Status::Done && !outcome.usage.is_zero() => {
                        refusal = None
                    }
                    None => pause = pause.or(outcome.pause),
                }
            }
            Err(error) => fault = fault.or(Some(error)),
        }
    }
    drop(running);
    fault.map_or(Ok(()), Err)?;

    let mut analysis = watcher.view.analyse(None);
    analysis.moving.retain(|id| watcher.may_claim(id));
    analysis.stuck.retain(|stuck| watcher.may_claim(&stuck.id));
    analysis.troubled.retain(|id| watcher.may_claim(id));
    Ok(Driven {
        analysis,
        pause: pause.or(refusal),
    })
}
