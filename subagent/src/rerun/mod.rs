//! Runs a done task's recorded commands, or its check, again with no model, and leaves the user's files as they are.
//!
//! Where this process has mounts of its own (`os::take_own_mounts`), that happens under an overlay that is thrown away.
//! Otherwise it happens in place, with the outputs backed up.

mod backup;
mod compare;
mod replay;

use std::path::PathBuf;
use std::sync::Arc;

use backup::OutputBackup;
use task_core::os::Overlay;
use task_core::{Dependency, Result, Spec, Task, files};
use tokio_util::sync::CancellationToken;

use crate::attempt::gates::run_check;
use crate::attempt::session_for;
use crate::attempt::start::output_stamp;
use crate::log::recorded_steps;
use crate::runtime::Runtime;
use crate::session::{Author, Session};
use crate::time_limit::TimeLimit;

/// Returns the differences, or `None` if the task has nothing that can be run again.
/// Its declared outputs, and the files that its agent wrote with file tools, are left as they were.
pub async fn rerun(
    runtime: &Arc<Runtime>,
    task: &Task,
    dependencies: &[Dependency],
    cancel: &CancellationToken,
) -> Result<Option<Vec<String>>> {
    let project = &runtime.project;
    let spec = task.resolve_to_run()?;
    let meta = &task.progress.meta;
    let steps = recorded_steps(project, task)?;
    let replayed = task.replayed_by().map(|command| command.filled(task)).transpose()?;
    let by_command = spec.run.as_deref().filter(|_| !meta.record.agent_stepped_in).or(replayed.as_deref());
    if by_command.is_none() && steps.is_empty() {
        return Ok(None);
    }
    let written = steps.iter().filter(|step| step.tool == "write_file" || step.tool == "edit_file");
    let written = written.filter_map(|step| step.input["path"].as_str()).filter(|path| !path.starts_with('$'));
    let written: Vec<String> = written.map(|path| task.work_dir().join(path)).collect();
    let again = async |session: Arc<Session>| {
        let author = if replayed.is_some() { Author::Model } else { Author::of(task) };
        let log = task.options()?.estimates_from.and_then(|from| from.file);
        let outputs = || spec.outputs.iter().chain(log.iter().filter(|log| !spec.outputs.contains(log)));
        let before: Vec<_> = outputs().map(|name| output_stamp(project, name)).collect();
        let mut differences = match by_command {
            Some(command) => replay::run_again(&session, task, command, author).await?,
            None => {
                replay::replay(&session, task, &steps, spec.run.as_deref().map(|command| (command, author))).await?
            }
        };
        let untouched = outputs().zip(before).filter(|(name, before)| output_stamp(project, name) == *before);
        differences.extend(untouched.map(|(name, _)| format!("the output {name} is not written")));
        Ok(differences)
    };
    let trial = Trial { runtime, task, spec: &spec, dependencies, cancel };
    trial.run(written.iter().map(String::as_str).collect(), again).await.map(Some)
}

/// Runs the task's `check` on today's files. Returns how it fails, if it does, or `None` if the task has none.
pub async fn check_again(
    runtime: &Arc<Runtime>,
    task: &Task,
    dependencies: &[Dependency],
    cancel: &CancellationToken,
) -> Result<Option<Vec<String>>> {
    let spec = task.resolve_to_run()?;
    let Some(check) = &spec.check else { return Ok(None) };
    let again = async |session: Arc<Session>| {
        Ok(Vec::from_iter(run_check(&session, check, Author::of(task), task.progress.result.as_ref()).await?))
    };
    Trial { runtime, task, spec: &spec, dependencies, cancel }.run(Vec::new(), again).await.map(Some)
}

struct Trial<'a> {
    runtime: &'a Arc<Runtime>,
    task: &'a Task,
    spec: &'a Spec,
    dependencies: &'a [Dependency],
    cancel: &'a CancellationToken,
}

impl Trial<'_> {
    /// `written` are the files, besides the task's outputs, that the work is known to write.
    async fn run<F: Future<Output = Result<Vec<String>>>>(
        &self,
        written: Vec<&str>,
        work: impl FnOnce(Arc<Session>) -> F,
    ) -> Result<Vec<String>> {
        let Self { runtime, task, spec, dependencies, cancel } = *self;
        let project = &runtime.project;
        let unfinished = || Ok(vec!["it did not finish".to_owned()]);
        let scope = runtime.scopes.open();
        let session = Arc::new(session_for(
            runtime,
            &scope,
            task,
            &format!(".runs/verify/{}", files::unique_name()),
            dependencies,
        )?);
        let rights = session.rights()?;
        let may_touch = |name: &&str| Author::of(task) == Author::Person || rights.allow_write(name.as_ref()).is_ok();
        let log = task.options()?.estimates_from.and_then(|from| from.file);
        let names = spec.outputs.iter().chain(&log).map(String::as_str).chain(written).filter(may_touch);
        let paths: Vec<PathBuf> = names.map(|name| project.path(Task::table_key(name))).collect();

        // A launcher's other machine would not see the overlay.
        let cover = || Overlay::cover(project.root(), &project.runs(), &scope.scratch.shared.join("view"), &paths);
        let overlay = session.settings.launcher.is_empty().then(cover).flatten();
        let covered = overlay.as_ref().map(|_| project.root());
        let Some(backup) =
            cancel.run_until_cancelled(OutputBackup::take(project, &session.folder, &paths, covered)).await
        else {
            return unfinished();
        };
        let backup = backup?;
        let time_limit = TimeLimit::new(spec.time_limit());
        let ended = time_limit.run(cancel.run_until_cancelled(work(session.clone()))).await;
        // The commands must be gone before the real files are back.
        session.end_processes().await;
        drop(session);
        drop(overlay);
        let restored = backup.restore();
        runtime.scopes.close(&scope).await;
        restored.and(ended.flatten().unwrap_or_else(unfinished))
    }
}
