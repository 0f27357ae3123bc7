//! Repeats a task's command, or its agent's recorded calls, and says how the result differs.

use std::fs;
use std::sync::Arc;

use model::{Call, describe};
use results::field::{P_MAX, TERMS};
use results::{Ending, Source, read_result};
use serde_json::Value;
use system::{Fields, Result, locked, text};
use task_core::{Pick, ResultSchema, Task};

use crate::estimation;
use crate::estimation::Printer;
use crate::evidence::{Evidence, Findings};
use crate::log::{LOG_FILE, Step};
use crate::session::{Author, Session, Shell};
use crate::tools::{Subsets, Toolbox};

pub(super) async fn run_again(
    session: &Session,
    task: &Task,
    command: &str,
    author: Author,
) -> Result<Vec<String>> {
    let ran = Shell {
        keep_stdout: true,
        ..session.task_shell(command, author)
    }
    .run(session)
    .await?;
    if !ran.succeeded() {
        return Ok(vec![format!(
            "{}; see {}",
            text::line(&ran.verdict("the command")),
            session.log_name()
        )]);
    }
    let mut now = if let Ending::Result(printed) = Ending::of(&text::lossy(&ran.stdout)) {
        printed
    } else {
        Fields::new()
    };
    now.extend(
        read_result(&session.result_path)
            .map_err(system::Error::Invalid)?
            .unwrap_or_default(),
    );
    if let Some(lack) = add_estimation(
        session,
        task,
        &Printer::Command(ran.output.lines()),
        &mut now,
    )? {
        return Ok(vec![lack]);
    }
    Ok(results::differences(
        task.progress.result.iter().flatten(),
        &now,
        &task.spec.unverified,
    ))
}

/// Adds what code reads of the task's estimation, as the gates did. Returns why that cannot be
/// done, if it cannot.
fn add_estimation(
    session: &Session,
    task: &Task,
    printer: &Printer,
    now: &mut Fields,
) -> Result<Option<String>> {
    let plan = task.plan()?;
    // Where only the model pointed at a row, the name that was recorded does.
    let recorded = task
        .progress
        .result
        .as_ref()
        .and_then(|result| result.get("term")?.as_str());
    let main_term = plan
        .main_term
        .as_deref()
        .or(recorded.filter(|_| matches!(printer, Printer::Agent { .. })));
    let lack = match (
        estimation::wanted(&plan, now.contains_key(TERMS)),
        &plan.main_term,
    ) {
        (Some(from), _) => estimation::read(
            session,
            &plan,
            &from,
            main_term,
            printer,
            task.progress.meta.record.provenance.pin.as_ref(),
        )?
        .map(|copied| {
            for (field, value) in copied.fields {
                if !value.is_null() || !now.contains_key(&field) {
                    now.insert(field, value);
                }
            }
        })
        .err(),
        (None, Some(name)) => results::fill_main_term(now, name)
            .err()
            .map(estimation::Lack::Other),
        (None, None) => None,
    };
    Ok(lack.map(|lack| lack.to_string()))
}

/// An edit whose new text is still in the file must not be made twice.
fn is_applied(session: &Session, step: &Step) -> bool {
    let path = step.input["path"].as_str().unwrap_or_default();
    let new = step.input["new_text"].as_str().unwrap_or_default();
    let old = step.input["old_text"].as_str().unwrap_or_default();
    let has_it =
        |content: String| content.contains(new) && (new.contains(old) || !content.contains(old));
    let path = session.path(session.work_dir.join(path));
    step.tool == "edit_file" && path.is_ok_and(|path| fs::read_to_string(path).is_ok_and(has_it))
}

