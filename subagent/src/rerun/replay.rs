//! Repeats a task's command, or its agent's recorded calls, and says how the result differs.

use std::fs;
use std::sync::Arc;

use task_core::{Fields, Result, Source, Task, locked};

use super::compare::compare;
use crate::attempt::run;
use crate::evidence::Evidence;
use crate::log::{LOG_FILE, Step, StepOutput};
use crate::message::{Call, describe};
use crate::result::read_result;
use crate::session::{Author, Session, Shell};
use crate::tools::{Subsets, Toolbox};

pub(super) async fn run_again(session: &Session, task: &Task, command: &str, author: Author) -> Result<Vec<String>> {
    let ran = Shell { keep_stdout: true, ..session.task_shell(command, author) }.run(session).await?;
    if !ran.succeeded() {
        return Ok(vec![format!("the command {}; see {}", ran.exit, session.log_name())]);
    }
    let mut now = run::last_line(&ran).1.unwrap_or_default();
    now.extend(read_result(&session.result_path).map_err(task_core::Error::Invalid)?.unwrap_or_default());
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
pub(super) async fn replay(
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
            session.recording("run", &step.input, session.task_shell(command, author).run(session)).await?;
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
    let now = read_result(&session.result_path).unwrap_or_default().unwrap_or_default();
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
