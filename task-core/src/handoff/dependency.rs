use std::collections::BTreeMap;

use results::Source;
use serde::{Deserialize, Serialize};
use system::{Fields, TaskId, files};

use crate::task::Task;

/// What a task is told about one that it waited for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dependency {
    pub id: TaskId,
    pub title: String,
    pub summary: String,
    pub result: Option<Fields>,
    /// The summary is a person's answer.
    pub decision: bool,
}

impl From<&Task> for Dependency {
    fn from(task: &Task) -> Self {
        Self {
            id: task.id.clone(),
            title: task.label(),
            summary: task.progress.summary.clone().unwrap_or_default(),
            result: task.progress.result.clone(),
            decision: task.is_decision(),
        }
    }
}

impl Dependency {
    /// A summary is worded anew on every run, so it counts only where there is no result.
    pub(crate) fn digest(&self) -> String {
        let sorted = |result: &Fields| files::to_json(&result.iter().collect::<BTreeMap<_, _>>());
        files::digest(
            self.result
                .as_ref()
                .map_or_else(|| self.summary.clone(), sorted),
        )
    }
}

/// The numbers that a task's dependants are told on a model's word alone.
pub(super) fn hearsay_of(task: &Task) -> Vec<String> {
    let record = &task.progress.meta.record;
    if task.is_decision() || (task.spec.run.is_some() && !record.agent_stepped_in) {
        return Vec::new();
    }
    let is_word = |field: &str| {
        let mut sources = record.provenance.sources_of(field);
        sources.any(|(_, source)| matches!(source, Source::Model | Source::External))
    };
    let (words, shown): (Vec<_>, Vec<_>) = task
        .progress
        .result
        .iter()
        .flatten()
        .partition(|(field, _)| is_word(field));
    let shown = estimates::scan(&files::to_json(&shown));
    let said = estimates::scan(&format!(
        "{} {}",
        task.progress.summary.as_deref().unwrap_or_default(),
        files::to_json(&words)
    ));
    let unfounded = said
        .into_iter()
        .filter(|said| !shown.iter().any(|shown| said.is_rounding_of(shown.value)));
    unfounded.map(|number| number.value.to_string()).collect()
}
