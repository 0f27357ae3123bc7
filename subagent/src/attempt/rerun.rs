//! Runs a done task's recorded commands again, with no model, and compares the result.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use task_core::{Context, Dependency, Fields, Result, Source, Task, files, invalid, locked};
use tokio_util::sync::CancellationToken;

use super::gates::read_result;
use super::{run, session_for};
use crate::evidence::Evidence;
use crate::log::{LOG_FILE, STEPS_FILE, Step, StepOutput};
use crate::message::{Call, describe};
use crate::runtime::Runtime;
use crate::session::{Author, Session, Shell};
use crate::tools::{Subsets, Toolbox};

/// Returns the differences, or `None` if the task has nothing that can be run again.
/// Its declared outputs, and the files that its agent wrote with file tools, are left as they were.
pub async fn rerun(
    runtime: &Arc<Runtime>,
    task: &Task,
    dependencies: &[Dependency],
    cancel: &CancellationToken,
) -> Result<Option<Vec<String>>> {
    let (project, spec, meta) = (&runtime.project, task.resolve()?, &task.progress.meta);
    let steps_file = project.path(meta.folder.as_deref().unwrap_or_default()).join(STEPS_FILE);
    let steps: Vec<Step> = files::lines_from(&steps_file, 0)?.map(|(step, _)| step).collect();
    let by_command = spec.run.as_deref().filter(|_| !meta.record.agent_stepped_in);
    if by_command.is_none() && steps.is_empty() {
        return Ok(None);
    }
    let scope = runtime.scopes.open();
    let session =
        Arc::new(session_for(runtime, &scope, task, &format!(".runs/verify/{}", files::unique_name()), dependencies)?);
    let written = steps.iter().filter(|step| step.tool == "write_file" || step.tool == "edit_file");
    let written = written.filter_map(|step| step.input["path"].as_str()).filter(|path| !path.starts_with('$'));
    let (rights, author) = (session.rights()?, Author::of(task));
    let may_touch = |path: &&str| author == Author::Person || rights.allow_write(path.as_ref()).is_ok();
    let mut backup = OutputBackup::default();
    for path in spec.outputs.iter().map(String::as_str).chain(written).filter(may_touch) {
        backup.add(project.path(path), project.root())?;
    }

    let stamps = || spec.outputs.iter().map(|output| files::Stamp::of_tree(&project.path(output))).collect::<Vec<_>>();
    let before = stamps();
    let again = async {
        match by_command {
            Some(command) => run_again(&session, task, command, author).await,
            None => replay(&session, task, &steps, spec.run.as_deref().map(|command| (command, author))).await,
        }
    };
    let differences = tokio::time::timeout(spec.time_limit(), cancel.run_until_cancelled(again)).await;
    // The commands must be gone before the outputs are put back.
    runtime.scopes.close(&scope).await;
    let untouched =
        spec.outputs.iter().zip(before.into_iter().zip(stamps())).filter(|(_, (before, now))| before == now);
    let untouched: Vec<String> = untouched.map(|(output, _)| format!("the output {output} is not written")).collect();
    backup.restore()?;
    differences
        .ok()
        .flatten()
        .unwrap_or_else(|| Ok(vec!["it did not finish".to_owned()]))
        .map(|differences| Some([differences, untouched].concat()))
}

async fn run_again(session: &Session, task: &Task, command: &str, author: Author) -> Result<Vec<String>> {
    let ran = Shell { keep_stdout: true, ..session.shell(command, author) }.run(session).await?;
    if !ran.succeeded() {
        return Ok(vec![format!("the command {}; see {}", ran.exit, session.log_name())]);
    }
    let mut now = run::last_line(&ran).1.unwrap_or_default();
    now.extend(read_result(session).map_err(task_core::Error::Invalid)?.unwrap_or_default());
    Ok(compare(task.progress.result.iter().flatten(), &now, &task.spec.unverified))
}

/// An edit whose new text is still in the file must not be made twice.
fn is_applied(session: &Session, step: &Step) -> bool {
    let (path, new) =
        (step.input["path"].as_str().unwrap_or_default(), step.input["new_text"].as_str().unwrap_or_default());
    let old = step.input["old_text"].as_str().unwrap_or_default();
    let has_it = |content: String| content.contains(new) && (new.contains(old) || !content.contains(old));
    step.tool == "edit_file" && fs::read_to_string(session.runtime.project.path(path)).is_ok_and(has_it)
}

