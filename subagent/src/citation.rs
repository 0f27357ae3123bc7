//! The lines from which code read a result's values. They are kept in the attempt's folder, since a log in the
//! project may be overwritten.

use std::path::Path;

use serde::{Deserialize, Serialize};
use task_core::{Project, Result, Task, files};

const FILE: &str = "citations.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Citation {
    /// A field, or one of the terms as `terms[2]`.
    pub path: String,
    /// From the project's root.
    pub log: String,
    pub line: u64,
    pub quote: String,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Citations {
    /// Which estimation was read, from 1.
    pub estimation: Option<usize>,
    pub lines: Vec<Citation>,
}

impl Citations {
    pub(crate) fn of(project: &Project, task: &Task) -> Self {
        let folder = task.progress.meta.folder.as_ref().filter(|_| task.progress.result.is_some());
        folder.and_then(|folder| files::read_json(&project.path(folder).join(FILE))).unwrap_or_default()
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        files::patiently(|| files::replace(&folder.join(FILE), files::to_json(self).as_bytes()))
    }
}

/// Where code read each value of a done task's result, for those that it read from an estimation table.
pub fn citations(project: &Project, task: &Task) -> Vec<Citation> {
    Citations::of(project, task).lines
}
