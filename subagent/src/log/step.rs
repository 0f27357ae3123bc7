//! The record of an attempt's tool calls, which says what the model typed and which output is whose.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use task_core::{Project, Result, Task, files};

use super::capture::Output;

pub(crate) const STEPS_FILE: &str = "steps.jsonl";
/// The step that was last begun, so that what was typed in it outlasts a kill.
pub(crate) const BEGUN_FILE: &str = "begun.json";

/// One tool call: what the model typed, and where in the log its output is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    pub tool: String,
    pub input: Value,
    pub lines: Range<u64>,
    pub succeeded: bool,
}

/// The tool calls of a task's latest attempt, in order. `run` stands for its own command, before an agent took over.
pub fn recorded_steps(project: &Project, task: &Task) -> Result<Vec<Step>> {
    let Some(folder) = &task.progress.meta.folder else { return Ok(Vec::new()) };
    Ok(files::lines_from(&project.path(folder).join(STEPS_FILE), 0)?.map(|(step, _)| step).collect())
}

/// What a step gives back, as far as the record of steps cares.
pub(crate) trait StepOutput {
    fn succeeded(&self) -> bool {
        true
    }
}

impl StepOutput for () {}
impl StepOutput for Output {}
