//! Runs a done task's recorded commands, or its check, again with no model, and leaves the user's
//! files as they are.
//!
//! That happens in a view that is thrown away. What no view covers is backed up and put back:
//! outputs outside the project, and behind a launcher all of them.

mod backup;
mod outputs;
mod replay;
mod without_inputs;

use crate::attempt::products::Products;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use backup::OutputBackup;
use sandbox::{TimeLimit, view_obstacle};
use system::path::normalised;
use system::{Lock, Result, files, invalid};
use task_core::{Dependency, Plan, Task};
use tokio_util::sync::CancellationToken;
use without_inputs::Emptying;
pub use without_inputs::WithoutInputs;

use crate::attempt::gates::run_check;
use crate::attempt::start::output_stamp;
use crate::attempt::{privacy, session_for};
use crate::log::recorded_steps;
use crate::runtime::Runtime;
use crate::session::{Author, Session};

/// Its lock is held while a rerun uses the folder that it lies in.
pub const RUNNING_FILE: &str = "running";

/// Returns the differences, or `None` if the task has nothing that can be run again.
/// Its outputs are left as they were. `by_products` are not compared, unless it declares them.
pub async fn rerun(
    runtime: &Arc<Runtime>,
    task: &Task,
    dependencies: &[Dependency],
    by_products: &HashSet<String>,
    cancel: &CancellationToken,
) -> Result<Option<Vec<String>>> {
    let project = &runtime.project;
    let spec = task.plan_to_run()?;
    let meta = &task.progress.meta;
    let steps = recorded_steps(project, task)?;
    let replayed = task
        .replayed_by()
        .map(|command| command.filled(task))
        .transpose()?;
    let by_command = spec
        .run
        .as_deref()
        .filter(|_| !meta.record.agent_stepped_in)
        .or(replayed.as_deref());
    if by_command.is_none() && steps.is_empty() {
        return Ok(None);
    }
    let written: Vec<String> = steps
        .iter()
        .filter(|step| step.tool == "write_file" || step.tool == "edit_file")
        .filter_map(|step| step.input["path"].as_str())
        .filter(|path| !path.starts_with('$'))
        .map(|path| task.work_dir().join(path))
        .collect();
    let learned = Vec::from_iter(
        task.learned_outputs(|name| by_products.contains(name))
            .map(|(name, _)| name.as_str()),
    );
    let again = async |session: Arc<Session>| {
        let is_script = |name: &str| {
            task.replayed_by()
                .is_some_and(|command| command.scripts().any(|script| script == name))
        };
        let earlier = task
            .basis()
            .map(|basis| basis.written.clone())
            .unwrap_or_default();
        Products::find(project, &spec, &earlier, &[], is_script).hide(&session)?;
        let author = if replayed.is_some() {
            Author::Model
        } else {
            Author::of(task)
        };
        let outputs = || spec.files_to_write();
        let before: Vec<_> = outputs().map(|name| output_stamp(&session, name)).collect();
        let mut differences = match by_command {
            Some(command) => replay::run_again(&session, task, command, author).await?,
            None => {
                replay::replay(
                    &session,
                    task,
                    &steps,
                    spec.run.as_deref().map(|command| (command, author)),
                )
                .await?
            }
        };
        let untouched = outputs()
            .zip(before)
            .filter(|(name, before)| output_stamp(&session, name) == *before);
        differences.extend(untouched.map(|(name, _)| format!("the output {name} is not written")));
        differences.extend(outputs::differences(&session, &spec, &learned));
        Ok(differences)
    };
    let trial = Trial {
        runtime,
        task,
        spec: &spec,
        dependencies,
        cancel,
    };
    trial
        .run(
            written
                .iter()
                .map(String::as_str)
                .chain(learned.iter().copied())
                .collect(),
            None,
            again,
        )
        .await
        .map(Some)
}

/// Runs the task's `check` on today's files. Returns how it fails, if it does, or `None` if the
/// task has none.
pub async fn check_again(
    runtime: &Arc<Runtime>,
    task: &Task,
    dependencies: &[Dependency],
    cancel: &CancellationToken,
) -> Result<Option<Vec<String>>> {
    let spec = task.plan_to_run()?;
    let Some(check) = &spec.check else {
        return Ok(None);
    };
    let again = async |session: Arc<Session>| {
        Ok(Vec::from_iter(
            run_check(
                &session,
                check,
                Author::of(task),
                task.progress.result.as_ref(),
            )
            .await?,
        ))
    };
    Trial {
        runtime,
        task,
        spec: &spec,
        dependencies,
        cancel,
    }
    .run(Vec::new(), None, again)
    .await
    .map(Some)
}

