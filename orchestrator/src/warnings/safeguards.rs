//! Warnings of what the sandbox and private views cannot do here, for the commands that start or
//! review a night.

use subagent::protection;
use system::Project;
use task_core::settings::Settings;
use task_core::{State, Task};

/// Whether a model writes, or has written, any of its commands.
fn has_model(task: &Task) -> bool {
    !task.is_decision()
        && (task.needs_agent()
            || task.spec.on_failure.is_some()
            || task.progress.meta.added_by.is_some())
}

/// Nothing where no task has a model, or from inside a sandbox, where the answer would be another.
pub fn weak_sandbox(project: &Project, tasks: &[Task]) -> Option<String> {
    if subagent::is_under_agent() || !tasks.iter().any(has_model) {
        return None;
    }
    protection::sandbox_weakness(&Settings::load(project).ok()?)
}

pub fn wants_views(settings: &Settings, tasks: &[Task]) -> bool {
    let mut to_run = tasks
        .iter()
        .filter(|task| task.progress.state != State::Done);
    settings.workspace.private || to_run.any(|task| protection::wants_view(settings, &task.spec))
}

/// What will write straight into the project although views are wanted.
pub fn outside_views(project: &Project, tasks: &[Task]) -> Vec<String> {
    let Some(settings) = Settings::load(project)
        .ok()
        .filter(|settings| wants_views(settings, tasks))
    else {
        return Vec::new();
    };
    if let Some(why) = sandbox::view_obstacle(project, &settings) {
        return vec![format!(
            "tasks get no private view, and write straight into the project, since {why}"
        )];
    }
    protection::servers_and_views(project, &settings)
        .into_iter()
        .filter_map(|(words, is_outside)| is_outside.then_some(words))
        .collect()
}
