//! Keeps a pool of subagents busy with a board's ready tasks.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use board_core::{Board, Claim, Taker};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use subagent::exchange::Delegation;
use subagent::{Blame, Brief, Runtime, Signals};
use task_core::{Outcome, Result, Slots, State, Status, Tag, Task, TaskId, exit, files, invalid, note, text};
use teammate::{BoardWatcher, ClaimResult, TableWriter};
use tokio_util::sync::CancellationToken;

use super::full_output::FullOutput;
use crate::progress::Progress;
use crate::screen;

const OWNER: &str = "subagent";
/// How often the bar is brought up to date, in a run of more than a few tasks.
const COUNT_EVERY: Duration = Duration::from_millis(100);
const FEW: usize = 1000;

pub(super) struct Plan<'a> {
    pub jobs: usize,
    pub total: usize,
    pub halt_after: usize,
    /// The tasks to run, where the board may hold others.
    pub only: Option<HashSet<TaskId>>,
    pub output: Option<&'a mut FullOutput>,
}

/// Records a success on another thread, so that the disk does not set the pace and the kernel can group the syncs. Any
/// other outcome must be known before the next claim.
async fn finish_aside(mut claim: Claim, outcome: Outcome) -> Result<(Task, Outcome)> {
    let finish = move || files::patiently(|| claim.finish(&outcome)).map(|()| (claim.task().clone(), outcome));
    tokio::task::spawn_blocking(finish).await.map_err(|error| invalid!("cannot record an outcome: {error}"))?
}

/// Runs one claimed task in a subagent, and records how it ended.
async fn delegate(
    runtime: &Arc<Runtime>,
    board: &Board,
    (mut claim, slots, tag): (Claim, Slots, Tag),
    stop: &CancellationToken,
    progress: &Progress,
    halt_after: usize,
) -> Result<(Task, Outcome)> {
    let (task, cancel) = (claim.task(), stop.child_token());
    progress.passing(&format!("{} started", task.id));
    let on_line = |line: &str, is_progress: bool| match is_progress {
        true => progress.passing(&format!("{}: {line}", task.id)),
        false => progress.line(&format!("{}: {line}", task.id)),
    };
    let brief = Brief { who: OWNER.to_owned(), dependencies: board.dependencies(task), ..Brief::default() };
    let ended = {
        let mut work =
            std::pin::pin!(Delegation { task, brief, tag, cancel: &cancel, on_line: &on_line }.run_nearest(runtime));
        loop {
            match tokio::time::timeout(Duration::from_millis(250), &mut work).await {
                Ok(ended) => break ended,
                Err(_) if claim.cancel_requested() => cancel.cancel(),
                Err(_) => {}
            }
        }
    };
    drop(slots);
    let outcome = match ended {
        Ok(Ok(outcome)) => {
            if !outcome.usage.is_zero()
                && let Err(error) = board.note_paid_attempt(claim.task(), &outcome, halt_after)
            {
                progress.line(&error.to_string());
            }
            if Blame::of(&runtime.project, claim.task(), &outcome) == Some(Blame::Task) {
                claim.forbid_retry();
            }
            if outcome.status == Status::Done {
                return finish_aside(claim, outcome).await;
            }
            files::patiently(|| claim.finish(&outcome)).map(|()| outcome)?
        }
        Ok(Err(death)) => {
            files::patiently(|| claim.finish_dead(&death)).map(|()| Outcome::not_done(Status::Failed, death))?
        }
        // The subagent could not be started, which is no fault of the task's.
        Err(error) => return claim.finish(&Outcome::not_done(Status::Cancelled, "")).and(Err(error)),
    };
    Ok((claim.task().clone(), outcome))
}

/// Keeps the pool full until nothing more can run. Returns the exit status.
pub(super) async fn drive(runtime: &Arc<Runtime>, board: &Board, plan: Plan<'_>) -> Result<u8> {
    let Plan { jobs, total, halt_after, only, mut output } = plan;
    let (stop, progress) = (Signals::token(), Progress::new());
    let (mut watcher, mut tables) =
        (BoardWatcher::open(board, Taker::Anybody, &[], Duration::from_secs(30))?, TableWriter::new(board));
    let (mut running, mut tag) = (FuturesUnordered::new(), Delegation::new_tag(runtime));
    let (mut pause, mut fault) = (None, None);
    // A pause that rests only on refusals, and that a task which is still running can disprove.
    let mut refusal = None;
    let mut counted = None;
    if let Some(ids) = only {
        watcher.keep_to(ids);
    }
    runtime.warn();
    loop {
        let mut retry = None;
        let mut fill = || {
            watcher.look()?;
            watcher.repair()?;
            if running.len() < jobs && !stop.is_cancelled() && fault.is_none() {
                match watcher.claim(runtime, OWNER, tag, pause.is_none() && refusal.is_none(), None)? {
                    ClaimResult::Claimed(claim, slots) => {
                        let tag = std::mem::replace(&mut tag, Delegation::new_tag(runtime));
                        running.push(delegate(runtime, board, (claim, slots, tag), &stop, &progress, halt_after));
                        // One claim a turn, so that each subagent is at work while the next is being started.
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
        tables.write_if_due().unwrap_or_else(|error| progress.line(&error.to_string()));
        // Counting reads every card, which thousands of quick tasks cannot afford at each turn.
        if progress.has_bar() && (total <= FEW || counted.is_none_or(|last: Instant| last.elapsed() >= COUNT_EVERY)) {
            let left = watcher.view.cards().filter(|card| card.state != State::Blocked && watcher.may_claim(&card.id));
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
                tables.note_change(&task);
                watcher.view.refresh(task.id.clone());
                if outcome.pause.is_none() {
                    let word = if task.progress.state == State::Pending {
                        "is pending again".to_owned()
                    } else {
                        task.progress.word()
                    };
                    progress.line(&format!("{} {word}: {}", task.id, text::clip(outcome.why(), 200)));
                }
                if let Some(output) = &mut output {
                    fault = fault.or(progress.aside(|| output.print_ended(false)).err());
                }
                match Blame::of(&runtime.project, &task, &outcome) {
                    Some(Blame::Account) => refusal = outcome.pause,
                    Some(_) => {}
                    None if outcome.status == Status::Done && !outcome.usage.is_zero() => refusal = None,
                    None => pause = pause.or(outcome.pause),
                }
            }
            Err(error) => fault = fault.or(Some(error)),
        }
    }
    drop(running);
    drop(progress);
    fault.map_or(Ok(()), Err)?;

    let mut analysis = watcher.view.analyse(None);
    analysis.moving.retain(|id| watcher.may_claim(id));
    analysis.stuck.retain(|stuck| watcher.may_claim(&stuck.id));
    analysis.troubled.retain(|id| watcher.may_claim(id));
    for group in analysis.groups() {
        note!("{}: {}", screen::list_first(group.iter().map(|stuck| &stuck.id), 5), group[0].detail);
    }
    if analysis.moving.is_empty() {
        return Ok(analysis.exit_code(|_| true));
    }
    let why = pause.or(refusal).map_or_else(|| "interrupted".to_owned(), |pause| pause.detail);
    note!(
        "orchestrator: {why}. {} left pending; run it again with --resume",
        text::count(analysis.moving.len(), "task")
    );
    Ok(analysis.exit_code(|_| true).max(exit::FAILED))
}
