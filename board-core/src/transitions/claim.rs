use jiff::Timestamp;
use landing::{Landing, Recovery};
use system::{Name, Result, Tag, TaskId, files, invalid};
use task_core::{
    Assignment, Background, Decline, Dependency, Inherited, Outcome, Role, State, Status, Task,
};

use crate::schedule::groups::Turn;
use crate::schedule::open_task::OpenTask;
use crate::store::board::Board;
use crate::store::locked_task::{Durability, Hold, LockedTask};
use crate::store::{attempts, board, history};

/// Bound the search for a task's fellow columns, so that a claim costs the same on any board.
const MOST_LISTED: usize = 2000;
const MOST_READ: usize = 200;

/// The right to run one task. Dropping it without an outcome is, to the board, the owner's death.
pub struct Claim {
    held: LockedTask,
    /// Set once the outcome is in `held.task`, so that a write which failed can be tried again.
    event: Option<&'static str>,
    /// Set between the two halves of the commit.
    draft: Option<Vec<u8>>,
    pub assignment: Box<Assignment>,
    /// Whether the tables must be written before it starts.
    pub awaits_tables: bool,
}

impl Board {
    /// Claims a ready task. `wanted` sees the task as it is under the lock, since it may just have
    /// been edited. `None` means that another was first, or that the task is no longer ready or
    /// wanted.
    pub fn claim(
        &self,
        id: &TaskId,
        owner: &str,
        tag: Tag,
        wanted: impl Fn(&OpenTask) -> bool,
    ) -> Result<Option<Claim>> {
        // It may wait for a task that is no longer done.
        self.finish_undos();
        let Hold::Taken(mut held) = self.hold(id)? else {
            return Ok(None);
        };
        let open = OpenTask::from(&held.task);
        let now = Timestamp::now();
        let is_ready = open.state == State::Pending
            && open.not_before.is_none_or(|time| time <= now)
            && open
                .blocked_by
                .iter()
                .all(|dependency| self.is_done(dependency));
        if !is_ready || !wanted(&open) || self.is_updating() {
            return Ok(None);
        }
        let fresh = self.logs(&held.task.id).join(files::unique_name());
        let has_run = held.task.progress.meta.folder.is_some();
        let dependencies = self.done_dependencies(&held.task);
        held.task.note_decisions(&dependencies);
        let progress = &mut held.task.progress;
        progress.owner = Some(owner.to_owned());
        progress.attempts = progress.attempts.saturating_add(1);
        progress.started_at = Some(now);
        progress.created_at.get_or_insert(now);
        let meta = &mut progress.meta;
        meta.not_before = None;
        // Work that was sent back goes on beside its transcript.
        let proposed_in = meta
            .proposal
            .as_ref()
            .and_then(|it| it.folder.rsplit_once('/'));
        let continued = meta
            .paused_in
            .clone()
            .or(proposed_in.map(|(attempt, _)| attempt.to_owned()));
        meta.folder = continued.or_else(|| Some(self.project.relative(&fresh)));
        self.start(held, tag, &dependencies, has_run).map(Some)
    }

    /// Claims a task that waits for review, only to land its changes.
    pub fn accept(&self, id: &TaskId, tag: Tag) -> Result<Claim> {
        let mut held = self.take_resting(id)?;
        let awaits_review = held.task.awaits_review();
        let progress = &mut held.task.progress;
        let Some(proposal) = progress.meta.proposal.as_mut().filter(|_| awaits_review) else {
            return Err(invalid!(
                "{id} is {}, and waits for no review",
                progress.word()
            ));
        };
        proposal.is_accepted = true;
        let dependencies = self.done_dependencies(&held.task);
        self.start(held, tag, &dependencies, true)
    }

    fn start(
        &self,
        mut held: LockedTask,
        tag: Tag,
        dependencies: &[Task],
        has_run: bool,
    ) -> Result<Claim> {
        let last = has_run.then(|| self.last_done(&held.task.id)).flatten();
        let mut last = last
            .map(|done| done.progress.meta.record)
            .unwrap_or_default();
        last.basis
            .iter_mut()
            .for_each(|basis| self.read_whole(basis));
        held.task.progress.state = State::InProgress;
        board::normalise(&mut held.task);
        held.commit(history::CLAIMED, Some(tag), Durability::Lazy)?;
        let owner = held.task.progress.owner.as_deref().unwrap_or_default();
        let assignment = Assignment {
            dependencies: dependencies.iter().map(Dependency::from).collect(),
            background: self.background(&held.task, dependencies),
            inherited: Inherited::new(&held.task, dependencies, last),
            ..Assignment::new(held.task.clone(), Role::named(owner))
        };
        Ok(Claim {
            awaits_tables: self.is_ahead_of_tables(&held.task, dependencies),
            held,
            event: None,
            draft: None,
            assignment: assignment.into(),
        })
    }

