//! Recording outcomes. In a run of quick tasks the disk would set the pace, so their syncs go on in the background,
//! where the kernel can group them. A task stays held, and `in_progress`, until its own sync is through.

use std::collections::VecDeque;
use std::sync::PoisonError;
use std::time::Duration;

use board_core::Claim;
use task_core::{Error, Outcome, Result, State, Status, Task, invalid, text};
use tokio::task::JoinHandle;

use crate::worker::{AFTER_FAULT, Worker};

/// Beside a longer task a sync is not worth hiding.
const QUICK: Duration = Duration::from_millis(50);
pub(crate) const MOST_SYNCS: usize = 8;

/// Oldest first.
pub(crate) type Syncs = VecDeque<JoinHandle<Result<(Task, Outcome)>>>;

impl Worker {
    pub async fn record(&mut self, mut claim: Claim, outcome: Outcome, took: Duration) -> Result<()> {
        let view = &self.lookout.view;
        // The choice of the next task must not depend on this outcome.
        let can_go_on = outcome.status == Status::Done && !view.is_awaited(&claim.task().id);
        if took < QUICK && can_go_on && view.ready(false).next().is_some() && claim.begin_finish(&outcome).is_ok() {
            // If this fails the claim is dropped, and the board carries the outcome through as after a crash.
            let finish = move || claim.finish(&outcome).map(|()| (claim.task().clone(), outcome));
            self.await_syncs(MOST_SYNCS - 1).await;
            self.syncs.push_back(tokio::task::spawn_blocking(finish));
            return Ok(());
        }
        // If the disk is full, a resident teammate keeps the claim and the outcome until it can be written.
        while let Err(error) = claim.finish(&outcome) {
            if !matches!(error, Error::Io { .. }) || !self.is_resident || self.stop.is_cancelled() {
                return Err(error);
            }
            self.report(&error);
            self.stop.run_until_cancelled(tokio::time::sleep(AFTER_FAULT)).await;
            self.heed_stop();
        }
        self.await_syncs(0).await;
        self.note_recorded(claim.task(), outcome)
    }

    /// Takes note of the syncs that are through, and waits until no more than `most` are left.
    pub async fn await_syncs(&mut self, most: usize) {
        while (self.syncs.len() > most || self.syncs.front().is_some_and(JoinHandle::is_finished))
            && let Some(sync) = self.syncs.pop_front()
        {
            let synced = sync.await.unwrap_or_else(|error| Err(invalid!("an outcome was not recorded: {error}")));
            if let Err(error) = synced.and_then(|(task, outcome)| self.note_recorded(&task, outcome)) {
                self.report(&error);
            }
        }
    }

    fn note_recorded(&mut self, task: &Task, outcome: Outcome) -> Result<()> {
        self.tables.note_change(task);
        self.review.has_worked = true;
        self.paused_on = outcome.pause.as_ref().map(|_| task.id.clone());
        if let Some(pause) = outcome.pause {
            return self.pause(pause);
        }
        let why = text::clip(outcome.why(), 200);
        if task.progress.state == State::Pending {
            self.say(&format!("{} is pending again ({}): {why}", task.id, outcome.status));
            return Ok(());
        }
        self.say(&format!("{} {}: {why}", task.id, task.progress.word()));
        self.memory.lock().unwrap_or_else(PoisonError::into_inner).note_task(task)
    }
}
