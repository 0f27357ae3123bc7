//! The record of an attempt's tool calls, which says what the model typed and which output is
//! whose.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use system::{Project, Result, files};
use task_core::Task;

use super::capture::Output;

pub(crate) const STEPS_FILE: &str = "steps.jsonl";
/// The step that was last begun, so that what was typed in it outlasts a kill.
pub(crate) const BEGUN_FILE: &str = "begun.json";

/// One tool call: what the model typed, and where in the log its output is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    pub tool: String,
    pub input: Value,
    pub lines: Range<u64>,
    pub succeeded: bool,
    /// The numbers that other models typed, and that it may have fetched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hearsay: Vec<String>,
    /// What its command did with files, if that was traced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<StepFiles>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepFiles {
    /// The project's files that it gave to a program.
    pub used: BTreeSet<String>,
    /// Those that it only had shown, as by `head`. What a search passed over is in neither.
    pub shown: BTreeSet<String>,
    pub has_written: bool,
    /// Whether its sandbox refused it a write.
    pub was_refused: bool,
}

/// The tool calls of a task's latest attempt, in order. `run` stands for its own command, before an
/// agent took over.
pub fn recorded_steps(project: &Project, task: &Task) -> Result<Vec<Step>> {
    match &task.progress.meta.folder {
        Some(folder) => steps_in(&project.path(folder)),
        None => Ok(Vec::new()),
    }
}

pub(crate) fn steps_in(folder: &Path) -> Result<Vec<Step>> {
    Ok(files::lines(&folder.join(STEPS_FILE))?.collect())
}

/// What a step gives back, as far as the record of steps cares.
pub(crate) trait StepOutput {
    fn describe(&self, step: &mut Step) {
        step.succeeded = true;
    }
}

impl StepOutput for () {}
impl StepOutput for Output {}
