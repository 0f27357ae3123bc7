//! The one warning about commands that could fail inside and still end as done.

use task_core::{Project, ProjectSettings, Task};

use crate::screen;

pub fn warning<'a>(project: &Project, tasks: impl IntoIterator<Item = &'a Task>) -> Option<String> {
    let is_strict = ProjectSettings::load(project).is_ok_and(|settings| settings.strict_shell);
    let ids = tasks.into_iter().filter(|task| task.can_hide_failure(is_strict)).map(|task| &task.id);
    let ids = Some(screen::list_first(ids, 5)).filter(|ids| !ids.is_empty())?;
    Some(format!(
        "in {ids}, a program could fail before a pipe or a later line, and the task still end as done. \
         Put `strict_shell = true` at the top of dawnboard.toml, which is bash's `set -e -o pipefail`, or set it on the task"
    ))
}
