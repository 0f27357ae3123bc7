//! Which results no longer follow from the task, its inputs and its dependencies as they are now.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use results::{Cause, Survey, Written};
use system::{Result, TaskId};
use task_core::{BlockedKind, State, Task};

use crate::schedule::order;
use crate::store::board::Board;

/// What is no longer as the results on a board had it.
#[derive(Debug, Default)]
pub struct Audit {
    /// For each stale task, what changed.
    pub stale: HashMap<TaskId, Vec<String>>,
    /// For each done task, those of its own outputs that were changed or deleted. That does not
    /// make it stale, since running it again would overwrite what may be a person's edit.
    pub changed_outputs: HashMap<TaskId, Vec<String>>,
    /// The files that several tasks write. Unless a task declares one, it is nobody's output.
    pub by_products: HashSet<String>,
}

impl Audit {
    /// With `rehash`, files are read even where their sizes and times are unchanged.
    pub fn of(board: &Board, tasks: &[Task], rehash: bool) -> Self {
        Self::among(board, tasks, tasks, rehash)
    }

    /// The same for some `tasks` of a board that has `all`.
    pub fn among(board: &Board, tasks: &[Task], all: &[Task], rehash: bool) -> Self {
        let mut survey = Survey::new(board.project(), rehash);
        let stale = find_stale(board, &mut survey, tasks, true);
        let by_products = by_products(all);
        let changed = |task: &Task| {
            let changed = task.changed_outputs(&mut survey, |name| by_products.contains(name));
            (!changed.is_empty()).then(|| (task.id.clone(), changed))
        };
        Self {
            stale,
            changed_outputs: tasks.iter().filter_map(changed).collect(),
            by_products,
        }
    }
}

/// The files that several of the tasks write.
pub fn by_products(tasks: &[Task]) -> HashSet<String> {
    let written = tasks
        .iter()
        .filter_map(Task::basis)
        .flat_map(|basis| basis.written.keys());
    written.duplicates().cloned().collect()
}

impl Board {
    /// For each stale task, what changed. `tasks` must include all that they rest on.
    pub fn stale(&self, tasks: &[Task]) -> HashMap<TaskId, Vec<String>> {
        find_stale(self, &mut Survey::new(self.project(), false), tasks, true)
    }

    /// The stale tasks that teammates can run again now, each after its dependencies. One that only
    /// read another's file is left for later, since teammates would not wait for that file.
    pub fn due_again(&self, tasks: &[Task]) -> Vec<TaskId> {
        let stale = find_stale(self, &mut Survey::new(self.project(), true), tasks, false);
        with_dependants(tasks, &stale.into_keys().collect())
    }

    /// These tasks and all that they rest on, which is what it takes to tell whether they are stale.
    pub fn with_sources(&self, mut tasks: Vec<Task>) -> Result<Vec<Task>> {
        let own = Vec::from_iter(0..tasks.len());
        self.fetch_ancestors(&mut tasks, |_| true);
        let uses_files = |basis: &results::Basis| {
            basis.named_files().next().is_some()
                || !basis.inputs.is_empty()
                || !basis.written.is_empty()
        };
        if !tasks.iter().filter_map(Task::basis).any(uses_files) {
            return Ok(tasks);
        }
        let known = HashSet::<TaskId>::from_iter(tasks.iter().map(|task| task.id.clone()));
        let may_write = |task: &Task| match task.basis() {
            Some(basis) => !basis.written.is_empty(),
            None => task.progress.meta.folder.is_some(),
        };
        let others =
            self.scan_as(|task| (may_write(&task) && !known.contains(&task.id)).then_some(task))?;
        tasks.extend(others.tasks);
        self.fetch_ancestors(&mut tasks, |_| true);
        let needed = self.flow(&tasks, &[]).upstream(own);
        let kept = tasks
            .into_iter()
            .enumerate()
            .filter(|(at, _)| needed.contains(at));
        Ok(kept.map(|(_, task)| task).collect())
    }
}

