//! What becomes of a task after an attempt. Pure: each function changes the task and names the
//! event.

use std::time::Duration;

use jiff::Timestamp;
use system::text;
use task_core::{BlockedKind, Outcome, Proposal, Reviewed, State, Status, Task};

const AGENT_ATTEMPTS: u32 = 3;
const RETRIES_AFTER_DEATH: u32 = 3;
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// The whole summary stays in the attempt's log or transcript.
const MAX_TEXT_BYTES: usize = 32 << 10;

pub(crate) fn after_outcome(task: &mut Task, outcome: &Outcome, cancelled: bool) -> &'static str {
    let why = text::clip(outcome.why(), MAX_TEXT_BYTES).into_owned();
    if task.is_accepted() && outcome.status != Status::Done {
        let is_outdated = outcome.review == Some(Reviewed::Outdated);
        return after_acceptance(task, why, is_outdated, cancelled);
    }
    // The time that it waited for review was no work.
    if !task.is_accepted() {
        task.progress.finished_at = Some(Timestamp::now());
    }
    let progress = &mut task.progress;
    if !outcome.usage.is_zero() {
        *progress.usage.get_or_insert_default() += outcome.usage;
    }
    progress.summary = Some(text::clip(&outcome.summary, MAX_TEXT_BYTES).into_owned());
    progress.meta.record = outcome.record.clone();
    progress.meta.paused_in = None;
    match outcome.status {
        Status::Done => {
            (progress.state, progress.result) = (State::Done, outcome.result.clone());
            progress.meta.proposal = None;
            progress.meta.starts_without.clear();
            "done"
        }
        _ if cancelled => cancel(task),
        _ if let Some(Reviewed::Proposed(folder)) = &outcome.review => {
            progress.meta.proposal = Some(Proposal {
                folder: folder.clone(),
                is_accepted: false,
            });
            progress.meta.last_failure = None;
            progress.block(BlockedKind::Review, why);
            "proposed"
        }
        _ if outcome.pause.is_some() => {
            progress.meta.paused_in = progress.meta.folder.clone();
            hand_back(task, "paused")
        }
        Status::Cancelled => hand_back(task, "handed_back"),
        Status::Declined => hand_back(task, "declined"),
        Status::Blocked => {
            progress.block(BlockedKind::Question, why);
            "asked"
        }
        Status::Failed | Status::Limit | Status::Timeout => {
            let allowed = task
                .spec
                .max_attempts
                .unwrap_or(if task.spec.run.is_some() {
                    1
                } else {
                    AGENT_ATTEMPTS
                });
            let wait = back_off(task.progress.attempts);
            // Another attempt would only spend as much again.
            let is_final = outcome.record.blame == Some(task_core::Blame::Task)
                || outcome.status == Status::Limit;
            fail(task, why, if is_final { 0 } else { allowed }, wait);
            "failed"
        }
    }
}

/// Accepted changes that did not land wait again. If the project has moved too far, their agent goes
/// on with them, and a command runs anew.
fn after_acceptance(
    task: &mut Task,
    why: String,
    is_outdated: bool,
    cancelled: bool,
) -> &'static str {
    let meta = &mut task.progress.meta;
    meta.proposal
        .iter_mut()
        .for_each(|it| it.is_accepted = false);
    if cancelled {
        return cancel(task);
    }
    if !is_outdated {
        let reason = format!("its changes wait for your review again, since {why}");
        task.progress.block(BlockedKind::Review, reason);
        return "proposed";
    }
    meta.last_failure = Some(why);
    task.progress.attempts = 0;
    keep_proposal_for_agent(task);
    requeue(task);
    "outdated"
}

/// Only an agent can go on with changes that were proposed.
pub(crate) fn keep_proposal_for_agent(task: &mut Task) {
    let meta = &mut task.progress.meta;
    meta.proposal.take_if(|_| !task.spec.may_have_agent());
}

pub(crate) fn after_death(task: &mut Task, what: &str, cancelled: bool) -> &'static str {
    if task.is_accepted() {
        return after_acceptance(
            task,
            "`task accept` was cut short".to_owned(),
            false,
            cancelled,
        );
    }
    task.progress.finished_at = Some(Timestamp::now());
    if cancelled {
        return cancel(task);
    }
    let attempts = task.progress.attempts;
    // One death says nothing about the task, so the first retry does not wait.
    let wait = if attempts <= 1 {
        Duration::ZERO
    } else {
        back_off(attempts - 1) / 2
    };
    let allowed = task.spec.max_attempts.unwrap_or(1 + RETRIES_AFTER_DEATH);
    fail(
        task,
        format!("{what} during attempt {attempts}"),
        allowed,
        wait,
    );
    "recovered"
}

pub(crate) fn cancel(task: &mut Task) -> &'static str {
    task.progress.meta.proposal = None;
    task.progress
        .block(BlockedKind::Cancelled, "cancelled by the user");
    "cancelled"
}

fn back_off(failures: u32) -> Duration {
    Duration::from_secs(1 << failures.saturating_sub(1).min(10)).min(LONGEST_BACK_OFF)
}

fn fail(task: &mut Task, why: String, allowed: u32, wait: Duration) {
    if task.progress.attempts >= allowed {
        task.progress.block(BlockedKind::Failed, why.clone());
    } else {
        requeue(task);
        task.progress.meta.not_before = Timestamp::now()
            .checked_add(wait)
            .ok()
            .filter(|_| !wait.is_zero());
    }
    task.progress.meta.last_failure = Some(why);
}

/// The task was not at fault, so the attempt is given back.
fn hand_back(task: &mut Task, event: &'static str) -> &'static str {
    task.progress.attempts = task.progress.attempts.saturating_sub(1);
    requeue(task);
    event
}

pub(crate) fn requeue(task: &mut Task) {
    task.progress.state = State::Pending;
    task.progress.meta.not_before = None;
    crate::store::board::normalise(task);
}
