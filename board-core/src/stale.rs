//! Which results no longer follow from the task, its inputs and its dependencies as they are now.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use results::{Cause, Survey, Written};
use system::{Project, TaskId};
use task_core::{State, Task};

use crate::schedule::order;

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
    pub fn of(project: &Project, tasks: &[Task], rehash: bool) -> Self {
        Self::among(project, tasks, tasks, rehash)
    }

    /// The same for some `tasks` of a board that has `all`.
    pub fn among(project: &Project, tasks: &[Task], all: &[Task], rehash: bool) -> Self {
        let mut survey = Survey::new(project, rehash);
        let stale = find_stale(&mut survey, tasks);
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

/// For each stale task, what changed. With `rehash`, inputs are read even where their sizes and
/// times are unchanged.
pub fn stale(project: &Project, tasks: &[Task], rehash: bool) -> HashMap<TaskId, Vec<String>> {
    find_stale(&mut Survey::new(project, rehash), tasks)
}

fn overwritten_by(task: &Task, dependency: &Task) -> Option<Cause> {
    let made = dependency
        .basis()
        .filter(|_| dependency.progress.finished_at > task.progress.finished_at)?
        .made();
    let written = &task.basis()?.written;
    let mut lost = made.filter(|(name, _)| {
        matches!(
            written.get(*name),
            Some(Written::Changed | Written::Consumed)
        )
    });
    lost.next()
        .map(|(name, _)| Cause::Overwritten(dependency.id.clone(), name.clone()))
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

fn find_stale(survey: &mut Survey, tasks: &[Task]) -> HashMap<TaskId, Vec<String>> {
    let mut stale = HashMap::new();
    if !tasks.iter().any(|task| task.basis().is_some()) {
        return stale;
    }
    let edges = order::edges(
        tasks
            .iter()
            .map(|task| (&task.id, task.spec.blocked_by.as_slice())),
    );
    let mut order = order::topological(&edges, |_| ());
    // An edit can close a cycle among done tasks, which are judged all the same.
    let (_, held_by) = order::cycles(&edges, &order);
    order.extend((0..tasks.len()).filter(|at| held_by[*at].is_some()));
    for at in order {
        let task = &tasks[at];
        let dependencies = edges[at].iter().map(|other| &tasks[*other]);
        let changes = changes(
            survey,
            task,
            dependencies.map(|other| (other, stale.contains_key(&other.id))),
        );
        if !changes.is_empty() {
            stale.insert(task.id.clone(), changes);
        }
    }
    stale
}

/// `roots` and the done tasks that rest on them, each after its dependencies. A person's decision is never reopened.
pub fn with_dependants(tasks: &[Task], roots: &HashSet<TaskId>) -> Vec<TaskId> {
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
