//! Warnings of what the sandbox and private views cannot do here, for the commands that start or review a night.

use subagent::protection;
use task_core::{Project, ProjectSettings, State, Task};

/// Whether a model writes, or has written, any of its commands.
fn has_model(task: &Task) -> bool {
    !task.is_decision() && (task.needs_agent() || task.spec.agent_on_failure || task.progress.meta.added_by.is_some())
}

/// Nothing where no task has a model, or from inside a sandbox, where the answer would be another.
pub fn weak_sandbox(project: &Project, tasks: &[Task]) -> Option<String> {
    if subagent::is_under_agent() || !tasks.iter().any(has_model) {
        return None;
    }
    protection::sandbox_weakness(&ProjectSettings::load(project).ok()?)
}

pub fn wants_views(settings: &ProjectSettings, tasks: &[Task]) -> bool {
    let to_run = tasks.iter().filter(|task| task.progress.state != State::Done);
    settings.workspace.private || to_run.into_iter().any(|task| protection::wants_view(settings, task))
}

/// What will write straight into the project although views are wanted.
pub fn outside_views(project: &Project, tasks: &[Task]) -> Vec<String> {
    let Some(settings) = ProjectSettings::load(project).ok().filter(|settings| wants_views(settings, tasks)) else {
        return Vec::new();
    };
    if let Some(why) = protection::view_obstacle(project, &settings) {
        return vec![format!("tasks get no private view, and write straight into the project, since {why}")];
    }
    let servers = protection::servers_and_views(project, &settings).into_iter();
    servers.filter_map(|(words, is_outside)| is_outside.then_some(words)).collect()
}
