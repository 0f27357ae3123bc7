//! A person's commands. These are the only transitions out of `blocked`.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use system::{Context, Result, TaskId, files, invalid, os};
use task_core::{Answer, BlockedKind, Record, State, Task};

use crate::store::board::Board;
use crate::store::history::Entry;
use crate::store::locked_task::{Durability, Hold, LockedTask};
use crate::store::{attempts, board, history};

/// How long a live owner gets to stop a cancelled task, and a passing holder to let go.
const PATIENCE: Duration = Duration::from_secs(15);

impl Board {
    /// Takes the task, calling `on_running` each time that it is found with a live owner.
    pub(crate) fn take(
        &self,
        id: &TaskId,
        mut on_running: impl FnMut(&Task) -> Result<()>,
    ) -> Result<LockedTask> {
        let start = Instant::now();
        loop {
            let task = self.require(id)?;
            match self.hold(&task.id)? {
                Hold::Taken(held) => return Ok(held),
                Hold::Busy if task.progress.state == State::InProgress => on_running(&task)?,
                Hold::Busy | Hold::Missing => {}
            }
            if start.elapsed() > PATIENCE {
                return Err(invalid!(
                    "the process that holds {id} does not answer; resume or end it, then try again"
                ));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub(crate) fn take_resting(&self, id: &TaskId) -> Result<LockedTask> {
        self.take(id, |_| {
            Err(invalid!(
                "{id} is running; wait for it, or stop it with `orchestrator task cancel {id}`"
            ))
        })
    }

    /// A decision becomes done, with the answer as its summary. Any other blocked task becomes
    /// pending, and is told.
    pub fn answer(&self, id: &TaskId, answer: &str) -> Result<Task> {
        if answer.trim().is_empty() {
            return Err(invalid!("the answer is empty; say what you decided"));
        }
        let mut held = self.take_resting(id)?;
        let choice = held
            .task
            .is_decision()
            .then(|| held.task.choice_meant(answer));
        let progress = &mut held.task.progress;
        if progress.state != State::Blocked {
            return Err(invalid!(
                "{id} is {}, so it waits for no answer; `orchestrator status` shows what does",
                progress.state
            ));
        }
        if let Some(choice) = choice {
            progress.summary = Some(choice?);
            progress.state = State::Done;
            progress.owner = Some("user".to_owned());
            progress.finished_at = Some(Timestamp::now());
            board::normalise(&mut held.task);
        } else {
            tell(&mut held.task, answer);
        }
        held.commit("answered", None, Durability::Visible)?;
        self.lift_halt_by(&held.task.id).and(Ok(held.task))
    }

    /// Gives pending tasks the answer to a question that others have asked. Returns how many were
    /// still pending.
    pub fn answer_ahead(&self, ids: &[&TaskId], answer: &Answer) -> Result<usize> {
        let mut told = 0;
        for id in ids {
            if let Hold::Taken(mut held) = self.hold(id)?
                && held.task.progress.state == State::Pending
            {
                // After a kill, the same command is given again.
                if held.task.progress.meta.answers.last() != Some(answer) {
                    held.task.progress.meta.answers.push(answer.clone());
                    held.commit("answered", None, Durability::Lazy)?;
                }
                told += 1;
            }
        }
        os::sync_all(&self.folder)
            .at("sync", &self.folder)
            .and(Ok(told))
    }

    /// Gives a task a fresh set of attempts. Its old result stays in the history. A decision is
    /// asked again.
    pub fn retry(&self, id: &TaskId) -> Result<Task> {
        self.retry_with(id, None)
    }

    /// The same for a task whose `files` others have amended, so that it makes them from nothing.
    pub fn retry_without(&self, id: &TaskId, files: Vec<String>) -> Result<Task> {
        self.retry_after(id, |task| {
            start_over(task);
            task.progress.meta.starts_without = files;
        })
    }

    /// With a note, an agent whose changes were handed in for review goes on from those.
    pub fn retry_with(&self, id: &TaskId, note: Option<&str>) -> Result<Task> {
        if note.is_some_and(|note| note.trim().is_empty()) {
            return Err(invalid!("the note is empty; say what is to change"));
        }
        self.retry_after(id, |task| match note {
            Some(note) => tell(task, note),
            None => start_over(task),
        })
    }

    fn retry_after(&self, id: &TaskId, prepare: impl FnOnce(&mut Task)) -> Result<Task> {
        let mut held = self.take_resting(id)?;
        if held.task.progress.blocked_kind == Some(BlockedKind::Decision) {
            return Err(invalid!(
                "{id} is a decision; settle it with `orchestrator task answer {id} TEXT`"
            ));
        }
        if held.task.progress.state == State::Done {
            held.task.progress.meta.last_failure = None;
        }
        held.task.progress.meta.declined.clear();
        prepare(&mut held.task);
        held.commit(history::RETRIED, None, Durability::Visible)?;
        self.lift_halt_by(&held.task.id).and(Ok(held.task))
    }

    /// Returns once the task has stopped. The owner does the stopping, since it alone may kill what
    /// it started.
    pub fn cancel(&self, id: &TaskId) -> Result<Task> {
        let mut asked = None;
        let mut held = self.take(id, |task| {
            if asked.replace(task.progress.meta.revision) == Some(task.progress.meta.revision) {
                return Ok(());
            }
            let path = self.history_path(&task.id);
            let request = Entry::<Task>::now(history::CANCEL_REQUESTED, Some("user"), None);
            files::append_to(&path, &request)
        })?;
        if held.task.progress.state == State::Done {
            return Err(invalid!(
                "{id} is already done; `orchestrator task remove {id}` takes it off the board"
            ));
        }
        if held.task.progress.blocked_kind != Some(BlockedKind::Cancelled) {
            let event = attempts::cancel(&mut held.task);
            held.commit(event, None, Durability::Visible)?;
        }
        Ok(held.task)
    }

    /// Takes the task off the board. Its history, which holds all of it, and its logs stay.
    pub fn remove(&self, id: &TaskId) -> Result<Task> {
        let mut held = self.take_resting(id)?;
        held.record(history::REMOVED, None, &*self.with_small_basis(&held.task)?)?;
        held.sync()?;
        std::fs::remove_file(held.path()).at("remove", &held.path())?;
        files::sync(&self.folder)?;
        self.lift_halt_by(&held.task.id).and(Ok(held.task))
    }

    /// Gives a task the wording of `changed`, and its order unless that is 0. Its batch syncs it,
    /// and may repeat this after a crash.
    pub(crate) fn update(&self, changed: &Task) -> Result<()> {
        if !matches!(self.get(&changed.id), Ok(Some(_))) {
            return Ok(());
        }
        let mut held = self.take_resting(&changed.id)?;
        let order = Some(changed.progress.meta.order)
            .filter(|order| *order != 0)
            .unwrap_or(held.task.progress.meta.order);
        if held.task.spec == changed.spec && held.task.progress.meta.order == order {
            return Ok(());
        }
        held.task.progress.meta.order = order;
        held.task.spec = changed.spec.clone();
        held.task.progress.meta.kept_columns = changed.progress.meta.kept_columns;
        board::normalise(&mut held.task);
        held.commit("updated", None, Durability::Lazy)
    }
}

/// Has the task run again, knowing a person's words.
fn tell(task: &mut Task, words: &str) {
    let progress = &mut task.progress;
    let question = progress.why().unwrap_or_default().to_owned();
    progress.meta.answers.push(Answer {
        question,
        answer: words.to_owned(),
    });
    let proposal = progress.meta.proposal.take();
    start_over(task);
    task.progress.meta.proposal = proposal;
    attempts::keep_proposal_for_agent(task);
}

fn start_over(task: &mut Task) {
    let progress = &mut task.progress;
    progress.meta.proposal = None;
    progress.attempts = 0;
    progress.started_at = None;
    progress.owner = None;
    progress.summary = None;
    // The files that a model wrote are still there, so what it made up must stay known.
    let echoed = std::mem::take(&mut progress.meta.record.echoed);
    progress.meta.record = Record {
        echoed,
        ..Record::default()
    };
    progress.meta.paused_in = None;
    progress.meta.decisions.clear();
    attempts::requeue(task);
}
