//! How a batch's results were made, as a paper's methods section must say it.

use std::collections::BTreeSet;
use std::path::Path;

use model::Model;
use serde_json::{Value, json};
use system::{Project, Result, files};
use task_core::{ResultSchema, State, Task};

use super::agreement::Agreement;

const CALLS: &str = "models.jsonl";
/// Where each row has an instruction of its own, the list itself is the record.
const MOST_INSTRUCTIONS: usize = 5;

/// Notes the model of one call of the fan-out in `folder`, since a resumed one may have another.
pub fn note_call(folder: &Path, model: &Model, rows: usize, seed: Option<u64>) -> Result<()> {
    let mut call = model.description();
    call["date"] = json!(jiff::Timestamp::now());
    call["rows"] = json!(rows);
    call["sample_seed"] = json!(seed);
    files::append_to(&folder.join(CALLS), &call)
}

/// `None` where no model did any of the work.
pub fn of(
    project: &Project,
    folder: &Path,
    tasks: &[Task],
    agreement: Option<&Agreement>,
) -> Option<Value> {
    let calls: Vec<Value> = files::lines(&folder.join(CALLS)).ok()?.collect();
    let last = calls.last()?;
    let done = Vec::from_iter(
        tasks
            .iter()
            .filter(|task| task.progress.state == State::Done),
    );
    let words = |task: &Task| {
        system::text::join(task.spec.title.iter().chain(&task.spec.description), "\n\n")
    };
    let instructions = BTreeSet::from_iter(tasks.iter().map(words));
    let instructions = Vec::from_iter(instructions.into_iter().take(MOST_INSTRUCTIONS));
    let schema = tasks
        .first()
        .and_then(|task| ResultSchema::of(project, task).ok()?);
    Some(json!({
        "dawnboard": env!("CARGO_PKG_VERSION"),
        "provider": last["provider"],
        "model": last["model"],
        "date": done.iter().filter_map(|task| task.progress.finished_at).max(),
        "instructions": instructions,
        "schema": schema.as_ref().map(|schema| schema.json()),
        "rows": tasks.len(),
        "rows_done": done.len(),
        "runs": calls,
        "agreement": agreement,
    }))
}
