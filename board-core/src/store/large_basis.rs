//! A basis with many files lies beside its task, so that the task's own file and its history stay
//! small.

use std::borrow::Cow;

use results::Basis;
use system::{Result, files};
use task_core::Task;

use super::board::Board;

const FOLDER: &str = ".bases";
const MOST_BYTES: usize = 64 << 10;

impl Board {
    /// The task as it is to be stored. A large basis is on the disk when this returns.
    pub(crate) fn with_small_basis<'a>(&self, task: &'a Task) -> Result<Cow<'a, Task>> {
        let mut task = Cow::Borrowed(task);
        let Some(basis) = &task.progress.meta.record.basis else {
            return Ok(task);
        };
        let whole = files::to_json(basis);
        if whole.len() > MOST_BYTES {
            let name = format!("{FOLDER}/{}", files::digest(&whole));
            files::replace(&self.folder.join(&name), whole.as_bytes())?;
            files::sync(&self.folder.join(FOLDER))?;
            task.to_mut().progress.meta.record.basis = Some(Basis {
                kept_in: Some(name),
                ..Basis::default()
            });
        }
        Ok(task)
    }

    pub(crate) fn read_whole(&self, basis: &mut Basis) {
        if let Some(whole) = basis
            .kept_in
            .as_ref()
            .and_then(|name| files::read_json(&self.folder.join(name)))
        {
            *basis = whole;
        }
    }
}
