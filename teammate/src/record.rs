//! Recording outcomes. In a run of quick tasks the disk would set the pace, so their syncs go on in the background,
//! where the kernel can group them. A task stays held, and `in_progress`, until its own sync is through.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use board_core::Claim;
use task_core::{Error, Outcome, Result, State, Status, Task, text};
use tokio::sync::Mutex;

use crate::mail::TeammateInbox;
use crate::worker::{AFTER_FAULT, Worker};

/// Beside a longer task a sync is not worth hiding.
const QUICK: Duration = Duration::from_millis(50);
const MOST_SYNCS: usize = 8;

/// Oldest first.
pub(crate) type Syncs = VecDeque<Syncing>;

/// An outcome that a thread of its own is finishing.
pub(crate) struct Syncing {
    task: Task,
    outcome: Outcome,
    /// Locked while the thread lives, and emptied on success. It is left if the disk fails or no thread can be made.
    claim: Arc<Mutex<Option<Claim>>>,
}

impl Syncing {
    fn start(claim: Claim, outcome: Outcome) -> Self {
        let (task, claim, copy) = (claim.task().clone(), Arc::new(Mutex::new(Some(claim))), outcome.clone());
        if let Ok(mut held) = claim.clone().try_lock_owned() {
            let _ = std::thread::Builder::new().spawn(move || drop(held.take_if(|claim| claim.finish(&copy).is_ok())));
        }
        Self { task, outcome, claim }
    }

    fn has_succeeded(&self) -> bool {
        self.claim.try_lock().is_ok_and(|claim| claim.is_none())
    }

    fn has_failed(&self) -> bool {
        self.claim.try_lock().is_ok_and(|claim| claim.is_some())
    }
}

impl Worker {
    pub async fn record(&mut self, mut claim: Claim, outcome: Outcome, took: Duration) -> Result<()> {
        let view = &self.watcher.view;
        // The choice of the next task must not depend on this outcome.
        let can_go_on = outcome.status == Status::Done && !view.is_awaited(&claim.task().id);
        if took < QUICK && can_go_on && view.ready(false).next().is_some() && claim.begin_finish(&outcome).is_ok() {
            self.syncs.push_back(Syncing::start(claim, outcome));
            let most = if self.syncs.iter().any(Syncing::has_failed) { 0 } else { MOST_SYNCS - 1 };
            return self.await_syncs(most).await.and(self.note_syncs());
        }
        self.finish(&mut claim, &outcome).await?;
        self.await_syncs(0).await.and(self.note_recorded(claim.task(), outcome))
    }

    /// If the disk is full, a resident teammate keeps the claim and the outcome until it can be written.
    async fn finish(&mut self, claim: &mut Claim, outcome: &Outcome) -> Result<()> {
        while let Err(error) = claim.finish(outcome) {
            if !matches!(error, Error::Io { .. }) || !self.is_resident || self.stop.is_cancelled() {
                return Err(error);
            }
            self.report(&error);
            self.stop.run_until_cancelled(tokio::time::sleep(AFTER_FAULT)).await;
            self.heed_stop();
        }
        Ok(())
    }

    /// Waits until no more than `most` are left, and itself finishes those that failed.
    pub async fn await_syncs(&mut self, most: usize) -> Result<()> {
        let mut all = Ok(());
        while self.syncs.len() > most
            && let Some(Syncing { task, outcome, claim }) = self.syncs.pop_front()
        {
            let left = claim.lock().await.take();
            let finished = if let Some(mut claim) = left { self.finish(&mut claim, &outcome).await } else { Ok(()) };
            all = all.and(finished.and_then(|()| self.note_recorded(&task, outcome)));
        }
        all
    }

    /// Takes note of the syncs that are through, without waiting.
    pub fn note_syncs(&mut self) -> Result<()> {
        while let Some(sync) = self.syncs.pop_front_if(|sync| sync.has_succeeded()) {
            self.note_recorded(&sync.task, sync.outcome)?;
        }
        Ok(())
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
        TeammateInbox(self.memory.clone()).memory().note_task(task)
    }
}
