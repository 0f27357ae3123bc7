//! The latest tasks that spent on a model and, one after another, failed or asked for the same
//! cause.
//!
//! Every worker of a board appends to one file, and a success deletes it. It is not synced: losing
//! it costs only a few more attempts.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use system::{Result, TaskId, files, text};
use task_core::{Outcome, Status, Task};

use crate::schedule::gist::Gist;
use crate::store::board::Board;

pub(crate) const FILE: &str = ".streak";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub at: Timestamp,
    pub task: TaskId,
    pub gist: Gist,
    pub reason: String,
    /// That of the worker which made the attempt.
    halt_after: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Streak {
    /// One for each task. Those that were running when the board halted may join it later.
    pub failures: Vec<Failure>,
    /// How many there were when the board halted, if it has.
    pub halted_at: Option<usize>,
}

impl Streak {
    pub(crate) fn read(board: &Board) -> Self {
        let mut streak = Self::default();
        for failure in files::lines(&board.streak_path()).into_iter().flatten() {
            streak.add(failure);
        }
        streak
    }

    pub(crate) fn has(&self, id: &TaskId) -> bool {
        self.failures.iter().any(|failure| failure.task == *id)
    }

    /// False if that changes nothing.
    fn add(&mut self, failure: Failure) -> bool {
        let is_alike = self
            .failures
            .first()
            .is_none_or(|first| first.gist.is_like(&failure.gist));
        if !is_alike && self.halted_at.is_none() {
            self.failures.clear();
        } else if !is_alike || self.has(&failure.task) {
            return false;
        }
        let length = self.failures.len() + 1;
        self.halted_at = self
            .halted_at
            .or((length >= failure.halt_after).then_some(length));
        self.failures.push(failure);
        true
    }
}

impl Board {
    fn streak_path(&self) -> PathBuf {
        self.folder.join(FILE)
    }

    /// Counts an attempt that spent on a model. Call it before the outcome is recorded, so that
    /// nobody sees the board at rest under a halt that this outcome lifts.
    pub fn note_paid_attempt(
        &self,
        task: &Task,
        outcome: &Outcome,
        halt_after: usize,
    ) -> Result<()> {
        let gist = match outcome.status {
            Status::Done => return self.lift_halt(),
            _ if outcome.review.is_some() => return self.lift_halt(),
            _ if halt_after == 0 || outcome.pause.is_some() => return Ok(()),
            Status::Blocked => Gist::of_question(task, outcome.why()),
            Status::Failed | Status::Limit | Status::Timeout => {
                Gist::of_failure(task, outcome.why())
            }
            Status::Cancelled | Status::Declined => return Ok(()),
        };
        let reason = text::ends(outcome.why(), 2000).into_owned();
        let failure = Failure {
            at: Timestamp::now(),
            task: task.id.clone(),
            gist,
            reason,
            halt_after,
        };
        let mut streak = Streak::read(self);
        let had_any = !streak.failures.is_empty();
        if !streak.add(failure.clone()) {
            return Ok(());
        }
        // A new cause starts a new file, or one that every worker reads would grow with each
        // failure.
        if had_any && streak.failures.len() == 1 {
            self.lift_halt()?;
        }
        files::append_to(&self.streak_path(), &failure)
    }

    /// Lets the waiting tasks go on, and starts the count again.
    pub fn lift_halt(&self) -> Result<()> {
        files::remove(&self.streak_path()).map(drop)
    }

    /// Whoever deals with one of the tasks has seen the cause.
    pub(crate) fn lift_halt_by(&self, id: &TaskId) -> Result<()> {
        if Streak::read(self).has(id) {
            self.lift_halt()
        } else {
            Ok(())
        }
    }
}
