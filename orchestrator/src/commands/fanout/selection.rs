//! Which of a list's tasks one call runs, and showing them in place of running them.

use std::collections::{HashMap, HashSet};

use system::{note, say, text};
use task_core::Task;

use crate::commands::task::spec_lines;
use crate::screen;

/// The first tasks, with whatever they wait for, in the list's order.
pub(super) fn first(tasks: &[Task], count: usize) -> Vec<Task> {
    let by_key: HashMap<String, &Task> = tasks.iter().map(|task| (task.id.key(), task)).collect();
    let mut unread: Vec<&Task> = tasks.iter().take(count).collect();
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
    if as_json {
        screen::print_json(&tasks.iter().map(|task| task.shown()).collect::<Vec<_>>());
    } else {
        for task in tasks {
            say!("{}\n", spec_lines(&task.shown()).join("\n"));
        }
    }
    let work = || tasks.iter().filter(|task| !task.is_decision());
    let paid = work().filter(|task| task.needs_agent()).count();
    note!(
        "would run {}, {paid} of them by a model",
        text::count(work().count(), "task")
    );
}