fn overwritten_by(task: &Task, dependency: &Task) -> Option<Cause> {
    let mut made = dependency
        .basis()
        .filter(|_| dependency.progress.finished_at > task.progress.finished_at)?
        .made();
    let written = &task.basis()?.written;
    let lost = made.find(|(name, _)| {
        matches!(
            written.get(*name),
            Some(Written::Changed | Written::Consumed)
        )
    });
    lost.map(|(name, _)| Cause::Overwritten(dependency.id.clone(), name.clone()))
}

/// Why the task is stale, if it is. Each of its `dependencies` comes with whether it is stale.
pub fn changes<'a>(
    survey: &mut Survey,
    task: &Task,
    dependencies: impl Iterator<Item = (&'a Task, bool)>,
) -> Vec<String> {
    let Some(basis) = task.basis() else {
        return Vec::new();
    };
    let mut changes = task.changes(survey);
    for (dependency, is_stale) in dependencies {
        let other = basis.cause_in(&dependency.id, &dependency.as_dependency(is_stale));
        changes.extend(
            overwritten_by(task, dependency)
                .into_iter()
                .chain(other)
                .map(|cause| cause.to_string()),
        );
    }
    changes
}

/// With `follows_files`, a result is also no better than those whose files it read.
fn find_stale(
    board: &Board,
    survey: &mut Survey,
    tasks: &[Task],
    follows_files: bool,
) -> HashMap<TaskId, Vec<String>> {
    let mut stale = HashMap::new();
    if !tasks.iter().any(|task| task.basis().is_some()) {
        return stale;
    }
    let flow = board.flow(tasks, &[]);
    // An edit can close a cycle among done tasks, which are judged all the same.
    let (_, held_by) = order::cycles(&flow.waits_for, &flow.order);
    let held = (0..tasks.len()).filter(|at| held_by[*at].is_some());
    for at in flow
        .order
        .iter()
        .copied()
        .chain(held)
        .filter(|at| tasks[*at].basis().is_some())
    {
        let dependencies = flow.declared[at].iter().map(|other| &tasks[*other]);
        let dependencies = dependencies.map(|other| (other, stale.contains_key(&other.id)));
        let mut changes = changes(survey, &tasks[at], dependencies);
        changes.extend(
            flow.lineage
                .overwritten(tasks, at)
                .map(|cause| cause.to_string()),
        );
        if follows_files {
            let sources = flow.lineage.sources.get(&at).into_iter().flatten();
            let doubts = sources.map(|source| &tasks[*source]).filter_map(|source| {
                let id = source.id.clone();
                match (source.progress.state, source.progress.blocked_kind) {
                    (State::Done, _) => stale.contains_key(&id).then_some(Cause::RestsOnStale(id)),
                    (_, Some(BlockedKind::Cancelled)) => None,
                    _ => Some(Cause::RestsOnUndone(id)),
                }
            });
            changes.extend(doubts.map(|cause| cause.to_string()));
            changes.extend(flow.lineage.contest(at).map(Cause::to_string));
        }
        if !changes.is_empty() {
            stale.insert(tasks[at].id.clone(), changes.into_iter().unique().collect());
        }
    }
    stale
}

/// `roots` and the done tasks that rest on them, each after its dependencies. A person's decision is never reopened.
fn with_dependants(tasks: &[Task], roots: &HashSet<TaskId>) -> Vec<TaskId> {
    let edges = order::edges(
        tasks
            .iter()
            .map(|task| (&task.id, task.spec.blocked_by.as_slice())),
    );
    let mut is_chosen = vec![false; tasks.len()];
    let mut chosen = Vec::new();
    for at in order::topological(&edges, |_| ()) {
        let task = &tasks[at];
        let can_rerun = task.progress.state == State::Done && !task.is_decision();
        is_chosen[at] = roots.contains(&task.id)
            || (can_rerun && edges[at].iter().any(|&dependency| is_chosen[dependency]));
        chosen.extend(is_chosen[at].then(|| task.id.clone()));
    }
    chosen
}
