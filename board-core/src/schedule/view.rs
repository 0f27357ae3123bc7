//! The unfinished part of a board, kept current by file events, so that nobody rescans it for each
//! claim. Done tasks take no room here: a dependency is checked by its file's name.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use itertools::Itertools;
use system::files::Stamp;
use system::os::{Change, Watcher};
use system::{Result, TaskId, os};
use task_core::{State, Task};

use crate::schedule::analysis::Analysis;
use crate::schedule::groups;
use crate::schedule::groups::GroupSays;
use crate::schedule::holds::Holds;
use crate::schedule::open_task::OpenTask;
use crate::store::board::Board;
use crate::store::scan::Problem;
use crate::store::{batch, board};
use crate::team::Member;

/// Whose queue of ready tasks a view keeps.
pub enum Taker {
    Nobody,
    Anybody,
    Member(Box<Member>),
}

type Rank = (Reverse<i64>, i64, TaskId);

pub struct View {
    board: Board,
    watcher: Option<Watcher>,
    taker: Taker,
    open: HashMap<TaskId, (OpenTask, Stamp)>,
    dependants: HashMap<TaskId, HashSet<TaskId>>,
    /// Dependencies that are not on the board, by key, since one may come in another case.
    missing: HashMap<String, TaskId>,
    /// The taker's ready tasks: those that need no model, and those that do.
    ready: [BTreeSet<Rank>; 2],
    running: HashSet<TaskId>,
    /// Tasks whose files need a holder's attention.
    untidy: HashSet<TaskId>,
    unreadable: HashMap<TaskId, Problem>,
    unreported: Vec<Problem>,
    misnamed: HashSet<String>,
    is_adding: bool,
    holds: Holds,
    peak: usize,
}

impl View {
    /// Watches the board, and `others` only to be woken. Events start before the first read, so
    /// none is missed between the two.
    pub fn open(board: &Board, taker: Taker, others: &[&Path]) -> Result<Self> {
        let mut view = Self {
            board: board.clone(),
            watcher: Watcher::new(&[&[board.folder()], others].concat()),
            taker,
            open: HashMap::new(),
            dependants: HashMap::new(),
            missing: HashMap::new(),
            ready: Default::default(),
            running: HashSet::new(),
            untidy: HashSet::new(),
            unreadable: HashMap::new(),
            unreported: Vec::new(),
            misnamed: HashSet::new(),
            is_adding: false,
            holds: Holds::default(),
            peak: 0,
        };
        view.rescan()?;
        Ok(view)
    }