/// Repeats the agent's calls in order, and names those that now fail.
pub(super) async fn repeat(
    session: &Arc<Session>,
    steps: &[Step],
    command: Option<(&str, Author)>,
) -> Result<Vec<String>> {
    let used = Subsets(vec![steps.iter().map(|step| step.tool.clone()).collect()]);
    let tools = Toolbox::limited(session, Vec::new(), &used, None).await;
    let mut differences = Vec::new();
    for step in steps {
        if let Some((command, author)) = command
            && step.tool == "run"
        {
            session
                .recording(
                    "run",
                    &step.input,
                    session.task_shell(command, author).run(session),
                )
                .await?;
        } else if !is_applied(session, step) {
            let call = Call {
                id: String::new(),
                name: step.tool.clone(),
                input: step.input.clone(),
            };
            if tools.call(&call, 30_000).await.is_err()
                && step.succeeded
                && step.tool != "edit_file"
            {
                differences.push(format!(
                    "`{}` now fails; see {}",
                    describe(&call),
                    session.log_name()
                ));
            }
        }
    }
    tools.close().await;
    Ok(differences)
}

/// What the session's steps give of the task's result.
pub(super) struct Replayed {
    /// Of the numbers that the model reported.
    pub findings: Findings,
    /// The fields that programs wrote, or that code read. The error says why its estimation cannot
    /// be read.
    pub computed: Result<Fields, String>,
}

pub(super) fn read_back(session: &Session, task: &Task) -> Result<Replayed> {
    let record = &task.progress.meta.record;
    let result = || task.progress.result.iter().flatten();
    let steps = locked(&session.steps);
    let evidence = Evidence {
        log: &session.folder.join(LOG_FILE),
        steps: &steps,
        typed_earlier: &[],
    };
    let is_logged = |field: &str| {
        record
            .provenance
            .sources_of(field)
            .any(|(_, source)| matches!(source, Source::Log { .. }))
    };
    let reported: Fields = result()
        .filter(|(field, _)| is_logged(field))
        .map(|(field, value)| (field.clone(), value.clone()))
        .collect();
    let mut spec = task.spec.clone();
    let schema = ResultSchema::of(&session.runtime.project, task)?;
    spec.unverified.extend(
        schema
            .iter()
            .zip(&task.progress.result)
            .flat_map(|(schema, result)| schema.judgments(result, false)),
    );
    let findings = evidence.examine(&spec, &without_row_fields(reported), &Fields::new())?;
    let mut now = read_result(&session.result_path)
        .unwrap_or_default()
        .unwrap_or_default();
    now.extend(
        findings
            .rows
            .iter()
            .filter(|(pointer, _)| pointer.is_empty())
            .flat_map(|(_, row)| row.clone()),
    );
    let pick = record.provenance.estimation.map(Pick::Nth);
    let printer = Printer::Agent {
        evidence: &evidence,
        reported: &Fields::new(),
        pick,
    };
    let lack = add_estimation(session, task, &printer, &mut now)
        .unwrap_or_else(|error| Some(error.to_string()));
    Ok(Replayed {
        findings,
        computed: lack.map_or(Ok(now), Err),
    })
}

/// The recorded fields that no model reported.
pub(super) fn computed_fields(task: &Task) -> impl Iterator<Item = (&String, &Value)> {
    let record = &task.progress.meta.record;
    task.progress
        .result
        .iter()
        .flatten()
        .filter(|(field, _)| record.provenance.sources_of(field).next().is_none())
}

/// Repeats the agent's calls, and says how the result differs.
pub(super) async fn replay(
    session: &Arc<Session>,
    task: &Task,
    steps: &[Step],
    command: Option<(&str, Author)>,
) -> Result<Vec<String>> {
    let mut differences = repeat(session, steps, command).await?;
    let Replayed { findings, computed } = read_back(session, task)?;
    let lost = |claim: &String| {
        format!(
            "there is no longer evidence for {claim}; see {}",
            session.log_name()
        )
    };
    differences.extend(findings.unsupported.iter().map(lost));
    match computed {
        Ok(now) => differences.extend(results::differences(
            computed_fields(task),
            &now,
            &task.spec.unverified,
        )),
        Err(lack) => differences.push(lack),
    }
    Ok(differences)
}

/// Takes out the bound that code added to each reported term, which no log prints.
fn without_row_fields(mut reported: Fields) -> Fields {
    fn strip(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(strip),
            Value::Object(fields) => {
                fields.shift_remove(P_MAX);
                fields.values_mut().for_each(strip);
            }
            _ => {}
        }
    }
    reported.values_mut().for_each(strip);
    reported
}
