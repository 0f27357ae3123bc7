//! An undo that takes one task's lines out of a script makes a version that nobody wrote. It stays a
//! model's if another model's lines are still in it.

use system::{Project, Result, files};
use task_core::model_scripts::{ModelScript, ModelScripts};

use super::change::Change;
use super::record::{Changes, Stage};

/// Whether the step gives a file that neither the landing nor the one before it had.
fn is_new_version(changes: &Changes, step: &Change) -> bool {
    let Some(new) = step.new.filter(|new| new.is_file() && step.has_content()) else {
        return false;
    };
    let is_as_before = |change: &Change| {
        change.path == step.path && change.old.is_some_and(|old| old.modified == new.modified)
    };
    !changes.list.iter().any(is_as_before)
}

/// Call it before the steps of `changes.reversal` are made.
pub(super) fn carry_over(project: &Project, changes: &Changes) -> Result<()> {
    let scripts = ModelScripts::read(project)?;
    let is_still_in = |script: &&ModelScript| {
        let attempt = project.path(&script.attempt);
        let is_undone =
            matches!(Changes::load(&attempt), Ok(Some(it)) if it.stage == Stage::Undone);
        !is_undone && changes.folder.parent() != Some(&attempt)
    };
    let mut carried = Vec::new();
    for step in &changes.reversal {
        let name = step.path.to_string_lossy();
        if let Some(now) = scripts.find(&name, &project.path(&step.path))
            && let Some(other) = scripts.versions(&name).find(is_still_in)
            && is_new_version(changes, step)
        {
            carried.push(ModelScript {
                sha256: files::sha256(&changes.slot(step))?,
                bytes: step.new.map_or(0, |new| new.bytes),
                attempt: other.attempt.clone(),
                ..now
            });
        }
    }
    ModelScripts::record(project, &carried)
}
