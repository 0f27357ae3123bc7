//! One walk through the tasks in order. A task is looked at only once all before it have ended, so a
//! rerun that gives the same files stops there.

use std::collections::HashSet;

use board_core::{Board, Flow};
use jiff::Timestamp;
use results::{Look, Survey};
use system::{Result, TaskId};
use task_core::{BlockedKind, State, Task};

use crate::app::App;
use crate::commands::publish::saved;
use crate::snapshot::Baseline;

/// How programs say that a file or a folder is not there.
const SIGNS_OF_ABSENCE: [&str; 7] = [
    "no such file",
    "does not exist",
    "not found",
    "cannot open",
    "could not be opened",
    "matches no file",
    "找不到",
];

/// What a build keeps from pass to pass.
#[derive(Default)]
pub(super) struct Memory {
    pub ran: HashSet<TaskId>,
    /// Counts the runs, and whatever else calls for another pass.
    pub runs: usize,
    /// The tasks that must make a file again, so that another can amend it afresh.
    to_remake: HashSet<TaskId>,
    /// When a task was last done.
    progress_at: Option<Timestamp>,
    /// When the tables were written, unless a task that may be in them has ended since.
    tables_at: Option<Timestamp>,
}

fn says_absent(task: &Task) -> bool {
    let reason = task
        .progress
        .reason
        .as_deref()
        .unwrap_or_default()
        .to_lowercase();
    SIGNS_OF_ABSENCE.iter().any(|sign| reason.contains(sign))
}

impl Memory {
    /// Whether it has failed in this build, perhaps for want of a file.
    pub(super) fn has_missed(&self, task: &Task) -> bool {
        let mut looks = task
            .progress
            .meta
            .record
            .basis
            .iter()
            .flat_map(|basis| basis.looks.values());
        self.ran.contains(&task.id)
            && task.progress.blocked_kind == Some(BlockedKind::Failed)
            && (says_absent(task) || looks.any(|look| *look == Look::Absent))
    }
}

/// Why a task must run, if it must. `shared` are the files that several tasks write.
pub(super) fn need(
    tasks: &[Task],
    at: usize,
    flow: &Flow,
    shared: &HashSet<String>,
    survey: &mut Survey,
) -> Option<String> {
    let task = &tasks[at];
    match (task.progress.state, task.progress.blocked_kind) {
        _ if task.is_decision() => None,
        (State::Pending | State::InProgress, _) => Some("it is not done".to_owned()),
        (State::Blocked, kind) => {
            (kind == Some(BlockedKind::Failed)).then(|| "it failed".to_owned())
        }
        (State::Done, _) => {
            let mut changes = board_core::changes(
                survey,
                task,
                flow.declared[at].iter().map(|at| (&tasks[*at], false)),
            );
            changes.extend(
                flow.lineage
                    .overwritten(tasks, at)
                    .map(|cause| cause.to_string()),
            );
            let project = survey.project().clone();
            // A file that several write is nobody's output, unless the others only amend it.
            let is_shared = |name: &str| {
                shared.contains(name)
                    && (project.path(name).exists() || !flow.lineage.is_lasting(name))
            };
            let declared = task
                .basis()
                .into_iter()
                .flat_map(|basis| basis.outputs.keys());
            let gone =
                declared.filter(|name| survey.expand(name).is_ok_and(|paths| paths.is_empty()));
            let learned = task.learned_outputs(is_shared).map(|(name, _)| name);
            let gone = gone.chain(learned.filter(|name| {
                !results::is_by_product(name)
                    && !project.path(system::path::from_name(name)).exists()
            }));
            // A later task may have used the file up.
            changes.extend(
                gone.filter(|name| !is_shared(name))
                    .map(|name| format!("its output {name} is gone")),
            );
            (!changes.is_empty()).then(|| system::text::list_first(changes, 3))
        }
    }
}

