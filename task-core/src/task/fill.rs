//! Filling in text that is no field of the task, such as a table's heading.

use super::{Task, placeholders};
use crate::error::Result;

impl Task {
    /// The text with each `{{key}}` filled in from this task. An error reads on from the name of what held the text.
    pub fn fill(&self, template: &str) -> Result<String> {
        placeholders::fill(template, self)
    }
}
