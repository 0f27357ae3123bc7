use std::collections::BTreeMap;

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
        let summary = task.progress.summary.clone().unwrap_or_default();
        let result = task.progress.result.clone();
        Self {
            id: task.id.clone(),
            title: task.label(),
            summary,
            result,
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
