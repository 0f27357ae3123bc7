//! Which of a list's tasks one call runs, and showing them in place of running them.

use std::collections::{HashMap, HashSet};

use system::{files, note, text};
use task_core::Task;

use crate::commands::task::preview;

/// The places of a simple random sample. It follows from the seed and the places alone, so another
/// instruction gets the same rows, and a larger sample holds the smaller.
pub(super) fn sample(all: usize, count: usize, seed: u64) -> Vec<usize> {
    let mut places = Vec::from_iter(0..all);
    places.sort_by_cached_key(|at| files::digest(format!("{seed} {at}")));
    places.truncate(count);
    places
}

/// The tasks at these places, with whatever they wait for, in the list's order.
pub(super) fn with_dependencies(tasks: &[Task], places: &[usize]) -> Vec<Task> {
    let by_key: HashMap<String, &Task> = tasks.iter().map(|task| (task.id.key(), task)).collect();
    let mut unread: Vec<&Task> = places.iter().filter_map(|at| tasks.get(*at)).collect();
    let mut chosen = HashSet::new();
    while let Some(task) = unread.pop() {
        if chosen.insert(&task.id) {
            unread.extend(
                task.spec
                    .blocked_by
                    .iter()
                    .filter_map(|id| by_key.get(&id.key())),
            );
        }
    }
    tasks
        .iter()
        .filter(|task| chosen.contains(&task.id))
        .cloned()
        .collect()
}

pub(super) fn show(tasks: &[&Task], as_json: bool) {
    preview(tasks.iter().copied(), as_json);
    let work = || tasks.iter().filter(|task| !task.is_decision());
    let paid = work().filter(|task| task.needs_agent()).count();
    note!(
        "would run {}, {paid} of them by a model",
        text::count(work().count(), "task")
    );
}
