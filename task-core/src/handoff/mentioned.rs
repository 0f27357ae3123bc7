//! The files that a task's commands mention, which is all that can be known of them before they
//! run.

use std::collections::BTreeMap;
use std::path::Path;

use system::path::normalised;
use system::{Glob, Project};

use crate::task::{Spec, Task};
use crate::template::command::{Use, named_paths};

/// The paths in the project that a command may mean, in one spelling.
pub(crate) fn project_paths(
    project: &Project,
    task: &Task,
    command: &str,
) -> impl Iterator<Item = (String, Use)> {
    let work_dir = task.work_dir();
    named_paths(command)
        .into_iter()
        .filter_map(move |(path, how)| {
            let name =
                project.relative(normalised(&work_dir.join(&path.to_string_lossy())).as_ref());
            let is_apart = |top: &str| Path::new(&name).starts_with(top);
            let is_outside = ["/", ".."]
                .into_iter()
                .chain(Project::PROTECTED_FOLDERS)
                .any(is_apart);
            (!is_outside).then_some((name, how))
        })
}

/// What its `run` and `check` name, and do not plainly write.
pub(super) fn named_by(project: &Project, task: &Task, resolved: &Spec) -> BTreeMap<String, Use> {
    let mut named = BTreeMap::new();
    // Whatever the check reads, the work may have written.
    let checked = resolved
        .check
        .iter()
        .flat_map(|check| project_paths(project, task, check))
        .map(|(name, how)| (name, if how == Use::Read { Use::Unknown } else { how }));
    for (name, how) in checked.chain(
        resolved
            .run
            .iter()
            .flat_map(|run| project_paths(project, task, run)),
    ) {
        named
            .entry(name)
            .and_modify(|known| *known = if *known == Use::Written { *known } else { how })
            .or_insert(how);
    }
    // In quotes, or alone as in SQL, a `*` is no glob.
    let words = || {
        resolved
            .run
            .iter()
            .chain(&resolved.check)
            .flat_map(|command| command.split([' ', '\n', ';', ')']))
    };
    let is_glob = |name: &str| {
        words().any(|word| word.len() > 1 && Glob::is_pattern(word) && name.ends_with(word))
    };
    named.retain(|name, how| {
        *how != Use::Written
            && (!Glob::is_pattern(name) || is_glob(name) || project.path(name).is_file())
    });
    named
}

impl Task {
    /// Whether its `inputs` cover this path from the project's root, or its commands name it or
    /// were seen to read it.
    pub fn reads(&self, project: &Project, name: &str) -> bool {
        let basis = self.progress.meta.record.basis.as_ref();
        self.plan().is_ok_and(|plan| plan.has_input(name))
            || basis.is_some_and(|basis| basis.named_files().any(|file| file == name))
            || self.named_paths(project).iter().any(|file| file == name)
    }

    /// The paths in the project that its commands may read, whether or not there are such files.
    pub fn named_paths(&self, project: &Project) -> Vec<String> {
        self.plan()
            .map(|resolved| named_by(project, self, &resolved).into_keys().collect())
            .unwrap_or_default()
    }

    /// Whether its commands, or a script that they start, name a program that gains rights.
    pub fn names_sudo(&self, project: &Project) -> bool {
        let Ok(plan) = self.plan() else { return false };
        let scripts = named_by(project, self, &plan)
            .into_iter()
            .filter(|(_, how)| *how == Use::Run);
        let scripts =
            scripts.filter_map(|(name, _)| system::files::read(&project.path(name), 1 << 20).ok());
        let mut texts = plan
            .run
            .iter()
            .chain(&plan.check)
            .cloned()
            .chain(scripts.map(|bytes| system::text::lossy(&bytes).into_owned()));
        texts.any(|text| {
            text.split(|c: char| !c.is_alphanumeric())
                .any(|word| ["sudo", "doas", "pkexec"].contains(&word))
        })
    }

    /// A script that its `run` would start, and that is not there.
    pub fn missing_script(&self, project: &Project) -> Option<String> {
        let is_script = |name: &str| {
            let endings = [".py", ".r", ".do", ".sh", ".jl"];
            !name.contains(['$', '~', '*'])
                && endings
                    .iter()
                    .any(|ending| name.to_lowercase().ends_with(ending))
        };
        let run = self.plan().ok()?.run.clone()?;
        let named = project_paths(project, self, &run)
            .filter(|(name, how)| *how == Use::Run && is_script(name));
        let (there, missing): (Vec<String>, Vec<String>) = named
            .map(|(name, _)| name)
            .partition(|name| project.path(name).exists());
        // One word may stand for several paths, as after a `cd`, or if it has a space.
        let is_found = |name: &str| {
            there
                .iter()
                .any(|other| other.ends_with(name.rsplit('/').next().unwrap_or(name)))
        };
        missing.into_iter().find(|name| !is_found(name))
    }
}