/// Repeats the agent's calls in order.
async fn replay(
    session: &Arc<Session>,
    task: &Task,
    steps: &[Step],
    command: Option<(&str, Author)>,
) -> Result<Vec<String>> {
    let used = Subsets(vec![steps.iter().map(|step| step.tool.clone()).collect()]);
    let tools = Toolbox::limited(session, Vec::new(), &used, None).await;
    let mut differences = Vec::new();
    for step in steps {
        if let Some((command, author)) = command.filter(|_| step.tool == "run") {
            session.recording("run", &step.input, session.shell(command, author).run(session)).await?;
        } else if !is_applied(session, step) {
            let call = Call { id: String::new(), name: step.tool.clone(), input: step.input.clone() };
            if tools.call(&call, 30_000).await.is_err() && step.succeeded && step.tool != "edit_file" {
                differences.push(format!("`{}` now fails; see {}", describe(&call), session.log_name()));
            }
        }
    }
    tools.close().await;

    let record = &task.progress.meta.record;
    let result = || task.progress.result.iter().flatten();
    let now = read_result(session).unwrap_or_default().unwrap_or_default();
    differences.extend(compare(
        result().filter(|(field, _)| record.sources_of(field).next().is_none()),
        &now,
        &task.spec.unverified,
    ));
    let reported =
        result().filter(|(field, _)| record.sources_of(field).any(|(_, source)| matches!(source, Source::Log { .. })));
    let reported: Fields = reported.map(|(field, value)| (field.clone(), value.clone())).collect();
    let evidence = Evidence { log: &session.folder.join(LOG_FILE), steps: &locked(&session.steps), typed_earlier: &[] };
    let lost = evidence.examine(&task.spec, &reported, &Fields::new())?.unsupported;
    differences.extend(lost.iter().map(|claim| format!("{claim} is no longer printed; see {}", session.log_name())));
    Ok(differences)
}

/// Parallel arithmetic does not add in one order, so the last digits of a float may differ.
fn is_same(then: &Value, now: &Value) -> bool {
    match (then, now) {
        (Value::Array(then), Value::Array(now)) => {
            then.len() == now.len() && then.iter().zip(now).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(then), Value::Object(now)) => {
            then.iter().all(|(key, a)| now.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => match (then.as_f64(), now.as_f64()) {
            (Some(a), Some(b)) if then.is_f64() || now.is_f64() => (a - b).abs() <= 1e-9 * a.abs().max(b.abs()),
            _ => then == now,
        },
    }
}

fn compare<'a>(then: impl Iterator<Item = (&'a String, &'a Value)>, now: &Fields, exempt: &[String]) -> Vec<String> {
    let difference = |(field, value): (&String, &Value)| match now.get(field) {
        Some(again) if is_same(value, again) => None,
        Some(again) => Some(format!("{field} was {value} and is now {again}")),
        None => Some(format!("{field} was {value} and is now missing")),
    };
    then.filter(|(field, _)| !exempt.contains(field)).filter_map(difference).collect()
}

/// Files moved out of harm's way, with a copy in their place. Moving keeps their times; and if this process is
/// killed, the next rerun finds them beside their names and puts them back first.
#[derive(Default)]
struct OutputBackup(Vec<(PathBuf, Option<PathBuf>)>);

fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() && !path.is_symlink() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    files::optional(removed.at("remove", path)).map(drop)
}

fn put_back(path: &Path, aside: &Path) -> Result<()> {
    remove(path)?;
    fs::rename(aside, path).at("restore", path)
}

impl OutputBackup {
    fn add(&mut self, path: PathBuf, root: &Path) -> Result<()> {
        let path = path.canonicalize().unwrap_or(path);
        if root.starts_with(&path) {
            return Err(invalid!("the output {} holds the whole project, so it cannot be set aside", path.display()));
        }
        if self.0.iter().any(|(known, _)| path.starts_with(known)) {
            return Ok(());
        }
        let aside = path.with_added_extension("dawnboard-original");
        if aside.exists() {
            put_back(&path, &aside)?;
        }
        if !path.exists() {
            self.0.push((path, None));
            return Ok(());
        }
        fs::rename(&path, &aside).at("set aside", &path)?;
        self.0.push((path.clone(), Some(aside.clone())));
        if aside.is_dir() {
            files::make_folder(&path)?;
        }
        for file in files::walk(&aside)? {
            let inside = file.strip_prefix(&aside).ok().filter(|inside| !inside.as_os_str().is_empty());
            let copy = inside.map_or(path.clone(), |inside| path.join(inside));
            copy.parent().map_or(Ok(()), files::make_folder)?;
            fs::copy(&file, &copy).at("copy", &file)?;
        }
        Ok(())
    }

    fn restore(&mut self) -> Result<()> {
        let undo = |(path, aside): (PathBuf, Option<PathBuf>)| {
            aside.map_or_else(|| remove(&path), |aside| put_back(&path, &aside))
        };
        self.0.drain(..).rev().map(undo).collect::<Vec<_>>().into_iter().collect()
    }
}

impl Drop for OutputBackup {
    fn drop(&mut self) {
        let _ = self.restore();
    }
}
