//! The gate on which files an attempt changes: its task's `may_change`, and what no model may write.
//!
//! A sandbox cannot protect a path that does not exist yet, and Landlock nothing inside the project. In a view, such a
//! change is refused here before it can land.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use task_core::changes::{Change, Changes, FileState};
use task_core::settings::SandboxMode;
use task_core::{Result, Spec, Survey, Task, TaskOptions, git, locked, text};

use super::verdict::Shortfall;
use crate::session::{Author, Session};

pub(super) struct Bounds<'a> {
    session: &'a Session,
    may_change: &'a [String],
    /// From the project's root.
    pub outputs: Vec<PathBuf>,
    /// Set once the work is a model's. It holds what a person's own command had changed by then.
    excused: Mutex<Option<HashMap<PathBuf, Option<FileState>>>>,
}

/// The files that a task is to write, from the project's root.
pub(crate) fn outputs_of(session: &Session, spec: &Spec, options: &TaskOptions) -> Vec<PathBuf> {
    from_root(session, options.files_to_write(spec))
}

/// The paths from the project's root that these names stand for, as they are and behind any links.
pub(super) fn from_root<'a>(session: &Session, names: impl IntoIterator<Item = &'a String>) -> Vec<PathBuf> {
    let paths = session.paths();
    let named = names.into_iter().map(|name| paths.root.join(Task::table_key(name)));
    let both = named.flat_map(|path| paths.resolve(&path).into_iter().chain([path]));
    both.filter_map(|path| Some(path.strip_prefix(&paths.root).ok()?.to_owned())).collect()
}

/// What `git init` and giving one's name put in a new repository. None of it can make git run a program.
fn is_plain_git_file(top: &Path, path: &Path) -> bool {
    const KEYS: [&str; 9] = [
        "repositoryformatversion",
        "filemode",
        "bare",
        "logallrefupdates",
        "ignorecase",
        "precomposeunicode",
        "symlinks",
        "name",
        "email",
    ];
    let is_plain = |line: &str| match line.split_once('=') {
        Some((key, _)) => KEYS.contains(&key.trim()),
        None => ["", "[core]", "[user]"].contains(&line.trim()),
    };
    if path == Path::new(".git/config") {
        return Changes::read_text(&top.join(path)).is_some_and(|bytes| text::lossy(&bytes).lines().all(is_plain));
    }
    path.starts_with(".git/hooks") && path.extension().is_some_and(|extension| extension == "sample")
}

impl<'a> Bounds<'a> {
    pub(super) fn new(session: &'a Session, task: &Task, spec: &Spec, options: &'a TaskOptions) -> Self {
        let is_confined =
            task.needs_agent() || Author::of(task) == Author::Model || session.settings.sandbox.confine_run;
        Self {
            session,
            may_change: &options.may_change,
            outputs: if session.view().is_some() { outputs_of(session, spec, options) } else { Vec::new() },
            excused: Mutex::new(is_confined.then(HashMap::new)),
        }
    }

    /// An agent takes over from a person's command, and does not answer for what that wrote.
    pub(super) fn hand_over(&self) -> Result<()> {
        if let (Some(view), excused @ None) = (self.session.view(), &mut *locked(&self.excused)) {
            *excused =
                Some(view.changes(&view.entries()?)?.into_iter().map(|change| (change.path, change.new)).collect());
        }
        Ok(())
    }

    pub(super) fn shortfalls(&self) -> Result<Vec<Shortfall>> {
        let Some(view) = self.session.view() else { return Ok(Vec::new()) };
        let excused = locked(&self.excused);
        let excused = excused.as_ref().filter(|_| self.session.settings.sandbox.mode != SandboxMode::Off);
        if excused.is_none() && self.may_change.is_empty() {
            return Ok(Vec::new());
        }
        let mut changes = view.changes(&view.entries()?)?;
        changes.retain(|change| !change.is_touch && !change.is_of_folder());
        let names = |is_refused: &dyn Fn(&Change) -> bool| {
            let refused = changes.iter().filter(|change| is_refused(change));
            Some(Vec::from_iter(refused.map(|change| change.path.display().to_string())))
                .filter(|names| !names.is_empty())
        };
        let mut shortfalls = Vec::new();
        if !self.may_change.is_empty() {
            let allowed = || self.may_change.iter().map(Path::new).chain(self.outputs.iter().map(PathBuf::as_path));
            let is_allowed =
                |path: &Path| git::is_bookkeeping(path) || allowed().any(|name| Survey::covers(name, path));
            let outside = names(&|change| !is_allowed(&change.path));
            shortfalls.extend(outside.map(|names| Shortfall::NotAllowed(names, self.may_change.to_vec())));
        }
        if let Some(excused) = excused.filter(|_| !changes.is_empty()) {
            let rights = self.session.rights()?;
            let is_excused = |change: &Change| {
                excused.get(&change.path).is_some_and(|then| match (then, &change.new) {
                    (Some(then), Some(now)) => then.looks_like(now),
                    (then, now) => then == now,
                })
            };
            let is_exempt = |change: &Change| is_excused(change) || is_plain_git_file(view.files(), &change.path);
            let is_protected = |path: &Path| {
                let is_in_old_repository =
                    git::folder_of(path).is_some_and(|folder| rights.paths.root.join(folder).exists());
                // A `.git` that is a file says where git finds its settings.
                let steers_git = git::may_run_programs(path) || path.ends_with(".git");
                rights.forbids(&rights.paths.root.join(path)) || (is_in_old_repository && steers_git)
            };
            let protected = names(&|change| is_protected(&change.path) && !is_exempt(change));
            shortfalls.extend(protected.map(Shortfall::Protected));
        }
        Ok(shortfalls)
    }
}
