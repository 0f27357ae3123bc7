//! Whose fault a refusal is, told by behaviour: vendors word a spent cap, a wrong model and a bad
//! prompt alike.
//!
//! A refused task is set aside, at no cost, and others are tried. The same refusal for three tasks
//! in a row is the account's. If a task is refused again before that, a harmless request with the
//! same prompt and tools decides.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use model::{Model, Refusal, Suspect};
use serde::{Deserialize, Serialize};
use system::{Error, Project, Result, TaskId, files};
use task_core::{Blame, Task};

const IN_A_ROW: usize = 3;

#[derive(Serialize, Deserialize)]
struct Entry {
    task: TaskId,
    gist: String,
}

fn rows(project: &Project) -> PathBuf {
    project.runs().join("refusals")
}

fn entries(path: &Path) -> impl Iterator<Item = Entry> + use<> {
    files::lines(path).into_iter().flatten()
}

/// The tasks that were refused since a model last saw one through. Any other task is a better one
/// to try.
pub fn refused_tasks(project: &Project) -> HashSet<TaskId> {
    let folder = rows(project);
    files::list(&folder)
        .into_iter()
        .flatten()
        .flat_map(|name| entries(&folder.join(name)))
        .map(|entry| entry.task)
        .collect()
}

/// One task's place in the row of refusals by one model, which all of the project's processes
/// share.
pub(crate) struct Row<'a> {
    path: PathBuf,
    task: &'a Task,
}

impl<'a> Row<'a> {
    /// `None` for a task that is on no board, since no other can be tried in its place.
    pub(crate) fn new(project: &Project, model: &Model, task: &'a Task) -> Option<Self> {
        task.progress.owner.as_ref().map(|_| Self {
            path: rows(project).join(model.digest()),
            task,
        })
    }

    /// The model has seen a task through.
    pub(crate) fn end(&self) {
        let _ = std::fs::remove_file(&self.path);
    }

    /// Gives the blame, and the reason to show. `is_any_refused` makes the harmless request.
    pub(crate) async fn judge<E: From<Error>>(
        &self,
        refusal: Refusal,
        is_any_refused: impl Future<Output = Result<bool, E>>,
    ) -> Result<(Blame, String), E> {
        let Refusal { why, gist, suspect } = refusal;
        let meta = &self.task.progress.meta;
        let is_first = meta.record.blame.is_none() && meta.last_failure.is_none();
        if is_first && suspect != Suspect::Forbidden {
            let entry = Entry {
                task: self.task.id.clone(),
                gist: gist.clone(),
            };
            files::retry_if_disk_full(|| files::append_to(&self.path, &entry))?;
        }
        let alike: HashSet<TaskId> = entries(&self.path)
            .filter(|entry| entry.gist == gist)
            .map(|entry| entry.task)
            .collect();
        let look = "check the account's limits, the key and the model's id";
        Ok(if suspect == Suspect::Forbidden {
            (
                Blame::Task,
                format!("{why}; the provider forbids trying this again"),
            )
        } else if alike.len() >= IN_A_ROW {
            (
                Blame::Account,
                format!("{IN_A_ROW} tasks in a row were refused alike, so {look}: {why}"),
            )
        } else if is_first {
            (Blame::Unknown, why)
        } else if is_any_refused.await? {
            (
                Blame::Account,
                format!("even a harmless request is refused, so {look}: {why}"),
            )
        } else {
            (
                Blame::Conversation,
                format!("only this conversation is refused: {why}"),
            )
        })
    }
}