/// Repeats an agent's recorded calls with the task's declared inputs emptied and no network. A
/// number that still comes out did not come from them.
pub async fn rerun_without_inputs(
    runtime: &Arc<Runtime>,
    task: &Task,
    dependencies: &[Dependency],
    cancel: &CancellationToken,
) -> Result<WithoutInputs> {
    let spec = task.plan()?;
    let steps = recorded_steps(&runtime.project, task)?;
    if let Some(why) = without_inputs::why_not(task, &spec, &steps) {
        return Ok(WithoutInputs::NotTried(why));
    }
    if let Some(why) = view_obstacle(&runtime.project, &runtime.settings()) {
        return Err(invalid!(
            "--without-inputs needs a private view, and there can be none, since {why}"
        ));
    }
    let emptying = Emptying::of(&runtime.project, task, &spec)?;
    let again = async |session: Arc<Session>| {
        replay::repeat(
            &session,
            &steps,
            spec.run
                .as_deref()
                .map(|command| (command, Author::of(task))),
        )
        .await?;
        without_inputs::survivors(&session, task)
    };
    let trial = Trial {
        runtime,
        task,
        spec: &spec,
        dependencies,
        cancel,
    };
    trial
        .run(Vec::new(), Some(&emptying), again)
        .await
        .map(WithoutInputs::Tried)
}

struct Trial<'a> {
    runtime: &'a Arc<Runtime>,
    task: &'a Task,
    spec: &'a Plan,
    dependencies: &'a [Dependency],
    cancel: &'a CancellationToken,
}

impl Trial<'_> {
    /// `written` are the files, besides the task's outputs, that the work is known to write.
    async fn run<F: Future<Output = Result<Vec<String>>>>(
        &self,
        written: Vec<&str>,
        emptying: Option<&Emptying>,
        work: impl FnOnce(Arc<Session>) -> F,
    ) -> Result<Vec<String>> {
        let Self {
            runtime,
            task,
            spec,
            dependencies,
            cancel,
        } = *self;
        let project = &runtime.project;
        let unfinished = || Ok(vec!["it did not finish".to_owned()]);
        let scope = runtime.scopes.open();
        let folder = format!(".runs/verify/{}", files::unique_name());
        let mut session = session_for(runtime, &scope, task, &folder, dependencies)?;
        let _running = Lock::try_take(&session.folder.join(RUNNING_FILE))?;
        let rights = session.rights()?;
        let may_touch = |name: &&str| {
            Author::of(task) == Author::Person || rights.allow_write(name.as_ref()).is_ok()
        };
        let paths: Vec<PathBuf> = spec
            .files_to_write()
            .map(String::as_str)
            .chain(written)
            .filter(may_touch)
            .map(|name| project.path(normalised(name)))
            .collect();

        if view_obstacle(project, &runtime.settings()).is_none() {
            let mut wants = privacy::wants(&session, spec, &[]);
            wants.written.extend(
                paths
                    .iter()
                    .filter_map(|path| Some(path.strip_prefix(project.root()).ok()?.into())),
            );
            wants.emptied = emptying
                .map(|emptying| emptying.inside(project))
                .unwrap_or_default();
            let Some(opened) = cancel.run_until_cancelled(session.open_view(&wants)).await else {
                return unfinished();
            };
            opened?;
        }
        if let Some(emptying) = emptying {
            emptying.apply(&mut session)?;
        }
        let session = Arc::new(session);
        let view = session
            .view()
            .filter(|view| view.is_tight())
            .map(|view| view.paths.clone());
        let covered = |path: &Path| {
            view.as_ref()
                .is_some_and(|paths| paths.locate(path) != path)
        };
        let Some(backup) = cancel
            .run_until_cancelled(OutputBackup::take(
                project,
                &session.folder,
                &paths,
                covered,
            ))
            .await
        else {
            return unfinished();
        };
        let backup = backup?;
        let time_limit = TimeLimit::new(spec.time_limit());
        let ended = time_limit
            .run(cancel.run_until_cancelled(work(session.clone())))
            .await;
        // The commands must be gone before the real files are back.
        session.end_processes().await;
        session.set_view(None);
        drop(session);
        let restored = backup.restore();
        runtime.scopes.close(&scope).await;
        restored.and(ended.flatten().unwrap_or_else(unfinished))
    }
}
