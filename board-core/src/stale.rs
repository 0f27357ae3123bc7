//! Which results no longer follow from the task, its inputs and its dependencies as they are now.

use std::collections::{HashMap, HashSet};

use task_core::{Dependency, Project, State, Task, TaskId};

use crate::order;

/// For each stale task, what changed. With `rehash`, inputs are read even where their sizes and times are unchanged.
pub fn stale(project: &Project, tasks: &[Task], rehash: bool) -> HashMap<TaskId, Vec<String>> {
    let done: HashMap<_, _> =
        tasks.iter().filter(|task| task.progress.state == State::Done).map(|task| (&task.id, task)).collect();
    let dependency = |id: &TaskId| done.get(id).map(|task| Dependency::from(*task));
    let changes = |task: &&Task| {
        let changes = task.progress.meta.record.basis.as_ref()?.changes(project, task, dependency, rehash);
        (!changes.is_empty()).then(|| (task.id.clone(), changes))
    };
    done.values().filter_map(changes).collect()
}

/// `roots` and the done tasks that rest on them, each after its dependencies. A person's decision is never reopened.
pub fn with_dependants(tasks: &[Task], roots: &HashSet<TaskId>) -> Vec<TaskId> {
    let edges = order::edges(tasks.iter().map(|task| (&task.id, task.spec.blocked_by.as_slice())));
    let (mut is_chosen, mut chosen) = (vec![false; tasks.len()], Vec::new());
    for at in order::topological(&edges, |_| ()) {
        let task = &tasks[at];
        let can_rerun = task.progress.state == State::Done && !task.is_decision();
        is_chosen[at] =
            roots.contains(&task.id) || (can_rerun && edges[at].iter().any(|&dependency| is_chosen[dependency]));
        chosen.extend(is_chosen[at].then(|| task.id.clone()));
    }
    chosen
}