    fn background(&self, task: &Task, dependencies: &[Task]) -> Background {
        if !task.spec.may_have_agent() || task.is_single_call() {
            return Background::default();
        }
        let tables = task.tables();
        let mut columns = dependencies.to_vec();
        if !tables.is_empty() {
            let mut names: Vec<_> = files::list(&self.folder)
                .into_iter()
                .flatten()
                .take(MOST_LISTED)
                .filter_map(|name| board::split_name(&name))
                .collect();
            names.sort_by_key(|(state, id)| (*state != State::Done, id.clone()));
            columns.extend(
                names
                    .iter()
                    .take(MOST_READ)
                    .filter_map(|(state, id)| Some(self.read(*state, id).ok()?.task)),
            );
        }
        columns.retain(|other| {
            other.id != task.id && other.tables().iter().any(|table| tables.contains(table))
        });
        Background::new(dependencies, &columns)
    }

    /// What the task's dependencies found. A file spoilt by hand is read from its history.
    pub fn dependencies(&self, task: &Task) -> Vec<Dependency> {
        self.done_dependencies(task)
            .iter()
            .map(Dependency::from)
            .collect()
    }

    fn done_dependencies(&self, task: &Task) -> Vec<Task> {
        let read = |id: &TaskId| match self.read(State::Done, id) {
            Ok(stored) => Some(stored.task),
            Err(_) => history::last_task(&self.history_path(id)),
        };
        task.spec.blocked_by.iter().filter_map(read).collect()
    }
}

impl Claim {
    pub fn task(&self) -> &Task {
        &self.held.task
    }

    /// Takes the part that the task's `solve_once` group has for it.
    pub fn join(&mut self, turn: Turn) -> Result<()> {
        turn.give(&mut self.assignment)
    }

    pub fn cancel_requested(&self) -> bool {
        self.held.cancel_requested()
    }

    /// Notes who declined the task, so that it is not offered to them again. Call it before
    /// `finish`.
    pub fn note_decline(&mut self, by: &Name, identity: &str, reason: &str) {
        let task = self.held.task.spec.digest();
        let declined = &mut self.held.task.progress.meta.declined;
        declined.retain(|earlier| earlier.by != *by && earlier.task == task);
        let reason = system::text::clip(reason, 1000).into_owned();
        declined.push(Decline {
            by: by.clone(),
            identity: identity.to_owned(),
            task,
            reason,
        });
    }

    /// Writes the outcome down without waiting for the disk, so that the owner's death no longer
    /// repeats the task. Nobody sees it before [`Claim::finish`], which may then be called from
    /// another thread.
    pub fn begin_finish(&mut self, outcome: &Outcome) -> Result<()> {
        let landed = if outcome.status == Status::Done {
            None
        } else {
            self.landed()?
        };
        let outcome = landed.as_ref().unwrap_or(outcome);
        self.begin(|task, cancelled| attempts::after_outcome(task, outcome, cancelled))
    }

    /// An attempt whose changes have begun to land is done, whatever became of it afterwards.
    fn landed(&self) -> Result<Option<Outcome>> {
        if self.event.is_some() {
            return Ok(None);
        }
        match Landing::recover(&self.held.board.project, &self.held.task, true)? {
            Recovery::Ended(outcome) => Ok(Some(*outcome)),
            _ => Ok(None),
        }
    }

    /// Records the outcome, durably. After an error the claim still holds, and this may be called
    /// again.
    pub fn finish(&mut self, outcome: &Outcome) -> Result<()> {
        self.begin_finish(outcome).and_then(|()| self.complete())
    }

    /// Records that the process which ran the task died, and that its commands are gone.
    pub fn finish_dead(&mut self, what: &str) -> Result<()> {
        if let Some(outcome) = self.landed()? {
            return self.finish(&outcome);
        }
        self.begin(|task, cancelled| attempts::after_death(task, what, cancelled))
            .and_then(|()| self.complete())
    }

    fn begin(&mut self, settle: impl FnOnce(&mut Task, bool) -> &'static str) -> Result<()> {
        let event = *self.event.get_or_insert_with(|| {
            self.held.adopt_edit();
            self.held.task.progress.meta.record.basis = None;
            let cancelled = self.held.cancel_requested();
            settle(&mut self.held.task, cancelled)
        });
        if self.draft.is_none() {
            self.draft = Some(match self.held.begin(event, None) {
                // An outcome that is too large for the file would otherwise hold the task for ever.
                Err(system::Error::Invalid(why)) => {
                    let progress = &mut self.held.task.progress;
                    (progress.result, progress.meta.record) = Default::default();
                    progress.block(task_core::BlockedKind::Failed, why);
                    self.held.begin("failed", None)?
                }
                draft => draft?,
            });
        }
        Ok(())
    }

    fn complete(&mut self) -> Result<()> {
        let Some((event, draft)) = self.event.zip(self.draft.take()) else {
            return Ok(());
        };
        // A failed sync may have lost the entry, so the next try writes the task again, but not as
        // a second outcome.
        self.held
            .complete(event, draft, Durability::Recorded)
            .inspect_err(|_| self.event = Some(history::REPAIRED))
    }
}
