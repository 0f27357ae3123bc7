//! Taking a task's data away, to see which of its numbers never needed it.

use std::collections::HashSet;
use std::path::PathBuf;

use landing::{Changes, Stage};
use results::{Source, Survey, Tolerance};
use sandbox::{Found, Place};
use serde_json::Value;
use system::{Project, Result, files, invalid, text};
use task_core::{Plan, Task};

use super::replay::{Replayed, computed_fields, read_back};
use crate::attempt::bounds::from_root;
use crate::log::{LOG_FILE, Step};
use crate::mcp::PREFIX;
use crate::session::Session;

/// A number with fewer digits may turn up by chance, as a line's in an error does, so its whole
/// line must be the same.
const TELLING_DIGITS: usize = 3;

#[derive(Debug)]
pub enum WithoutInputs {
    /// With the reason.
    NotTried(&'static str),
    /// With a sentence for each number that still came out.
    Tried(Vec<String>),
}

pub(super) fn why_not(task: &Task, spec: &Plan, steps: &[Step]) -> Option<&'static str> {
    if steps.iter().all(|step| step.tool == "run") || task.progress.result.is_none() {
        Some("it has no result from an agent")
    } else if spec.inputs.is_empty() {
        Some("it declares no `inputs`")
    } else if steps.iter().any(|step| step.tool.starts_with(PREFIX)) {
        Some("it used an MCP server, which cannot be kept from the data")
    } else {
        None
    }
}

pub(super) struct Emptying {
    /// The files of the declared inputs, behind any links.
    inputs: Vec<PathBuf>,
    task: Task,
    spec: Plan,
}

impl Emptying {
    pub(super) fn of(project: &Project, task: &Task, spec: &Plan) -> Result<Self> {
        if Found::here().backend.is_none() {
            return Err(invalid!(
                "--without-inputs needs a sandbox; {}",
                Found::here().cause_and_cure()
            ));
        }
        let mut inputs = Vec::new();
        for name in &spec.inputs {
            for top in Survey::new(project, false).expand(name)? {
                inputs.extend(
                    Survey::files_under(&top)?
                        .iter()
                        .filter_map(|file| file.canonicalize().ok()),
                );
            }
        }
        Ok(Self {
            inputs,
            task: task.clone(),
            spec: spec.clone(),
        })
    }

    pub(super) fn inside(&self, project: &Project) -> HashSet<PathBuf> {
        self.inputs
            .iter()
            .filter_map(|file| Some(file.strip_prefix(project.root()).ok()?.to_owned()))
            .collect()
    }

    /// Empties the inputs in the session's view, and hides those that it does not cover.
    pub(super) fn apply(&self, session: &mut Session) -> Result<()> {
        let Some(view) = session.view() else {
            return Ok(());
        };
        let project = &session.runtime.project;
        // What the attempt itself wrote holds its numbers, and would give them back with no data at
        // all.
        for output in from_root(session, self.spec.files_to_write()) {
            if view.paths.resolve(&output)? == project.path(&output)
                && !output.as_os_str().is_empty()
            {
                for file in Survey::files_under(&project.path(output)).unwrap_or_default() {
                    view.put(&view.paths.resolve(&file)?, None)?;
                }
            }
        }
        if let Some(changes) =
            Changes::of(project, &self.task)?.filter(|changes| changes.stage == Stage::Landed)
        {
            for (_, change) in changes
                .files()
                .into_iter()
                .filter(|(_, change)| change.old.is_none_or(|old| old.is_file()))
            {
                let path = project.path(&change.path);
                let before = change
                    .old
                    .and_then(|_| changes.text_without(project, change));
                if view.paths.resolve(&path)? == path {
                    view.put(&path, before.as_deref())?;
                }
            }
        }
        for input in &self.inputs {
            view.put(input, Some(b""))?;
            if view.paths.locate(input) == *input || view.paths.place == Place::Elsewhere {
                session.hidden.push(input.clone());
            }
        }
        session.is_offline = true;
        Ok(())
    }
}

/// The numbers that are the same in both, each with its path. Zero is what no data gives.
fn same_numbers(path: String, then: &Value, now: &Value, found: &mut Vec<String>) {
    match then {
        Value::Array(items) => {
            for (nth, item) in items.iter().enumerate() {
                same_numbers(format!("{path}[{nth}]"), item, &now[nth], found);
            }
        }
        Value::Object(items) => {
            for (key, item) in items.iter().filter(|(key, _)| *key != "line") {
                same_numbers(format!("{path}.{key}"), item, &now[key], found);
            }
        }
        _ => {
            let number = text::of_value(then).parse::<f64>();
            found.extend(
                (number.is_ok_and(|number| number != 0.0)
                    && Tolerance::SameProgram.is_same(then, now))
                .then(|| format!("{path} = {then}")),
            );
        }
    }
}

/// A sentence for each of the task's numbers that the session's steps have given again.
pub(super) fn survivors(session: &Session, task: &Task) -> Result<Vec<String>> {
    let Replayed { findings, computed } = read_back(session, task)?;
    let meta = &task.progress.meta;
    let read = |folder: PathBuf| files::read(&folder.join(LOG_FILE), u64::MAX).unwrap_or_default();
    let first_log = read(
        session
            .runtime
            .project
            .path(meta.folder.as_deref().unwrap_or_default()),
    );
    let log = read(session.folder.clone());
    let mut found = Vec::new();
    for (path, then) in &meta.record.provenance.sources {
        let (Source::Log { line: first, text }, Some(Source::Log { line, .. })) =
            (then, findings.sources.get(path))
        else {
            continue;
        };
        let digits = text
            .chars()
            .filter(char::is_ascii_digit)
            .skip_while(|digit| *digit == '0')
            .count();
        let lines = |log| <[u8]>::split(log, |byte| *byte == b'\n');
        let first_line = lines(&first_log).nth((*first as usize).saturating_sub(1));
        let is_same_line = || lines(&log).any(|now| Some(now) == first_line);
        if digits >= TELLING_DIGITS || (digits > 0 && is_same_line()) {
            found.push(format!(
                "{path} = {text} (at {}:{line})",
                session.log_name()
            ));
        }
    }
    let now = computed.unwrap_or_default();
    let is_given =
        |field: &String| task.spec.unverified.contains(field) || task.spec.keys.contains_key(field);
    for (field, then) in computed_fields(task).filter(|(field, _)| !is_given(field)) {
        same_numbers(
            field.clone(),
            then,
            now.get(field).unwrap_or(&Value::Null),
            &mut found,
        );
    }
    let inputs = text::clip(&task.shown().spec.inputs.join(", "), 200).into_owned();
    Ok(found
        .iter()
        .map(|number| format!("{number} still comes out, so it did not come from {inputs}"))
        .collect())
}
