//! What every reader of a list hands on, and the limits that it checks as it goes.

use system::{Error, Fields, Result, invalid};

pub(super) const MAX_TASKS: usize = 1_000_000;
pub(super) const MAX_COLUMNS: usize = 1000;
pub(super) const MAX_TASK_BYTES: usize = 1 << 20;
/// A task as it is written, with its quotes and escapes.
pub(super) const MAX_WRITTEN_BYTES: usize = 4 * MAX_TASK_BYTES;

/// One task's fields, and where in the file they stand.
pub(super) struct Record {
    pub place: String,
    pub fields: Fields,
    /// Its cell of a grid, as part of an id.
    pub suffix: Option<String>,
}

impl Record {
    pub fn new(place: String, fields: Fields) -> Self {
        Self {
            place,
            fields,
            suffix: None,
        }
    }
}

/// Takes each record as it is read, so that the first fault stops the reading.
pub(super) type Take<'a> = &'a mut dyn FnMut(Record) -> Result<()>;

pub(super) fn too_many_tasks() -> Error {
    invalid!("it holds more than {MAX_TASKS} tasks; if it is data, name it in a task's `inputs`")
}

pub(super) fn too_many_columns() -> Error {
    invalid!("it has more than {MAX_COLUMNS} columns; keep only those that the tasks use")
}

pub(super) fn too_large() -> Error {
    invalid!("the task is larger than {MAX_TASK_BYTES} bytes; put its data in a file")
}