    /// Readable when `update` has something to see. Without one, the caller must call `rescan` on a
    /// timer.
    pub fn events(&self) -> Option<BorrowedFd<'_>> {
        self.watcher.as_ref().map(Watcher::as_fd)
    }

    pub fn set_taker(&mut self, taker: Taker) {
        self.taker = taker;
        self.ready = Default::default();
        for id in self.open.keys().cloned().collect::<Vec<_>>() {
            self.file_as_ready(&id);
        }
    }

    /// Takes in the events so far. True if the board has changed.
    pub fn update(&mut self) -> Result<bool> {
        let mut changed = false;
        let mut touched = HashSet::new();
        let mut lost_track = false;
        let mut has_new_holds = false;
        for change in self
            .watcher
            .as_ref()
            .map(Watcher::drain)
            .unwrap_or_default()
        {
            match change {
                Change::Name(0, name) => match board::split_name(&name) {
                    Some((_, id)) => drop(touched.insert(id)),
                    None if name == batch::ADDING || name == batch::UPDATING => {
                        changed = true;
                        self.is_adding = true;
                    }
                    None if Holds::is_kept_in(&name) => has_new_holds = true,
                    None => self.note_misnamed(self.board.misnamed(&name)),
                },
                Change::Name(..) => {}
                Change::Unknown => lost_track = true,
            }
        }
        if lost_track {
            return self.rescan().map(|()| true);
        }
        if has_new_holds || self.watcher.is_none() {
            self.holds = self.board.holds();
        }
        changed |= has_new_holds || !touched.is_empty();
        touched.into_iter().for_each(|id| self.refresh(id));
        if self.is_adding {
            self.is_adding = self.board.is_adding();
        }
        Ok(changed)
    }

    /// The fallback for events that never came: compares the folder with what is known.
    pub fn rescan(&mut self) -> Result<()> {
        self.is_adding = self.board.is_adding();
        self.holds = self.board.holds();
        self.missing
            .retain(|_, named| self.dependants.contains_key(named));
        let listing = self.board.list()?;
        let mut doubtful: HashSet<TaskId> = self
            .open
            .keys()
            .chain(self.unreadable.keys())
            .cloned()
            .collect();
        let mut changed = Vec::new();
        for (state, id) in listing
            .tasks
            .into_iter()
            .filter(|(state, _)| *state != State::Done)
        {
            let known = self
                .open
                .get(&id)
                .map(|(task, stamp)| (task.state, Some(*stamp)));
            doubtful.remove(&id);
            if known.is_none_or(|known| known != (state, Stamp::of(&self.board.path(state, &id)))) {
                changed.push(id);
            }
        }
        doubtful.extend(
            self.dependants
                .keys()
                .filter(|id| !self.open.contains_key(id))
                .cloned(),
        );
        changed
            .into_iter()
            .chain(doubtful)
            .for_each(|id| self.refresh(id));
        self.untidy
            .extend(listing.doubles.into_iter().map(|(_, id)| id));
        listing
            .problems
            .into_iter()
            .for_each(|problem| self.note_misnamed(Some(problem)));
        Ok(())
    }

    fn note_misnamed(&mut self, problem: Option<Problem>) {
        if let Some(problem) = problem
            && self.board.project().path(&problem.file).exists()
            && self.misnamed.insert(problem.file.clone())
        {
            self.unreported.push(problem);
        }
    }

    /// Reads one task again, with any dependency of it that is not known yet.
    pub fn refresh(&mut self, id: TaskId) {
        let mut unread = vec![id];
        while let Some(id) = unread.pop() {
            let old = self.forget(&id);
            let old_problem = self.unreadable.remove(&id);
            let states = self.board.locate(&id);
            if states.len() > 1 {
                self.untidy.insert(id.clone());
            }
            let mut is_done = states.first() == Some(&State::Done);
            let loaded = match (states.first(), old) {
                (None | Some(State::Done), _) => Ok(None),
                // Nothing about a running task matters but that it runs, so its file is not read
                // again.
                (Some(State::InProgress), Some(task)) => Ok(Some((
                    OpenTask {
                        state: State::InProgress,
                        ..task
                    },
                    Stamp::default(),
                ))),
                (Some(state), _) => self.read(*state, &id),
            };
            match loaded {
                Ok(Some((task, _))) if task.state == State::Done => is_done = true,
                Ok(Some((task, stamp))) => unread.extend(self.remember(task, stamp)),
                Ok(None) => {}
                Err(error) => self.note_unreadable(&id, &error, old_problem),
            }
            self.tell_dependants(&id, is_done);
            if states.is_empty() && self.is_awaited(&id) {
                self.missing.insert(id.key(), id.clone());
            }
            unread.extend(self.misspelling(&id));
        }
    }

    /// The pending tasks that have named this one in another case, and so must be read again.
    fn misspelling(&mut self, id: &TaskId) -> HashSet<TaskId> {
        let is_found = |named: &TaskId| self.board.other_spelling(named).is_some();
        if self.missing.is_empty() || !self.missing.get(&id.key()).is_some_and(is_found) {
            return HashSet::new();
        }
        let named = self.missing.remove(&id.key());
        named
            .and_then(|named| self.dependants.get(&named))
            .cloned()
            .unwrap_or_default()
    }

    fn read(&mut self, state: State, id: &TaskId) -> Result<Option<(OpenTask, Stamp)>> {
        let stored = self.board.load_from(state, id)?;
        if stored
            .as_ref()
            .is_some_and(|stored| stored.task.progress.state != state)
        {
            self.untidy.insert(id.clone());
        }
        Ok(stored.map(|stored| (OpenTask::from(&stored.task), stored.stamp)))
    }

    fn note_unreadable(&mut self, id: &TaskId, error: &system::Error, before: Option<Problem>) {
        let problem = self.board.unreadable(id, error);
        if before.as_ref() != Some(&problem) {
            self.unreported.push(problem.clone());
        }
        if self.board.has(State::InProgress, id) {
            self.running.insert(id.clone());
        }
        self.unreadable.insert(id.clone(), problem);
    }

    fn forget(&mut self, id: &TaskId) -> Option<OpenTask> {
        self.running.remove(id);
        let (task, _) = self.open.remove(id)?;
        self.ready[usize::from(task.needs_agent)].remove(&rank(&task));
        for dependency in &task.blocked_by {
            if self
                .dependants
                .get_mut(dependency)
                .is_some_and(|others| others.remove(id) && others.is_empty())
            {
                self.dependants.remove(dependency);
            }
        }
        Some(task)
    }

    /// Returns the dependencies that nothing is known about.
    fn remember(&mut self, mut task: OpenTask, stamp: Stamp) -> Vec<TaskId> {
        let is_known = |id: &TaskId| self.open.contains_key(id) || self.unreadable.contains_key(id);
        task.waits_for.clone_from(&task.blocked_by);
        task.waits_for
            .retain(|id| is_known(id) || !self.board.is_done(id));
        let unknown = task
            .waits_for
            .iter()
            .filter(|id| **id != task.id && !is_known(id))
            .cloned()
            .collect();
        for dependency in &task.blocked_by {
            self.dependants
                .entry(dependency.clone())
                .or_default()
                .insert(task.id.clone());
        }
        if task.state == State::InProgress {
            self.running.insert(task.id.clone());
        }
        let id = task.id.clone();
        self.open.insert(id.clone(), (task, stamp));
        self.peak = self.peak.max(self.open.len());
        self.file_as_ready(&id);
        unknown
    }

    fn tell_dependants(&mut self, id: &TaskId, is_done: bool) {
        for dependant in self.dependants.get(id).cloned().unwrap_or_default() {
            let Some((task, _)) = self.open.get_mut(&dependant) else {
                continue;
            };
            match (task.waits_for.iter().position(|other| other == id), is_done) {
                (Some(at), true) => drop(task.waits_for.swap_remove(at)),
                (None, false) => task.waits_for.push(id.clone()),
                _ => continue,
            }
            self.file_as_ready(&dependant);
        }
    }

    fn file_as_ready(&mut self, id: &TaskId) {
        let Some((task, _)) = self.open.get(id) else {
            return;
        };
        let is_ready =
            task.state == State::Pending && task.waits_for.is_empty() && self.wants(task);
        let queue = &mut self.ready[usize::from(task.needs_agent)];
        if is_ready {
            queue.insert(rank(task))
        } else {
            queue.remove(&rank(task))
        };
    }

    /// Whether the task is one for this view's taker, whatever its state.
    pub fn wants(&self, task: &OpenTask) -> bool {
        match &self.taker {
            Taker::Nobody => false,
            Taker::Anybody => !task.pool.is_user(),
            Taker::Member(member) => member.fits(task) && member.decline_of(task).is_none(),
        }
    }

    /// The taker's tasks whose dependencies are done and that nothing holds back, best first. Some
    /// may still be backing off.
    pub fn ready(&self, with_agent: bool) -> impl Iterator<Item = &OpenTask> {
        let [commands, agents] = &self.ready;
        let agents = agents.iter().take(if with_agent { usize::MAX } else { 0 });
        commands
            .iter()
            .merge(agents)
            .take_while(|_| !self.holds.is_paused())
            .filter_map(|(_, _, id)| self.card(id))
            .filter(|task| !self.holds.halts(task))
    }

    pub fn holds(&self) -> &Holds {
        &self.holds
    }

    /// What a ready task's `solve_once` group says to claiming it. It may name any other for which
    /// `is_open` holds.
    pub fn ask_group(
        &self,
        task: &OpenTask,
        mut is_open: impl FnMut(&&OpenTask) -> bool,
    ) -> Result<GroupSays> {
        fn member<'a>(other: &'a OpenTask, task: &OpenTask) -> Option<groups::Member<'a>> {
            Some((
                &other.id,
                other
                    .row
                    .as_ref()
                    .filter(|_| other.group() == task.group())?,
            ))
        }
        let Some(first) = member(task, task) else {
            return Ok(GroupSays::Nothing);
        };
        let unfinished = || self.cards().filter_map(|other| member(other, task));
        let ready = self
            .ready(true)
            .filter_map(|other| member(other, task).filter(|_| is_open(&other)));
        self.board.ask_group(first, unfinished, ready)
    }

    /// Whether an unfinished task names this one in its `blocked_by`.
    pub fn is_awaited(&self, id: &TaskId) -> bool {
        self.dependants.contains_key(id)
    }

    pub fn has_ready_for_agent(&self) -> bool {
        !self.ready[1].is_empty()
    }

    pub fn card(&self, id: &TaskId) -> Option<&OpenTask> {
        self.open.get(id).map(|(task, _)| task)
    }

    pub fn cards(&self) -> impl ExactSizeIterator<Item = &OpenTask> {
        self.open.values().map(|(task, _)| task)
    }

    /// Whether a batch is only partly on the board.
    pub fn is_adding(&self) -> bool {
        self.is_adding
    }

    /// Whether something is under way whose end, if its process dies, raises no event.
    pub fn needs_repair(&self) -> bool {
        self.is_adding || !self.running.is_empty() || !self.untidy.is_empty()
    }

    /// Recovers the claims of the dead, and finishes what others left half done. Returns the
    /// recovered tasks.
    pub fn repair(&mut self) -> Result<Vec<Task>> {
        if self.is_adding {
            self.is_adding = self.board.finish_adding()?;
        }
        let mut recovered = Vec::new();
        let mut first_error = None;
        for id in self
            .running
            .union(&self.untidy)
            .filter(|id| !self.board.is_held(id))
            .cloned()
            .collect::<Vec<_>>()
        {
            let was_running = self.board.has(State::InProgress, &id);
            if self.untidy.remove(&id) || was_running {
                match self.board.mend(&id) {
                    Ok(task) => recovered.extend(task.filter(|_| was_running)),
                    Err(error @ system::Error::Io { .. }) => {
                        first_error = first_error.or(Some(error))
                    }
                    // It cannot be read, which `refresh` reports.
                    Err(_) => {}
                }
            }
            self.refresh(id.clone());
            if self.unreadable.contains_key(&id) {
                self.running.remove(&id);
            }
        }
        first_error.map_or(Ok(recovered), Err)
    }

    /// Whether a file that cannot be read was written so lately that its writer may not have
    /// finished.
    pub fn is_being_written(&self) -> bool {
        let age = |problem: &Problem| {
            system::files::modified(&self.board.project().path(&problem.file))
                .ok()?
                .elapsed()
                .ok()
        };
        self.unreadable
            .values()
            .filter_map(age)
            .any(|age| age.as_secs() < 1)
    }

    /// Problems not handed out before, which are still there.
    pub fn new_problems(&mut self) -> Vec<Problem> {
        if self.is_being_written() {
            return Vec::new();
        }
        let mut problems = std::mem::take(&mut self.unreported);
        problems.retain(|problem| {
            problem
                .id
                .as_ref()
                .is_none_or(|id| self.unreadable.get(id) == Some(problem))
        });
        problems
    }

    pub fn has_new_problems(&self) -> bool {
        !self.unreported.is_empty()
    }

    /// `team` is `None` where anybody may take any task.
    pub fn analyse(&self, team: Option<&[Member]>) -> Analysis {
        self.holds.analyse(
            self.cards().collect(),
            &self.unreadable.values().cloned().collect::<Vec<_>>(),
            team,
        )
    }

    /// Gives back the memory of a burst of tasks, once they are done.
    pub fn shrink(&mut self) {
        if self.peak > 2 * self.open.len() + 100 {
            self.peak = self.open.len();
            self.open.shrink_to_fit();
            self.dependants.shrink_to_fit();
        }
        os::trim_memory();
    }
}

fn rank(task: &OpenTask) -> Rank {
    (Reverse(task.priority), task.order, task.id.clone())
}
