//! The files that tasks changed in their private views, as `task show`, `watch` and the report list
//! them.

use landing::{Changes, Stage};
use serde_json::{Value, json};
use system::Project;
use task_core::Task;

/// Of the task's latest attempt. A spoilt record is left to `task diff` to name.
pub fn of(project: &Project, task: &Task) -> Option<Changes> {
    let proposed = Changes::proposed_by(project, task).ok().flatten();
    proposed
        .or_else(|| Changes::of(project, task).ok().flatten())
        .filter(|changes| !changes.files().is_empty())
}

/// What became of the changes, and the first few of their files.
pub fn line(changes: &Changes, most: usize) -> String {
    let heading = match changes.stage {
        Stage::Proposed => "files (for review)",
        Stage::Aside => "files (not landed)",
        Stage::Undoing | Stage::Undone => "files (undone)",
        _ => "files",
    };
    format!("{heading}: {}", changes.summary(most))
}

pub fn json(changes: &Changes) -> Value {
    let files = changes.files();
    let paths = |wanted| {
        let those = files.iter().filter(move |(verb, _)| *verb == wanted);
        Vec::from_iter(those.map(|(_, change)| change.path.to_string_lossy()))
    };
    json!({"stage": changes.stage, "deleted": paths("deleted"), "changed": paths("changed"), "added": paths("added")})
}

/// The tasks whose changes are in the project. Those that deleted a file come first, and those that
/// only added last.
pub fn landed<'a>(project: &Project, tasks: &'a [Task]) -> Vec<(&'a Task, Changes)> {
    let mut landed: Vec<_> = tasks
        .iter()
        .filter_map(|task| Some((task, of(project, task)?)))
        .collect();
    landed.retain(|(_, changes)| changes.stage == Stage::Landed);
    landed.sort_by_cached_key(|(_, changes)| {
        changes
            .files()
            .first()
            .map(|(_, first)| (first.new.is_some(), first.old.is_none()))
    });
    landed
}

/// Why a change that landed is not, or not all, in a git commit.
pub fn warning_lines((task, changes): &(&Task, Changes)) -> Vec<String> {
    changes
        .warnings
        .iter()
        .map(|warning| format!("{}: {warning}", task.id))
        .collect()
}
