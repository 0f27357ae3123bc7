//! One task as a table sees it.

use jiff::Timestamp;
use results::Product;
use system::TaskId;

use crate::task::{State, Task};

#[derive(Clone, Debug)]
pub struct Column {
    pub id: TaskId,
    pub title: String,
    pub state: State,
    /// The state, or for a blocked task its kind.
    pub word: String,
    /// Empty unless the task is done.
    pub result: Product,
    pub report: Vec<String>,
    pub place: Option<u32>,
    pub order: i64,
    pub by_agent: bool,
    pub is_stale: bool,
    /// When its task last moved.
    pub changed_at: Option<Timestamp>,
}

impl From<&Task> for Column {
    fn from(task: &Task) -> Self {
        let progress = &task.progress;
        Self {
            id: task.id.clone(),
            title: task.label(),
            state: progress.state,
            word: progress.word(),
            result: task.product(),
            report: task.spec.report.clone(),
            place: task.spec.column,
            order: progress.meta.order,
            by_agent: progress.meta.added_by.is_some(),
            is_stale: false,
            changed_at: progress
                .finished_at
                .max(progress.started_at)
                .max(progress.created_at),
        }
    }
}