/// The tasks as a pass left them.
pub(super) struct Left {
    pub tasks: Vec<Task>,
    /// Those that should have run and could not, with why.
    pub stale: Vec<(TaskId, String)>,
    /// The outputs that somebody has changed.
    pub edited: Vec<(TaskId, String)>,
}

/// What becomes of a task that has been looked at.
enum Next {
    Run,
    /// It does not run, and those after it go on.
    Settle,
    /// It waits for the next pass, and so do those after it.
    Defer,
}

pub(super) struct Pass<'a> {
    app: &'a App,
    board: &'a Board,
    flow: &'a Flow,
    scope: &'a HashSet<usize>,
    pub memory: &'a mut Memory,
    baseline: &'a mut Baseline,
    left: Left,
    places: std::collections::HashMap<TaskId, usize>,
    shared: HashSet<String>,
    dependants: Vec<Vec<usize>>,
    /// How many tasks before each have yet to end.
    unmet: Vec<usize>,
    /// Those that have none, and have not been looked at.
    free: Vec<usize>,
    /// For each, a task before it that has failed.
    failed_before: Vec<Option<usize>>,
    settled: usize,
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        app: &'a App,
        board: &'a Board,
        tasks: Vec<Task>,
        flow: &'a Flow,
        scope: &'a HashSet<usize>,
        memory: &'a mut Memory,
        baseline: &'a mut Baseline,
    ) -> Self {
        let mut dependants = vec![Vec::new(); tasks.len()];
        for at in scope {
            flow.waits_for[*at]
                .iter()
                .for_each(|before| dependants[*before].push(*at));
        }
        let unmet = Vec::from_iter(flow.waits_for.iter().map(Vec::len));
        Self {
            app,
            board,
            flow,
            scope,
            memory,
            baseline,
            dependants,
            free: (0..tasks.len())
                .rev()
                .filter(|at| scope.contains(at) && unmet[*at] == 0)
                .collect(),
            unmet,
            places: tasks
                .iter()
                .enumerate()
                .map(|(at, task)| (task.id.clone(), at))
                .collect(),
            shared: board_core::by_products(&tasks),
            failed_before: vec![None; tasks.len()],
            left: Left {
                tasks,
                stale: Vec::new(),
                edited: Vec::new(),
            },
            settled: 0,
        }
    }

    pub(super) fn total(&self) -> usize {
        self.scope.len()
    }

    pub(super) fn settled(&self) -> usize {
        self.settled
    }

    pub(super) fn finish(self) -> Left {
        self.left
    }

    fn settle(&mut self, at: usize) {
        let has_failed = self.left.tasks[at].progress.blocked_kind == Some(BlockedKind::Failed);
        let failed = self.failed_before[at].or(has_failed.then_some(at));
        self.settled += 1;
        for next in &self.dependants[at] {
            self.failed_before[*next] = self.failed_before[*next].or(failed);
            self.unmet[*next] -= 1;
            self.free.extend((self.unmet[*next] == 0).then_some(*next));
        }
    }

    /// Whether something that it needs has been made since it ran in this build. Without that,
    /// another run would end the same.
    fn was_early(&self, at: usize) -> bool {
        let task = &self.left.tasks[at];
        let start = task.progress.started_at;
        let is_later = |before: &usize| {
            let before = &self.left.tasks[*before];
            before.progress.state == State::Done && before.progress.finished_at > start
        };
        self.flow.waits_for[at].iter().any(is_later)
            || (self.flow.reads_tables[at] && self.memory.tables_at > start)
            || (task.progress.state == State::Blocked
                && says_absent(task)
                && !self.knows_all_it_missed(task)
                && self.memory.progress_at > start)
    }

    /// A trace shows a file that was missed, but not always a folder to write in.
    fn knows_all_it_missed(&self, task: &Task) -> bool {
        let reason = task.progress.reason.as_deref().unwrap_or_default();
        let mut looks = task
            .progress
            .meta
            .record
            .basis
            .iter()
            .flat_map(|basis| &basis.looks);
        looks.any(|(name, look)| {
            let is_named = name
                .rsplit('/')
                .next()
                .is_some_and(|own| reason.contains(own));
            *look == Look::Absent && is_named && !self.board.project().path(name).exists()
        })
    }

    fn release(&mut self, at: usize) -> Result<Next> {
        self.baseline.keep(&self.left.tasks)?;
        let task = &mut self.left.tasks[at];
        let amended = self.flow.lineage.amended_files(at);
        match task.progress.state {
            State::InProgress => {}
            State::Pending if amended == task.progress.meta.starts_without => {}
            _ => *task = self.board.retry_without(&task.id, amended)?,
        }
        Ok(Next::Run)
    }

    fn look_at(&mut self, at: usize, survey: &mut Survey) -> Result<Next> {
        if self.flow.reads_tables[at] && self.memory.tables_at.is_none() {
            saved::write_all(self.app, self.board)?;
            self.memory.tables_at = Some(Timestamp::now());
            *survey = Survey::new(self.board.project(), false);
        }
        let tasks = &self.left.tasks;
        let task = &tasks[at];
        if self.memory.to_remake.remove(&task.id) && self.failed_before[at].is_none() {
            return self.release(at);
        }
        let Some(why) = need(tasks, at, self.flow, &self.shared, survey) else {
            let contest = self
                .flow
                .lineage
                .contest(at)
                .filter(|_| task.basis().is_some());
            self.left
                .stale
                .extend(contest.map(|why| (task.id.clone(), format!("is stale: {why}"))));
            let edited = task.changed_outputs(survey, |name| {
                self.shared.contains(name) || results::is_by_product(name)
            });
            self.left
                .edited
                .extend(edited.into_iter().map(|what| (task.id.clone(), what)));
            return Ok(Next::Settle);
        };
        let is_done = task.progress.state == State::Done;
        let is_held_up = self.flow.declared[at]
            .iter()
            .any(|before| tasks[*before].progress.state != State::Done);
        let has_ended = self.memory.ran.contains(&task.id) && task.progress.state != State::Pending;
        if let Some(failed) = self.failed_before[at].filter(|_| is_done || !is_held_up) {
            self.left.stale.push((
                task.id.clone(),
                format!("was not run, since {} failed", tasks[failed].id),
            ));
        } else if is_held_up || (has_ended && !self.was_early(at)) {
            self.left
                .stale
                .extend(is_done.then(|| (task.id.clone(), format!("is stale: {why}"))));
        } else {
            let applied = self.flow.lineage.applied(tasks, at);
            let makers = Vec::from_iter(applied.map(|it| tasks[it.maker].id.clone()));
            if makers.is_empty() {
                return self.release(at);
            }
            self.memory.to_remake.extend(makers);
            self.memory.runs += 1;
            return Ok(Next::Defer);
        }
        Ok(Next::Settle)
    }

    /// The tasks that are to run now.
    pub(super) fn advance(&mut self) -> Result<Vec<TaskId>> {
        let mut survey = Survey::new(self.board.project(), false);
        let mut released = Vec::new();
        while let Some(at) = self.free.pop() {
            match self.look_at(at, &mut survey)? {
                Next::Run => released.push(self.left.tasks[at].id.clone()),
                Next::Settle => self.settle(at),
                Next::Defer => {}
            }
        }
        Ok(released)
    }

    /// The same, once an attempt has ended.
    pub(super) fn ended(&mut self, task: Task) -> Result<Vec<TaskId>> {
        let Some(at) = self
            .places
            .get(&task.id)
            .copied()
            .filter(|_| task.progress.state != State::Pending)
        else {
            return Ok(Vec::new());
        };
        self.memory.runs += 1;
        self.memory.ran.insert(task.id.clone());
        if task.progress.state == State::Done {
            self.memory.progress_at = task.progress.finished_at;
            self.memory
                .tables_at
                .take_if(|_| task.spec.table.is_some() || task.has_estimations());
        }
        self.left.tasks[at] = task;
        self.settle(at);
        self.advance()
    }
}
